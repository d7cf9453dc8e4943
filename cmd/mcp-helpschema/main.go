// Mcp-helpschema reads the help of commands and prints the MCP tools that it describes.
package main

import (
	"cmp"
	"os"

	"golang.org/x/term"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/cmdtool"
	"mcpipe/lib/sandbox"
)

const name = "mcp-helpschema"

func main() {
	sandbox.Enter()
	app.Main(app.Program{
		Name:    name,
		Summary: "Read the help of commands, and print the MCP tools that it describes.",
		Usage:   []string{"[OPTION]... COMMAND..."},
		Flags:   flags.Helpschema(),
		Run:     describe,
	})
}

func options(c *app.Context) (cmdtool.Options, error) {
	o, err := cmdtool.FromFlags(c)
	if err == nil {
		o.Sandbox, err = cmdtool.ReadGrants(c)
	}
	o.HelpFile, o.ManFile, o.DryRun = c.String("help-file"), c.String("man-file"), true
	switch {
	case err != nil:
		return o, err
	case len(o.Commands) == 0:
		return o, app.Usagef("name a command, as in '%s jq'", name)
	case len(o.Commands) > 1 && o.HelpFile+o.ManFile != "":
		return o, app.Usagef("a saved text describes one command; quote its words, as in \"git log\"")
	case c.Bool("ir") && c.Bool("serve"):
		return o, app.Usagef("give just one of -ir and -serve")
	}
	return o, nil
}

func describe(c *app.Context) error {
	o, err := options(c)
	if err != nil {
		return err
	}
	set, err := cmdtool.New(o)
	if err != nil {
		return err
	}
	defer set.Close()
	if c.Bool("serve") {
		return set.Serve(c, app.Info(name))
	}
	if err := set.Discover(c.Ctx); err != nil {
		return err
	}
	width, _, notTerminal := term.GetSize(int(os.Stdout.Fd()))
	switch {
	case c.Bool("ir"):
		return set.WriteModels(os.Stdout)
	case notTerminal == nil:
		return set.WriteTable(os.Stdout, cmp.Or(width, 120))
	}
	return set.WriteList(os.Stdout)
}
