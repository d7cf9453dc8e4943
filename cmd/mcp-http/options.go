package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/stage/mux"
	"mcpipe/lib/transport/httpd"
	"mcpipe/lib/transport/httpd/auth"
)

const tokenVariable = "MCP_HTTP_TOKEN"

// serverOptions returns all options but the backend.
func serverOptions(c *app.Context) (options httpd.Options, err error) {
	options = httpd.Options{
		Multiplex:    mux.Share,
		MaxSessions:  c.Int("max-sessions"),
		MaxPerCaller: cmp.Or(c.Int("max-per-caller"), (c.Int("max-sessions")+1)/2),
		Idle:         c.Time("idle"),
		Limit:        c.Limit(),
		Shared:       c.Bool("shared"),
		Rate:         c.Float64("rate"),
		DrainDelay:   c.Time("drain-delay"),
		Drain:        c.Time("drain"),
	}
	switch {
	case options.MaxSessions < 1 || options.MaxPerCaller < 1 || options.Idle == 0:
		return options, app.Usagef("-max-sessions, -max-per-caller and -idle must be more than 0")
	case !(options.Rate >= 0 && options.Rate <= 1e9): // NaN fails both
		return options, app.Usagef("-rate must be a number of calls a second, such as 10 or 0.5")
	case c.IsSet("tls-cert") != c.IsSet("tls-key"):
		return options, app.Usagef("-tls-cert and -tls-key go together")
	}
	options.Access, err = access(c)
	if err != nil {
		return options, err
	}
	if c.IsSet("tls-cert") {
		options.TLS, err = httpd.LoadTLS(c.String("tls-cert"), c.String("tls-key"))
		if err != nil {
			return options, fmt.Errorf("-tls-cert and -tls-key: %w", err)
		}
	}
	if c.IsSet("session-key") {
		options.SessionKey, err = httpd.ReadSessionKey(c.String("session-key"))
		if err != nil {
			return options, fmt.Errorf("-session-key: %w", err)
		}
	}
	if c.IsSet("log") {
		options.Log, err = httpd.OpenLog(c.String("log"))
	}
	return options, err
}

func access(c *app.Context) (a httpd.Access, err error) {
	a.Issuer, err = issuer(c)
	if err != nil {
		return a, err
	}
	a.Tokens, err = tokens(c)
	if err != nil {
		return a, err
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

// issuer returns nil if there is no single sign-on.
func issuer(c *app.Context) (*auth.Issuer, error) {
	if !c.IsSet("issuer") && !c.IsSet("resource") && !c.IsSet("scope") && !c.IsSet("audience") {
		return nil, nil
	}
	if !c.IsSet("issuer") || !c.IsSet("resource") {
		return nil, app.Usagef("single sign-on needs both -issuer URL and -resource URL, the address that clients use")
	}
	issuer, err := auth.NewIssuer(auth.IssuerOptions{
		URL: c.String("issuer"), Resource: c.String("resource"), Audience: c.String("audience"), Scopes: c.StringSlice("scope"),
	})
	if err != nil {
		return nil, app.Usagef("%v", err)
	}
	return issuer, nil
}

// tokens returns nil if the operator has handed out none.
func tokens(c *app.Context) (*auth.Tokens, error) {
	extra := os.Getenv(tokenVariable)
	if err := os.Unsetenv(tokenVariable); err != nil { // children inherit the rest
		return nil, err
	}
	if extra == "" && !c.IsSet("token-file") {
		return nil, nil
	}
	if extra != "" && !auth.IsToken(strings.TrimSpace(extra)) {
		return nil, fmt.Errorf("%s: %w", tokenVariable, auth.ErrNotToken)
	}
	return auth.NewTokens(auth.TokenOptions{
		File: c.String("token-file"), Extra: strings.TrimSpace(extra), HasIssuer: c.IsSet("issuer"),
	})
}

// address completes -addr, which may be a host or a port alone, from the environment and the defaults.
func address(c *app.Context) string {
	addr := c.String("addr")
	if _, _, err := net.SplitHostPort(addr); err == nil || strings.HasPrefix(addr, httpd.UnixPrefix) {
		return addr
	}
	host, port := cmp.Or(os.Getenv("MCP_HOST"), flags.HTTPHost), cmp.Or(os.Getenv("MCP_PORT"), flags.HTTPPort)
	switch {
	case strings.HasPrefix(addr, "/"), strings.HasPrefix(addr, "./"):
		return httpd.UnixPrefix + addr
	case strings.Trim(addr, "0123456789") == "":
		port = cmp.Or(addr, port)
	default:
		host = addr
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), port)
}
