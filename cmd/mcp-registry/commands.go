package main

import (
	"cmp"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/registry/shell"
	"mcpipe/lib/stage/fold"
)

func commands() []app.Program {
	direct := []cli.Flag{&cli.StringFlag{Name: "url", Usage: "use the server at `URL`, in place of the list"}}
	saving := append(slices.Clone(direct), flags.As(flags.IsPath|flags.IsFile, &cli.PathFlag{
		Name: "output", Aliases: []string{"o"}, Usage: "save the result's image or other data, or else its text, as `FILE`",
	}))
	searching := append(slices.Clone(direct),
		&cli.UintFlag{Name: "limit", Value: fold.DefaultLimit, Usage: "show up to `N` tools"})
	// Each form has the operands with the list, and those with a server after "--".
	usage := func(listed, direct string) []string {
		return []string{"[OPTION]... " + listed, strings.TrimSpace("[OPTION]... "+direct) + " -- SERVER..."}
	}
	return []app.Program{
		{Name: "list", Summary: "Show the servers, or the tools of one.",
			Usage: usage("[SERVER]", ""), Flags: direct, Run: list},
		{Name: "search", Summary: "Find tools by what they do.",
			Usage: usage("WORD...", "WORD..."), Flags: searching, Run: search},
		{Name: "describe", Summary: "Show a tool's description and parameters.",
			Usage: usage("SERVER.TOOL", "TOOL"), Flags: direct, Run: describe},
		{Name: "call", Summary: "Call a tool. A VALUE may be @FILE, or @- for the standard input.",
			Usage: usage("SERVER.TOOL [KEY=VALUE]...", "TOOL [KEY=VALUE]..."), Flags: saving, Run: call},
		{Name: "read", Summary: "Print a resource, or list them.",
			Usage: usage("[URI]", "[URI]"), Flags: saving, Run: read},
		{Name: "prompt", Summary: "Print a prompt, or list them.",
			Usage: usage("[SERVER.PROMPT [KEY=VALUE]...]", "[PROMPT [KEY=VALUE]...]"), Flags: saving, Run: prompt},
		{Name: "doctor", Summary: "Start every server, or those named, and report on each.",
			Usage: usage("[SERVER]...", ""), Flags: direct, Run: doctor},
		{Name: "stop", Summary: "End the servers that run in the background, or those named.",
			Usage: []string{"[OPTION]... [SERVER]..."}, Run: stop},
		{Name: "trust", Summary: "Let the working folder's lists load, as they are now.", Run: trust},
		{Name: "names", Summary: "Print names from the cache, for completion.",
			Usage: []string{"[OPTION]... servers|tools|prompts|resources"}, Run: names},
	}
}

func output(c *app.Context) shell.Output {
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // 0 if it is no terminal
	return shell.Output{To: os.Stdout, Errors: os.Stderr, JSON: c.Bool("json"), Width: width, Save: c.String("output")}
}

// directServer returns the server of -url or of the words after "--", or nil if there is none.
func directServer(c *app.Context) (*serverlist.Server, error) {
	address := c.String("url")
	switch {
	case c.IsSet("url") && len(c.Next) > 0:
		return nil, app.Usagef("give -url or a command after --, not both")
	case c.IsSet("config") && (c.IsSet("url") || len(c.Next) > 0):
		return nil, app.Usagef("give -config or a server, not both")
	case c.IsSet("url"):
		u, err := url.Parse(address)
		if err != nil || u.Host == "" {
			return nil, app.Usagef("-url needs an address such as https://example.com/mcp")
		}
		return &serverlist.Server{Name: u.Hostname(), Launch: serverlist.Launch{URL: address}}, nil
	case len(c.Next) > 0:
		return &serverlist.Server{Name: filepath.Base(c.Next[0]), Launch: serverlist.Launch{Argv: c.Next}}, nil
	}
	return nil, nil
}

