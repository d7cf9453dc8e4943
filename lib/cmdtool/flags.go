package cmdtool

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/transport/container"
)

// Flags are those that say how help is read, which [FromFlags] reads.
func Flags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "read", Usage: "let commands read `PATH`; repeatable"},
		&cli.StringSliceFlag{Name: "env", Usage: "pass or set the variable `NAME[=VALUE]`; repeatable"},
		&cli.StringFlag{Name: "sandbox", Usage: "confine commands with `KIND`: auto, landlock, bwrap, seatbelt or none"},
		&cli.IntFlag{Name: "depth", Value: helprun.DefaultDepth, Usage: "follow subcommands `N` levels down"},
		&cli.BoolFlag{Name: "all", Usage: "include subcommands that the first help does not list"},
		&cli.BoolFlag{Name: "no-man", Usage: "do not read manual pages"},
		app.MaxMessageFlag(),
	}
}

// FromFlags returns the options that [Flags] and the operands give.
func FromFlags(c *app.Context) (Options, error) {
	o := Options{
		Commands: slices.Concat(c.Operands, c.Next),
		Reading:  helprun.Options{Depth: c.Int("depth"), All: c.Bool("all"), NoMan: c.Bool("no-man")},
		Sandbox:  sandbox.Config{Read: c.StringSlice("read"), Env: c.StringSlice("env")},
	}
	for _, command := range o.Commands {
		if strings.TrimSpace(command) == "" || command[0] == '-' {
			return o, app.Usagef("%q is not a command; quote a command with its words, as in \"git log\"", command)
		}
	}
	if o.Reading.Depth < 0 {
		return o, app.Usagef("-depth must be 0 or more")
	}
	if c.IsSet("sandbox") {
		backend, err := sandbox.ParseBackend(c.String("sandbox"))
		if err != nil {
			return o, app.Usagef("%v", err)
		}
		o.Sandbox.Backend = backend
	} else if container.Inside() && !slices.ContainsFunc(sandbox.Doctor(), func(c sandbox.Check) bool { return c.OK }) {
		o.Sandbox.Backend = sandbox.None // the container is the confinement
	}
	return o, nil
}
