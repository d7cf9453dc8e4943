// Mcp-cfg adds, lists, moves and removes MCP servers in the configs of AI clients.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/clients"
	"mcpipe/lib/clients/install"
	"mcpipe/lib/era"
	"mcpipe/lib/raw"
	"mcpipe/lib/toolserver"
)

const program = "mcp-cfg"

var clientNames = strings.Join(clients.Names(), ", ")

func main() {
	where := []cli.Flag{
		&cli.StringSliceFlag{
			Name: "client", Usage: "a `CLIENT` (repeats): " + clientNames + ", or all that are found",
		},
		&cli.StringFlag{Name: "scope", Usage: "the `SCOPE`: user, project, or Claude Code's local"},
		flags.File("config-path", "use `FILE` in place of the client's own"),
	}
	name := &cli.StringFlag{Name: "name", Usage: "the server's `NAME`"}
	dryRun := &cli.BoolFlag{Name: "dry-run", Usage: "show the difference and change nothing"}
	noCheck := &cli.BoolFlag{Name: "no-check", Usage: "do not start the server first"}
	server := slices.Concat(where, []cli.Flag{
		name,
		&cli.StringFlag{Name: "url", Usage: "a remote server's `URL`, in place of a chain"},
		&cli.StringSliceFlag{
			Name: "env", KeepSpace: true, Usage: "set `NAME[=VALUE]` for the chain; NAME alone passes it on (repeats)",
		},
		&cli.StringSliceFlag{Name: "header", Usage: "send `'NAME: VALUE'` to the URL (repeats)"},
		flags.Time("startup-timeout", 0, "let the server take `TIME` to start"),
	})
	forms := []string{"-client CLIENT [OPTION]... [-- CHAIN...]", "-client CLIENT [OPTION]... -url URL"}
	app.Main(app.Program{
		Name:    program,
		Summary: "Add, list, move and remove MCP servers in the configs of AI clients.",
		Usage:   []string{"COMMAND [OPTION]... [-- CHAIN...]", "COMMAND -help"},
		Commands: []app.Program{{
			Name: "install", Summary: "Try a server, then add it to clients; by default, mcp-registry.", Usage: forms,
			Flags: slices.Concat(server, []cli.Flag{
				dryRun,
				&cli.BoolFlag{Name: "force", Usage: "replace a different entry of the same name"},
				noCheck,
			}),
			Run: selecting(add),
		}, {
			Name: "snippet", Summary: "Print the entry that install would add.", Usage: forms,
			Flags: server, Run: selecting(snippet),
		}, {
			Name: "list", Summary: "List clients' servers, with secrets masked.",
			Flags: slices.Concat(where, []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print a JSON array"}}),
			Run:   selecting(list),
		}, {
			Name: "remove", Summary: "Take a server out of clients.",
			Usage: []string{"-client CLIENT [OPTION]... [NAME]"},
			Flags: slices.Concat(where, []cli.Flag{name, dryRun}), Run: selecting(remove),
		}, {
			Name: "adopt", Summary: "Move clients' servers into mcp-registry, and give each client that one entry.",
			Usage: []string{"[-client CLIENT]... [OPTION]..."},
			Flags: []cli.Flag{where[0], dryRun, noCheck}, Run: selecting(adopt),
		}, {
			Name: "undo", Summary: "Take back the last install, remove or adopt.",
			Flags: []cli.Flag{dryRun}, Run: selecting(undo),
		}, {
			Name: "serve", Summary: "Be an MCP server with the read-only tools list and snippet.",
			Flags: []cli.Flag{flags.MaxMessage()}, Run: selecting(serve),
		}},
	})
}

// A run is a command line with the files that it selects.
type run struct {
	*app.Context
	host  clients.Host
	where install.Selection
}

func selecting(command func(run) error) func(*app.Context) error {
	return func(c *app.Context) error {
		host, err := clients.ThisHost()
		if err != nil {
			return err
		}
		where, err := install.Select(host, c.StringSlice("client"), c.String("scope"), c.String("config-path"))
		if err != nil {
			return app.Usagef("%w", err)
		}
		return command(run{c, host, where})
	}
}

var errNoClient = app.Usagef("choose a -client: %s, or all", clientNames)

func (r run) server() (install.Server, error) {
	s := install.Server{
		Name: r.String("name"), Chain: r.Next, URL: r.String("url"),
		Env: r.StringSlice("env"), Headers: r.StringSlice("header"), StartupTimeout: r.Time("startup-timeout"),
	}
	switch err := s.Validate(); {
	case len(r.Operands) > 0:
		return s, app.Usagef("unexpected %q; the chain goes after --", r.Operands[0])
	case r.where.Empty():
		return s, errNoClient
	case err != nil:
		return s, app.Usagef("%w", err)
	}
	return s, nil
}

func (r run) editor() *install.Editor {
	return &install.Editor{
		Host: r.host, Info: app.Info(program), Out: os.Stdout,
		DryRun: r.Bool("dry-run"), Force: r.Bool("force"), NoCheck: r.Bool("no-check"),
	}
}

func (r run) noOperands() error {
	if words := slices.Concat(r.Operands, r.Next); len(words) > 0 {
		return app.Usagef("unexpected %q", words[0])
	}
	return nil
}

func add(r run) error {
	s, err := r.server()
	if err != nil {
		return err
	}
	return r.editor().Install(r.Ctx, r.where, s)
}

func snippet(r run) error {
	s, err := r.server()
	if err != nil {
		return err
	}
	snippets, err := install.Snippets(r.host, r.where, s)
	for _, s := range snippets {
		for _, note := range append(s.Notes, "for "+s.File+":") {
			app.Logf("%s", note)
		}
		fmt.Print(s.Text)
	}
	return err
}

func list(r run) error {
	if err := r.noOperands(); err != nil {
		return err
	}
	listings, err := install.List(r.host, r.where)
	switch {
	case r.Bool("json"):
		_, failed := fmt.Println(raw.Marshal(listings))
		return errors.Join(err, failed)
	case len(listings) > 0:
		return errors.Join(err, install.WriteTable(os.Stdout, listings))
	case err == nil:
		app.Logf("no servers yet; add one with '%s install'", program)
	}
	return err
}

func remove(r run) error {
	name, names := r.String("name"), slices.Concat(r.Operands, r.Next)
	switch {
	case r.where.Empty():
		return errNoClient
	case len(names) > 1, len(names) == 1 && r.IsSet("name"):
		return app.Usagef("name one server")
	case len(names) == 1:
		name = names[0]
	}
	if name == "" && (len(names) == 1 || r.IsSet("name")) {
		return app.Usagef("the name is empty")
	}
	return r.editor().Remove(r.Ctx, r.where, cmp.Or(name, install.DefaultName))
}

func adopt(r run) error {
	err := r.noOperands()
	if err == nil && r.where.Empty() {
		r.where, err = install.Select(r.host, []string{"all"}, "", "")
	}
	if err != nil {
		return err
	}
	return r.editor().Adopt(r.Ctx, r.where)
}

func undo(r run) error {
	if err := r.noOperands(); err != nil {
		return err
	}
	return r.editor().Undo(r.Ctx)
}

func serve(r run) error {
	if err := r.noOperands(); err != nil {
		return err
	}
	server := &toolserver.Server{Info: app.Info(program), Tools: install.Tools(r.host)}
	return r.Serve(era.Stage(server.Open, era.Options{}))
}