func inShell(c *app.Context, command func(*shell.Shell) error) error {
	o, err := options(c)
	if err != nil {
		return err
	}
	defer o.Audit.Close()
	o.Server, err = directServer(c)
	if err != nil {
		return err
	}
	o.Shell, o.Startup = true, cmp.Or(o.Limits.Timeout, 30*time.Second)
	o.HelpTime = cmp.Or(o.Limits.Timeout, o.HelpTime)
	if !app.Debugging() {
		o.Stderr = io.Discard
	}
	err = shell.Run(c.Ctx, o, output(c), func(s *shell.Shell) error {
		return c.Filter(func() error { return command(s) })
	})
	if status, ok := errors.AsType[shell.Status](err); ok {
		return app.Exit(status)
	}
	if errors.Is(err, shell.ErrArguments) {
		return app.Usagef("%w", err)
	}
	return err
}

// required returns the operands of a command that needs some. If none comes
// before "--", then that only ends the flags, and what follows is no server.
func required(c *app.Context) []string {
	if len(c.Operands) == 0 {
		c.Operands, c.Next = c.Next, nil
	}
	return c.Operands
}

func list(c *app.Context) error {
	server, err := directServer(c)
	switch {
	case err != nil:
		return err
	case server != nil && len(c.Operands) == 0:
		return inShell(c, func(s *shell.Shell) error { return s.Tools(c.Ctx, server.Name) })
	case len(c.Operands) == 0:
		return inShell(c, func(s *shell.Shell) error { return s.Servers(c.Ctx) })
	case server == nil && len(c.Operands) == 1:
		return inShell(c, func(s *shell.Shell) error { return s.Tools(c.Ctx, c.Operands[0]) })
	}
	return app.Usagef("name one server, or none")
}

func search(c *app.Context) error {
	query := strings.Join(required(c), " ")
	if query == "" {
		return app.Usagef("say what the tool should do")
	}
	return inShell(c, func(s *shell.Shell) error { return s.Search(c.Ctx, query, int(c.Uint("limit"))) })
}

func describe(c *app.Context) error {
	words := required(c)
	if len(words) != 1 {
		return app.Usagef("name one tool, as SERVER.TOOL")
	}
	return inShell(c, func(s *shell.Shell) error { return s.Describe(c.Ctx, words[0]) })
}

func call(c *app.Context) error {
	words := required(c)
	if len(words) == 0 {
		return app.Usagef("name a tool, as SERVER.TOOL")
	}
	return inShell(c, func(s *shell.Shell) error {
		return s.Call(c.Ctx, words[0], words[1:], &shell.Input{File: os.Stdin})
	})
}

func read(c *app.Context) error {
	switch len(c.Operands) {
	case 0:
		return inShell(c, func(s *shell.Shell) error { return s.Resources(c.Ctx) })
	case 1:
		return inShell(c, func(s *shell.Shell) error { return s.Read(c.Ctx, c.Operands[0]) })
	}
	return app.Usagef("give one URI, or none")
}

func prompt(c *app.Context) error {
	return inShell(c, func(s *shell.Shell) error {
		if len(c.Operands) == 0 {
			return s.Prompts(c.Ctx)
		}
		return s.Prompt(c.Ctx, c.Operands[0], c.Operands[1:], &shell.Input{File: os.Stdin})
	})
}

func doctor(c *app.Context) error {
	return inShell(c, func(s *shell.Shell) error { return s.Doctor(c.Ctx, c.Operands) })
}

func stop(c *app.Context) error { return shell.Stop(c.Ctx, required(c), output(c)) }

func trust(c *app.Context) error {
	if len(required(c)) > 0 {
		return app.Usagef("trust takes no operand; run it in the folder that has the files")
	}
	return shell.Trust(c.String("config"), output(c))
}

func names(c *app.Context) error {
	return inShell(c, func(s *shell.Shell) error { return s.Names(strings.Join(c.Operands, " ")) })
}
