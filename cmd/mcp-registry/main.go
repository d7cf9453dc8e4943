// Mcp-registry serves all of a user's MCP servers as one.
package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/registry"
	"mcpipe/lib/registry/shell"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/limit"
)

const name = "mcp-registry"

func main() {
	app.Main(app.Program{
		Name:    name,
		Summary: "Serve all of your MCP servers as one, or use them from the shell.",
		Usage:   []string{"[OPTION]...", "COMMAND [OPTION]... [OPERAND]..."},
		Flags:   flags.Registry(),
		Commands: []app.Program{
			{Name: "list", Summary: "Show the servers, or the tools of one.", Usage: []string{"[OPTION]... [SERVER]"}, Run: list},
			{
				Name: "search", Summary: "Find tools by what they do.", Usage: []string{"[OPTION]... WORD..."}, Run: search,
				Flags: []cli.Flag{&cli.UintFlag{Name: "limit", Value: fold.DefaultLimit, Usage: "show up to `N` tools"}},
			},
			{Name: "call", Summary: "Call a tool.", Usage: []string{"[OPTION]... SERVER.TOOL [KEY=VALUE]...", "[OPTION]... SERVER.TOOL < JSON"}, Run: call},
			{Name: "doctor", Summary: "Start every server and report on it.", Run: doctor},
			{Name: "trust", Summary: "Let the working folder's lists load, as they are now.", Run: trust},
		},
		Run: serve,
	})
}

func options(c *app.Context) (registry.Options, error) {
	o := registry.Options{
		Info: app.Info(name), Config: c.String("config"), Fold: registry.Mode(c.String("fold")), Budget: int(c.Uint("budget")),
		Modern: c.Bool("modern"), Limits: limit.Options{Timeout: c.Time("timeout"), MaxOutput: c.Size("max-output")},
		MaxMessage: c.Limit(), Stderr: os.Stderr, Startup: time.Minute,
	}
	switch {
	case !slices.Contains([]registry.Mode{registry.Auto, registry.All, registry.None}, o.Fold):
		return o, app.Usagef("-fold is auto, all or none, not %q", o.Fold)
	case c.IsSet("config") && o.Config == "": // as from a variable that is not set
		return o, app.Usagef("-config needs the name of a file")
	}
	return o, nil
}

func serve(c *app.Context) error {
	o, err := options(c)
	switch {
	case err != nil:
		return err
	case len(c.Operands) > 0:
		return app.Usagef("unknown command %q; the commands are list, search, call, doctor and trust, and mcp-cfg adds and removes servers", c.Operands[0])
	case len(c.Next) > 0:
		return app.Usagef("the servers come from the list, not after --; mcp-cfg adds one")
	case term.IsTerminal(int(os.Stdin.Fd())):
		app.Logf("waiting for an MCP client on the standard input; 'mcp-registry list' shows the servers")
	}
	r, err := registry.New(o)
	if err != nil {
		return err
	}
	return c.Serve(r.Open)
}

func output(c *app.Context) shell.Output {
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // 0 if it is no terminal
	return shell.Output{To: os.Stdout, JSON: c.Bool("json"), Width: width}
}

func inShell(c *app.Context, command func(*shell.Shell) error) error {
	o, err := options(c)
	if err != nil {
		return err
	}
	o.Interactive, o.Startup = true, cmp.Or(o.Limits.Timeout, 30*time.Second)
	if !app.Debugging() {
		o.Stderr = io.Discard
	}
	err = shell.Run(c.Ctx, o, output(c), func(s *shell.Shell) error {
		return c.Filter(func() error { return command(s) })
	})
	if errors.Is(err, shell.ErrArguments) {
		return app.Usagef("%w", err)
	}
	return err
}

// operands returns the words that are no flags, with those after "--".
func operands(c *app.Context) []string { return slices.Concat(c.Operands, c.Next) }

func list(c *app.Context) error {
	switch words := operands(c); len(words) {
	case 0:
		return inShell(c, func(s *shell.Shell) error { return s.Servers(c.Ctx) })
	case 1:
		return inShell(c, func(s *shell.Shell) error { return s.Tools(c.Ctx, words[0]) })
	}
	return app.Usagef("name one server, or none")
}

func search(c *app.Context) error {
	query := strings.Join(operands(c), " ")
	if query == "" {
		return app.Usagef("say what the tool should do")
	}
	return inShell(c, func(s *shell.Shell) error { return s.Search(c.Ctx, query, int(c.Uint("limit"))) })
}

func call(c *app.Context) error {
	words := operands(c)
	if len(words) == 0 {
		return app.Usagef("name a tool, as SERVER.TOOL")
	}
	var input io.Reader
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		input = os.Stdin
	}
	return inShell(c, func(s *shell.Shell) error { return s.Call(c.Ctx, words[0], words[1:], input) })
}

func doctor(c *app.Context) error {
	if len(operands(c)) > 0 {
		return app.Usagef("doctor takes no operand; it starts every server")
	}
	return inShell(c, func(s *shell.Shell) error { return s.Doctor(c.Ctx) })
}

func trust(c *app.Context) error {
	if len(operands(c)) > 0 {
		return app.Usagef("trust takes no operand; run it in the folder that has the files")
	}
	return shell.Trust(c.String("config"), output(c))
}
