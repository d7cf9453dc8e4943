package flags

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"
)

// SSEDefaults are the defaults that belong to the HTTP packages. They are passed
// in, so that a program that only reads these flags does not link net/http.
type SSEDefaults struct {
	CommandTimeout, ConnectTimeout, AuthTimeout time.Duration
	Host, BindHost, CallbackPath                string
}

// SSE returns the flags of mcp-sse.
func SSE(d SSEDefaults) []cli.Flag { return slices.Concat(sseStages(), sseTransport(d), sseSignIn(d)) }

func sseStages() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "ignore-tool", Usage: "hide the tools that match `GLOB`, in any letter case"},
		File("allow", "pass only what the rules in `FILE` allow"),
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover for a server of the old era"},
		&cli.BoolFlag{Name: "silent", Usage: "print only what the user must act on"},
		MaxMessage(),
	}
}

func sseTransport(d SSEDefaults) []cli.Flag {
	return []cli.Flag{
		As(IsTemplate, &cli.StringSliceFlag{
			Name: "header", Aliases: []string{"H"},
			Usage: "send `HEADER`, as \"Name: value\", with ${VAR} expanded",
		}),
		Files("header-file", "send the headers in `FILE`, one a line"),
		As(IsForeign, &cli.StringFlag{
			Name:  "header-command",
			Usage: "send the headers that the shell `COMMAND` prints; run again after a 401",
		}),
		Time("header-command-timeout", d.CommandTimeout, "give that command `TIME`"),
		&cli.StringFlag{
			Name: "transport", Value: "http-first",
			Usage: "`ORDER` of transports: http-first, sse-first, http-only or sse-only",
		},
		&cli.StringFlag{Name: "protocol-version", Usage: "offer the server only `VERSION`, such as 2025-06-18"},
		&cli.BoolFlag{Name: "allow-http", Usage: "allow plain http beyond loopback"},
		File("ca-file", "also trust the certificates in `FILE`"),
		File("client-cert", "present the certificate in `FILE`"),
		File("client-key", "take its key from `FILE`"),
		&cli.BoolFlag{Name: "ipv4", Usage: "connect over IPv4 only"},
		&cli.BoolFlag{Name: "disable-cookies", Usage: "do not send back the server's cookies"},
		&cli.BoolFlag{Name: "keep-alive", Usage: "ping the server, so that it keeps the session"},
		Time("ping-interval", 30*time.Second, "ping every `TIME`; implies -keep-alive"),
		Time("connect-timeout", d.ConnectTimeout, "keep trying to reach the server for `TIME`"),
		Time("headers-timeout", 0, "fail a call whose response has not begun after `TIME`"),
		Time("body-timeout", 0, "drop a response that is silent for `TIME`"),
		&cli.StringFlag{Name: "protocol", Usage: "accepted with the `MODE` legacy or auto; eras are always told apart"},
		&cli.BoolFlag{Name: "enable-proxy", Usage: "accepted; the proxy variables are always heeded"},
	}
}

func sseSignIn(d SSEDefaults) []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "no-oauth", Usage: "never sign in; a 401 is an error"},
		Time("auth-timeout", d.AuthTimeout, "let a call wait `TIME` for a sign-in"),
		&cli.BoolFlag{Name: "device-code", Usage: "sign in with a code, on any machine"},
		&cli.BoolFlag{Name: "client-credentials", Usage: "sign in as the client itself, with no user"},
		As(IsTextOrFile|IsTemplate, &cli.StringFlag{
			Name:  "static-oauth-client-info",
			Usage: "client_id and client_secret, as `JSON` or @FILE",
		}),
		As(IsTextOrFile, &cli.StringFlag{
			Name:  "static-oauth-client-metadata",
			Usage: "scope and what else to register, as `JSON` or @FILE",
		}),
		&cli.StringFlag{Name: "client-metadata-url", Usage: "be the client that the document at `URL` describes"},
		&cli.StringFlag{Name: "authorization-server", Usage: "sign in at `URL`, whichever the server names"},
		&cli.StringFlag{Name: "token-endpoint", Usage: "with -client-credentials, ask `URL` and discover nothing"},
		&cli.StringFlag{Name: "resource", Usage: "ask for tokens for the resource `URL`"},
		&cli.BoolFlag{Name: "disable-resource-parameter", Usage: "name no resource"},
		&cli.StringSliceFlag{Name: "authorize-param", Usage: "add `KEY=VALUE` to the authorization request"},
		&cli.BoolFlag{Name: "use-id-token", Usage: "present the ID token in place of the access token"},
		&cli.StringFlag{Name: "host", DefaultText: d.Host, Usage: "have the browser come back to `HOST`"},
		&cli.StringFlag{Name: "bind-host", Value: d.BindHost, Usage: "wait for the browser on `ADDRESS`"},
		&cli.StringFlag{
			Name: "callback-path", Value: d.CallbackPath,
			Usage: "have the browser come back to the URL path `NAME`",
		},
		&cli.StringFlag{Name: "auth-success-url", Usage: "send the browser to `URL` afterwards"},
		&cli.BoolFlag{Name: "skip-issuer-metadata-validation", Usage: "refused; use -authorization-server"},
	}
}
