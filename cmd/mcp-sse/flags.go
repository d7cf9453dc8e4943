package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/transport/remote"
	"mcpipe/lib/transport/remote/oauth"
)

func stageFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "ignore-tool", Usage: "hide the tools that match `GLOB`, in any letter case"},
		&cli.StringFlag{Name: "allow", Usage: "pass only what the rules in `FILE` allow"},
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover for a server of the old era"},
		&cli.BoolFlag{Name: "silent", Usage: "print only what the user must act on"},
		app.MaxMessageFlag(),
	}
}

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

func oauthFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "no-oauth", Usage: "never sign in; a 401 is an error"},
		app.TimeFlag("auth-timeout", oauth.DefaultTimeout, "let a call wait `TIME` for a sign-in"),
		&cli.BoolFlag{Name: "device-code", Usage: "sign in with a code, on any machine"},
		&cli.BoolFlag{Name: "client-credentials", Usage: "sign in as the client itself, with no user"},
		&cli.StringFlag{Name: "static-oauth-client-info", Usage: "client_id and client_secret, as `JSON` or @FILE"},
		&cli.StringFlag{Name: "static-oauth-client-metadata", Usage: "scope and what else to register, as `JSON` or @FILE"},
		&cli.StringFlag{Name: "client-metadata-url", Usage: "be the client that the document at `URL` describes"},
		&cli.StringFlag{Name: "authorization-server", Usage: "sign in at `URL`, whichever the server names"},
		&cli.StringFlag{Name: "token-endpoint", Usage: "with -client-credentials, ask `URL` and discover nothing"},
		&cli.StringFlag{Name: "resource", Usage: "ask for tokens for the resource `URL`"},
		&cli.BoolFlag{Name: "disable-resource-parameter", Usage: "name no resource"},
		&cli.StringSliceFlag{Name: "authorize-param", Usage: "add `KEY=VALUE` to the authorization request"},
		&cli.BoolFlag{Name: "use-id-token", Usage: "present the ID token in place of the access token"},
		&cli.StringFlag{Name: "host", DefaultText: oauth.DefaultHost, Usage: "have the browser come back to `HOST`"},
		&cli.StringFlag{Name: "bind-host", Value: oauth.DefaultBindHost, Usage: "wait for the browser on `ADDRESS`"},
		&cli.StringFlag{Name: "callback-path", Value: oauth.DefaultCallbackPath, Usage: "have the browser come back to the URL path `NAME`"},
		&cli.StringFlag{Name: "auth-success-url", Usage: "send the browser to `URL` afterwards"},
		&cli.BoolFlag{Name: "skip-issuer-metadata-validation", Usage: "refused; use -authorization-server"},
	}
}
