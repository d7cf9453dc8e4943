package main

import (
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/diag"
	"mcpipe/lib/remote"
)

func transportFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "header", Aliases: []string{"H"}, Usage: "send `HEADER`, as \"Name: value\", with ${VAR} expanded"},
		&cli.StringSliceFlag{Name: "header-file", Usage: "send the headers in `FILE`, one a line"},
		&cli.StringFlag{Name: "header-command", Usage: "send the headers that the shell `COMMAND` prints; run again after a 401"},
		app.TimeFlag("header-command-timeout", remote.DefaultCommandTimeout, "give that command `TIME`"),
		&cli.StringFlag{Name: "transport", Value: string(remote.HTTPFirst), Usage: "`ORDER` of transports: http-first, sse-first, http-only or sse-only"},
		&cli.StringFlag{Name: "protocol-version", Usage: "offer the server only `VERSION`, such as 2025-06-18"},
		&cli.BoolFlag{Name: "allow-http", Usage: "allow plain http beyond loopback"},
		&cli.StringFlag{Name: "ca-file", Usage: "also trust the certificates in `FILE`"},
		&cli.StringFlag{Name: "client-cert", Usage: "present the certificate in `FILE`"},
		&cli.StringFlag{Name: "client-key", Usage: "take its key from `FILE`"},
		&cli.BoolFlag{Name: "ipv4", Usage: "connect over IPv4 only"},
		&cli.BoolFlag{Name: "disable-cookies", Usage: "do not send back the server's cookies"},
		&cli.BoolFlag{Name: "keep-alive", Usage: "ping the server, so that it keeps the session"},
		app.TimeFlag("ping-interval", 30*time.Second, "ping every `TIME`; implies -keep-alive"),
		app.TimeFlag("connect-timeout", remote.DefaultConnectTimeout, "keep trying to reach the server for `TIME`"),
		app.TimeFlag("headers-timeout", 0, "fail a call whose response has not begun after `TIME`"),
		app.TimeFlag("body-timeout", 0, "drop a response that is silent for `TIME`"),
		&cli.StringFlag{Name: "protocol", Usage: "accepted with the `MODE` legacy or auto; eras are always told apart"},
		&cli.BoolFlag{Name: "enable-proxy", Usage: "accepted; the proxy variables are always heeded"},
	}
}

// open returns the server that the command line describes. Pasted is as in [oauth.Config].
func open(c *app.Context, pasted io.Reader) (*remote.Server, error) {
	if c.Bool("silent") && !diag.Debugging() {
		diag.Silence()
	}
	switch {
	case len(c.Operands) == 0:
		return nil, app.Usagef("name the server's URL")
	case len(c.Operands) > 2 || len(c.Next) > 0:
		return nil, app.Usagef("too many operands; quote a header that has a space in it")
	case !slices.Contains([]string{"", "legacy", "auto"}, c.String("protocol")):
		return nil, app.Usagef("-protocol is legacy or auto; to name a revision, use -protocol-version")
	case c.IsSet("client-key") && !c.IsSet("client-cert"):
		return nil, app.Usagef("-client-key needs -client-cert")
	}
	config := remote.Config{
		URL: c.Operands[0], Transport: remote.Transport(c.String("transport")), AllowHTTP: c.Bool("allow-http"),
		Version: c.String("protocol-version"), Limit: c.Limit(), NoCookies: c.Bool("disable-cookies"),
		HeaderCommand: remote.HeaderCommand{Line: c.String("header-command"), Timeout: c.Time("header-command-timeout")},
		BodyTimeout:   c.Time("body-timeout"), UserAgent: "mcp-sse/" + app.Version(),
		Network: remote.Network{
			CAFile: c.String("ca-file"), CertFile: c.String("client-cert"), KeyFile: c.String("client-key"), IPv4: c.Bool("ipv4"),
			ConnectTimeout: c.Time("connect-timeout"), HeadersTimeout: c.Time("headers-timeout"),
		},
	}
	if c.Bool("keep-alive") || c.IsSet("ping-interval") {
		config.PingInterval = c.Time("ping-interval")
	}
	var err error
	if config.Header, err = headers(c); err != nil {
		return nil, err
	}
	if config.OAuth, err = oauthConfig(c, pasted); err != nil {
		return nil, app.Usagef("%w", err)
	}
	server, err := remote.New(config)
	if err != nil {
		return nil, app.Usagef("%w", err)
	}
	return server, nil
}

func headers(c *app.Context) (http.Header, error) {
	header := http.Header{}
	for _, path := range c.StringSlice("header-file") {
		if err := remote.ReadHeaders(header, path); err != nil {
			return nil, err
		}
	}
	for _, line := range c.StringSlice("header") {
		if err := remote.SetHeader(header, line); err != nil {
			return nil, app.Usagef("%w", err)
		}
	}
	return header, nil
}
