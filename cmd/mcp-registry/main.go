// Mcp-registry serves all of a user's MCP servers as one.
package main

import (
	"os"
	"slices"
	"time"

	"golang.org/x/term"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/registry"
	"mcpipe/lib/registry/daemon"
	"mcpipe/lib/registry/launch"
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/stage/limit"
)

const name = "mcp-registry"

func main() {
	app.Main(app.Program{
		Name:     name,
		Summary:  "Serve all of your MCP servers as one, or use them from the shell.",
		Usage:    []string{"[OPTION]...", "COMMAND [OPTION]... [OPERAND]... [-- SERVER...]"},
		Flags:    flags.Registry(),
		Commands: commands(),
		Run:      serve,
	})
}

// options returns the settings. The caller closes their audit log.
func options(c *app.Context) (registry.Options, error) {
	o := registry.Options{
		Info: app.Info(name), Config: c.String("config"), Modern: c.Bool("modern"),
		Fold: registry.Mode(c.String("fold")), Budget: int(c.Uint("budget")),
		Limits:     limit.Options{Timeout: c.Time("timeout"), MaxOutput: c.Size("max-output")},
		MaxMessage: c.Limit(), Stderr: app.Stderr(), Startup: time.Minute, HelpTime: 10 * time.Minute,
	}
	if !slices.Contains([]registry.Mode{registry.Auto, registry.All, registry.None}, o.Fold) {
		return o, app.Usagef("-fold is auto, all or none, not %q", o.Fold)
	}
	var err error
	o.Audit, err = audit.Open(c.String("audit"))
	return o, err
}

func serve(c *app.Context) error {
	switch {
	case len(c.Operands) > 0 && c.Operands[0] == daemon.Command:
		return daemon.Serve(c.Ctx, os.Stdin, os.Stdout, launch.OpenInDaemon)
	case len(c.Operands) > 0:
		return app.Usagef("unknown command %q; -help lists the commands, and mcp-cfg adds and removes servers", c.Operands[0])
	case len(c.Next) > 0:
		return app.Usagef("the servers come from the list, not after --; mcp-cfg adds one, and 'list -- SERVER' tries one")
	case term.IsTerminal(int(os.Stdin.Fd())):
		app.Logf("waiting for an MCP client on the standard input; 'mcp-registry list' shows the servers")
	}
	o, err := options(c)
	if err != nil {
		return err
	}
	defer o.Audit.Close()
	r, err := registry.New(o)
	if err != nil {
		return err
	}
	return c.Serve(r.Open)
}
