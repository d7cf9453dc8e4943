// Mcp-sse joins a client on stdio to a remote server.
package main

import (
	"os"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/era"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/filter"
	"mcpipe/lib/stage/reconnect"
	"mcpipe/lib/stage/rules"
	"mcpipe/lib/stdio"
	"mcpipe/lib/transport/remote"
	"mcpipe/lib/transport/remote/oauth"
)

var defaults = flags.SSEDefaults{
	CommandTimeout: remote.DefaultCommandTimeout,
	ConnectTimeout: remote.DefaultConnectTimeout,
	AuthTimeout:    oauth.DefaultTimeout,
	Host:           oauth.DefaultHost,
	BindHost:       oauth.DefaultBindHost,
	CallbackPath:   oauth.DefaultCallbackPath,
}

func main() {
	const withPort = "[OPTION]... URL [CALLBACK-PORT]"
	app.Main(app.Program{
		Name:    "mcp-sse",
		Summary: "Join a client on stdio to a remote MCP server.",
		Usage:   []string{withPort, "login " + withPort, "logout [OPTION]... URL", "status [URL]"},
		Flags:   flags.SSE(defaults),
		Run:     serve,
		Commands: []app.Program{
			{Name: "login", Summary: "Sign in to a server now.", Usage: []string{withPort}, Run: login},
			{Name: "logout", Summary: "Revoke the sign-ins to a server.", Usage: []string{"[OPTION]... URL"}, Run: logout},
			{Name: "status", Summary: "List the stored sign-ins.", Usage: []string{"[URL]"}, Run: status},
		},
	})
}

func serve(c *app.Context) error {
	server, err := open(c, nil)
	if err != nil {
		return err
	}
	config := rules.Config{File: c.String("allow"), Deny: c.StringSlice("ignore-tool")}
	r, err := filter.New(filter.Config{Rules: config})
	if err != nil {
		return err
	}
	end := rpc.Chain(
		r.Stage(),
		era.New(era.Options{Modern: c.Bool("modern")}),
		reconnect.New(reconnect.Options{RetryFor: c.Time("connect-timeout"), Report: remote.Reporter()}),
	).To(server.Open)
	in, leave := app.SingleThread()
	defer leave()
	return stdio.Serve(c.Ctx, end, in, os.Stdout, c.Limit())
}

func login(c *app.Context) error {
	server, err := open(c, os.Stdin)
	if err != nil {
		return err
	}
	return server.Login(c.Ctx)
}

func logout(c *app.Context) error {
	server, err := open(c, nil)
	if err != nil {
		return err
	}
	return server.Logout(c.Ctx)
}

func status(c *app.Context) error {
	if len(c.Operands) == 0 {
		return oauth.Status(os.Stdout, nil)
	}
	server, err := open(c, nil)
	if err != nil {
		return err
	}
	return oauth.Status(os.Stdout, server.URL())
}
