// Mcp-sse joins a client on stdio to a remote server.
package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/diag"
	"mcpipe/lib/era"
	"mcpipe/lib/fold"
	"mcpipe/lib/keep"
	"mcpipe/lib/oauth"
	"mcpipe/lib/origin"
	"mcpipe/lib/remote"
	"mcpipe/lib/rules"
	"mcpipe/lib/solo"
	"mcpipe/lib/stdio"
)

func main() {
	app.Main(app.Program{
		Name:    "mcp-sse",
		Summary: "Join a client on stdio to a remote MCP server.",
		Usage:   []string{"[OPTION]... URL [CALLBACK-PORT]", "login [OPTION]... URL [CALLBACK-PORT]", "logout URL", "status [URL]"},
		Flags:   slices.Concat(stageFlags(), transportFlags(), oauthFlags()),
		Run:     serve,
		Commands: []app.Program{
			{Name: "login", Summary: "Sign in to a server now.", Usage: []string{"[OPTION]... URL [CALLBACK-PORT]"}, Run: login},
			{Name: "logout", Summary: "Forget the sign-ins to a server.", Usage: []string{"URL"}, Run: logout},
			{Name: "status", Summary: "List the stored sign-ins.", Usage: []string{"[URL]"}, Run: status},
		},
	})
}

func stageFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "ignore-tool", Usage: "hide the tools that match `GLOB`, in any letter case"},
		&cli.StringFlag{Name: "allow", Usage: "pass only what the rules in `FILE` allow"},
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover for a server of the old era"},
		&cli.BoolFlag{Name: "silent", Usage: "print only what the user must act on"},
		app.MaxMessageFlag(),
	}
}

func serve(c *app.Context) error {
	server, err := open(c, nil)
	if err != nil {
		return err
	}
	r, err := rules.New(rules.Config{File: c.String("allow"), Deny: c.StringSlice("ignore-tool")})
	if err != nil {
		return err
	}
	end := keep.Stage(server.Open, keep.Options{Patience: c.Time("connect-timeout"), Report: remote.Reporter()})
	end = era.Stage(end, era.Options{Modern: c.Bool("modern")})
	if r.Any() {
		end = fold.Around(end, r.Stage)
	}
	in, leave := solo.Enter()
	defer leave()
	return stdio.Serve(c.Ctx, end, in, os.Stdout, c.Limit())
}

func login(c *app.Context) error {
	server, err := open(c, os.Stdin)
	if err != nil {
		return err
	}
	if err := server.Login(c.Ctx); err != nil {
		return err
	}
	diag.Printf("signed in to %s", origin.Display(server.URL()))
	return nil
}

func logout(c *app.Context) error {
	server, err := open(c, nil)
	if err != nil {
		return err
	}
	found, err := server.Logout(c.Ctx)
	if found {
		diag.Printf("signed out of %s", origin.Display(server.URL()))
	} else if err == nil {
		diag.Printf("there was no sign-in to %s", origin.Display(server.URL()))
	}
	return err
}

func status(c *app.Context) error {
	if len(c.Operands) == 0 {
		usable, err := oauth.Status(os.Stdout, nil)
		if usable == 0 && err == nil {
			diag.Printf("not signed in to any server")
		}
		return err
	}
	server, err := open(c, nil)
	if err != nil {
		return err
	}
	usable, err := oauth.Status(os.Stdout, server.URL())
	if usable == 0 && err == nil {
		return fmt.Errorf("not signed in to %s; run 'mcp-sse login' with that URL", origin.Display(server.URL()))
	}
	return err
}
