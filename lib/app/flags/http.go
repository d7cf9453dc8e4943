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
		&cli.StringFlag{Name: "addr", Usage: "listen on `HOST:PORT`", DefaultText: HTTPHost + ":" + HTTPPort},
		File("token-file", "require a bearer token, of those in `FILE`"),
		&cli.StringSliceFlag{Name: "origin", Usage: "admit web pages on `ORIGIN` (repeats)"},
		&cli.StringSliceFlag{Name: "allow-host", Usage: "answer to the host `NAME` too (repeats)"},
		File("tls-cert", "serve HTTPS with the certificate in `FILE`"),
		File("tls-key", "and the private key in `FILE`"),
		File("allow", "allow only what `FILE` names, as mcp-filter does"),
		&cli.BoolFlag{Name: "modern", Usage: "answer server/discover for a server of the old era"},
		&cli.IntFlag{Name: "max-sessions", Value: 64, Usage: "run at most `N` sessions, each with its own server"},
		Time("idle", 30*time.Minute, "end a session or shared server that is unused for `TIME`"),
		Time("drain", 25*time.Second, "on a signal, give open calls `TIME` to finish"),
		Time("drain-delay", 0, "before that, fail /healthz but serve on for `TIME`"),
		MaxMessage(),
	}
}
