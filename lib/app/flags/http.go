package flags

import (
	"time"

	"github.com/urfave/cli/v2"
)

// The address that mcp-http listens on by default.
const (
	HTTPHost = "127.0.0.1"
	HTTPPort = "8818"
)

// HTTP returns the flags of mcp-http.
func HTTP() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "addr", Usage: "listen on `HOST:PORT`, or unix:PATH", DefaultText: HTTPHost + ":" + HTTPPort},
		File("token-file", "require a bearer token; each line of `FILE` is [NAME] TOKEN"),
		&cli.StringFlag{Name: "issuer", Usage: "accept the access tokens of the OAuth issuer at `URL`"},
		&cli.StringFlag{Name: "resource", Usage: "that are for this server, whose public address is `URL`"},
		&cli.StringSliceFlag{Name: "scope", Usage: "and that have `SCOPE` (repeats)"},
		&cli.StringFlag{Name: "audience", Usage: "the issuer calls this server `NAME`, and not its -resource"},
		&cli.StringSliceFlag{Name: "origin", Usage: "admit web pages on `ORIGIN` (repeats)"},
		&cli.StringSliceFlag{Name: "allow-host", Usage: "answer to the host `NAME` too (repeats)"},
		File("tls-cert", "serve HTTPS with the certificate in `FILE`"),
		File("tls-key", "and the private key in `FILE`"),
		As(IsPath|IsFile|IsTemplate,
			&cli.PathFlag{Name: "allow", Usage: "allow only what `FILE` names; its path may have ${MCP_USER}"}),
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover for a server of the old era"},
		&cli.BoolFlag{Name: "shared", Usage: "serve all sessions of a caller from one server"},
		File("session-key", "let sessions outlast a restart, sealed with the key in `FILE`"),
		&cli.IntFlag{Name: "max-sessions", Value: 64, Usage: "run at most `N` sessions and stateless servers"},
		&cli.IntFlag{Name: "max-per-caller", Usage: "and at most `N` for one caller", DefaultText: "half"},
		&cli.Float64Flag{Name: "rate", Usage: "allow each caller `N` calls a second", DefaultText: "any"},
		File("log", "append a line of JSON to `FILE` for each request"),
		Time("idle", 30*time.Minute, "end a session or stateless server that is unused for `TIME`"),
		Time("drain", 25*time.Second, "on a signal, give open calls `TIME` to finish"),
		Time("drain-delay", 0, "before that, fail the health checks but serve on for `TIME`"),
		MaxMessage(),
	}
}
