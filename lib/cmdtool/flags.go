package cmdtool

import (
	"slices"
	"strings"

	"mcpipe/lib/app"
	"mcpipe/lib/cmdtool/helprun"
)

// FromFlags returns the options that mcp-exec and mcp-helpschema have in common.
// The caller adds the sandbox, from [Grants] or [ReadGrants].
func FromFlags(c *app.Context) (Options, error) {
	o := Options{
		Commands: slices.Concat(c.Operands, c.Next),
		Reading:  helprun.Options{Depth: c.Int("depth"), All: c.Bool("all"), NoMan: c.Bool("no-man")},
		Budget:   c.Int("budget"),
	}
	for _, command := range o.Commands {
		if strings.TrimSpace(command) == "" || command[0] == '-' {
			return o, app.Usagef("%q is not a command; quote a command with its words, as in \"git log\"", command)
		}
	}
	if o.Reading.Depth < 0 || o.Budget < 0 {
		return o, app.Usagef("-depth and -budget must be 0 or more")
	}
	return o, nil
}
