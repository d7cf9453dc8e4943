// Mcp-http serves a stdio MCP server over HTTP.
package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/era"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/reconnect"
	"mcpipe/lib/stage/rules"
	"mcpipe/lib/transport/child"
	"mcpipe/lib/transport/httpd"
)

const tokenVariable = "MCP_HTTP_TOKEN"

func main() {
	app.Main(app.Program{
		Name:    "mcp-http",
		Summary: "Serve a stdio MCP server over HTTP.",
		Usage:   []string{"[OPTION]... -- NEXT..."},
		Flags:   flags.HTTP(),
		Run:     run,
	})
}

func run(c *app.Context) error {
	options, err := serverOptions(c)
	if err != nil {
		return err
	}
	var server *httpd.Server
	end, err := chain(c, len(options.Access.Tokens) > 0, func(cause error) { server.Report(cause) })
	if err != nil {
		return err
	}
	server = httpd.New(end, options)
	listener, err := server.Listen(address(c))
	switch {
	case errors.Is(err, httpd.ErrExposed):
		return app.Usagef("%v; give one with -token-file or %s", err, tokenVariable)
	case err != nil:
		return fmt.Errorf("%w; choose another address with -addr", err)
	}
	app.Logf("listening on %s", server.URL(listener))
	app.AddBallast()
	return server.Serve(c.Ctx, listener)
}

// chain returns the child behind its stages.
func chain(c *app.Context, hasToken bool, report func(error)) (rpc.End, error) {
	next, err := c.Child()
	if err != nil {
		return nil, err
	}
	if _, err := child.LookPath(next.Argv[0]); err != nil {
		return nil, err
	}
	file := cmp.Or(c.String("allow"), os.Getenv("HTTP_TOOLS_CONFIG"))
	judge, err := rules.New(rules.Config{File: file, NoCode: file == "" && !hasToken})
	if err != nil {
		return nil, err
	}
	end := rpc.Chain(
		fold.Around(judge.Stage()),
		era.New(era.Options{Modern: c.Bool("modern")}),
		reconnect.New(reconnect.Options{Report: report}),
	).To(next.Open)
	return end, child.Protect(file, c.String("token-file"), c.String("tls-key"))
}

func serverOptions(c *app.Context) (options httpd.Options, err error) {
	options = httpd.Options{
		MaxSessions: c.Int("max-sessions"), Idle: c.Time("idle"), Limit: c.Limit(),
		DrainDelay: c.Time("drain-delay"), Drain: c.Time("drain"),
	}
	switch {
	case options.MaxSessions < 1 || options.Idle == 0:
		return options, app.Usagef("-max-sessions and -idle must be more than 0")
	case c.IsSet("tls-cert") != c.IsSet("tls-key"):
		return options, app.Usagef("-tls-cert and -tls-key go together")
	case c.IsSet("tls-cert"):
		pair, err := httpd.ReadKeyPair(c.String("tls-cert"), c.String("tls-key"))
		if err != nil {
			return options, fmt.Errorf("-tls-cert and -tls-key: %w", err)
		}
		options.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	options.Access, err = access(c)
	return options, err
}

func access(c *app.Context) (a httpd.Access, err error) {
	if token := os.Getenv(tokenVariable); token != "" {
		if err := a.AddToken(token); err != nil {
			return a, fmt.Errorf("%s: %w", tokenVariable, err)
		}
	}
	if err := os.Unsetenv(tokenVariable); err != nil { // children inherit the rest
		return a, err
	}
	if c.IsSet("token-file") {
		if err := a.AddTokenFile(c.String("token-file")); err != nil {
			return a, err
		}
	}
	for _, origin := range c.StringSlice("origin") {
		if err := a.AddOrigin(origin); err != nil {
			return a, app.Usagef("-origin: %v", err)
		}
	}
	for _, host := range c.StringSlice("allow-host") {
		if err := a.AddHost(host); err != nil {
			return a, app.Usagef("-allow-host: %v", err)
		}
	}
	return a, nil
}

// address completes -addr, which may be a host or a port alone, from the environment and the defaults.
func address(c *app.Context) string {
	addr := c.String("addr")
	if _, _, err := net.SplitHostPort(addr); err == nil {
		return addr
	}
	host, port := cmp.Or(os.Getenv("MCP_HOST"), flags.HTTPHost), cmp.Or(os.Getenv("MCP_PORT"), flags.HTTPPort)
	if strings.Trim(addr, "0123456789") == "" {
		port = cmp.Or(addr, port)
	} else {
		host = addr
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}
