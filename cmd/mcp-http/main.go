// Mcp-http serves a stdio MCP server over HTTP.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/app"
	"mcpipe/lib/app/flags"
	"mcpipe/lib/era"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/filter"
	"mcpipe/lib/stage/reconnect"
	"mcpipe/lib/stage/rules"
	"mcpipe/lib/transport/child"
	"mcpipe/lib/transport/httpd"
	"mcpipe/lib/transport/httpd/auth"
)

func main() {
	app.Main(app.Program{
		Name:    "mcp-http",
		Summary: "Serve a stdio MCP server over HTTP.",
		Usage:   []string{"[OPTION]... -- NEXT..."},
		Flags:   flags.HTTP(),
		Run:     run,
	})
}

func run(c *app.Context) error {
	options, err := serverOptions(c)
	if err != nil {
		return err
	}
	options.Backend, err = backend(c, options.Access.NeedsToken())
	if err != nil {
		return err
	}
	server := httpd.New(options)
	listener, err := server.Listen(address(c))
	switch {
	case errors.Is(err, httpd.ErrExposed):
		return app.Usagef("%v; give one with -token-file or %s", err, tokenVariable)
	case err != nil:
		return fmt.Errorf("%w; choose another address with -addr", err)
	}
	app.Logf("listening on %s", server.URL(listener))
	app.AddBallast()
	app.UseHalfTheCores()
	return server.Serve(c.Ctx, listener)
}

// backend returns what builds each caller's chain: rules, era, reconnect and the child.
func backend(c *app.Context, needsToken bool) (httpd.Backend, error) {
	next, err := c.Child()
	if err != nil {
		return nil, err
	}
	if _, err := child.LookPath(next.Argv[0]); err != nil {
		return nil, err
	}
	file := cmp.Or(c.String("allow"), os.Getenv("HTTP_TOOLS_CONFIG"))
	filterFor, err := callerFilters(file, needsToken)
	if err != nil {
		return nil, err
	}
	translate := era.New(era.Options{Modern: c.Bool("modern")})
	return func(caller auth.Caller, report func(error)) (rpc.Stage, rpc.End, error) {
		f, err := filterFor(caller)
		if err != nil {
			return nil, nil, err
		}
		command := next
		command.Env = append(caller.Environ(os.Environ()), protection(f.Files()))
		return rpc.Chain(f.Stage(), translate), reconnect.New(reconnect.Options{Report: report}).To(command.Open), nil
	}, protectFiles(c)
}

// callerFilters returns a function that gives a caller's rules. All share them, unless their path names the caller.
func callerFilters(file string, needsToken bool) (func(auth.Caller) (*filter.Filter, error), error) {
	if !rules.IsTemplate(file) {
		f, err := filter.New(filter.Config{Rules: rules.Config{File: file, NoCode: file == "" && !needsToken}})
		if err != nil {
			return nil, err
		}
		return func(auth.Caller) (*filter.Filter, error) { return f, nil }, child.Protect(f.Files()...)
	}
	return func(caller auth.Caller) (*filter.Filter, error) {
		own := strings.ReplaceAll(file, "${MCP_GROUPS}", caller.Groups) // our own environment does not have them
		return filter.New(filter.Config{Rules: rules.Config{File: own, User: caller.Name}})
	}, nil
}

// protection is [child.Protect] for the files of one caller. It returns an entry for the child's environment.
func protection(files []string) string {
	list := child.Protected()
	for _, file := range files {
		if path, err := filepath.Abs(file); file != "" && err == nil && !slices.Contains(list, path) {
			list = append(list, path)
		}
	}
	return "MCPIPE_PROTECT=" + strings.Join(list, string(filepath.ListSeparator))
}

// protectFiles keeps sandboxed commands from reading our secrets and the log of all callers.
func protectFiles(c *app.Context) error {
	log := c.String("log")
	if log == "-" {
		log = ""
	}
	return errors.Join(
		child.Hide(c.String("token-file"), c.String("tls-key"), c.String("session-key"), log),
		child.Protect(c.String("tls-cert")))
}
