// Mcp-filter decides what passes between an MCP client and a server.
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
	"mcpipe/lib/stage/audit"
	"mcpipe/lib/stage/filter"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/limit"
	"mcpipe/lib/stage/pin"
	"mcpipe/lib/stage/rules"
	"mcpipe/lib/transport/child"
)

const name = "mcp-filter"

func main() {
	app.Main(app.Program{
		Name:    name,
		Summary: "Decide which tools, prompts and resources of an MCP server a client may use.",
		Usage: []string{
			"[OPTION]... -- NEXT...", "-init [-allow FILE] -- NEXT...", "-pin FILE -accept -- NEXT...",
			"[RULE]... < MESSAGES",
		},
		Flags: flags.Filter(),
		Run:   run,
	})
}

func run(c *app.Context) error {
	s, err := readSettings(c)
	switch {
	case err != nil:
		return err
	case c.Bool("init"):
		return writeStarter(c, s)
	case c.Bool("accept"):
		return accept(c, s)
	case c.Bool("explain"):
		return explain(c, s)
	case isPlainFilter(c):
		judge, err := rules.New(s.rules)
		if err != nil {
			return err
		}
		return c.Filter(func() error { return judge.Pipe(os.Stdin, os.Stdout, c.Limit()) })
	}
	return serve(c, s)
}

func server(c *app.Context) (rpc.End, error) {
	next, err := c.Child()
	return era.New(era.Options{Modern: c.Bool("modern")}).To(next.Open), err
}

func serve(c *app.Context, s settings) error {
	end, err := server(c)
	if err != nil {
		return err
	}
	log, err := audit.Open(s.audit)
	if err != nil {
		return err
	}
	defer log.Close()
	f, err := filter.New(filter.Config{
		Program:  filepath.Base(c.Next[0]),
		Registry: slices.ContainsFunc(c.Next, isRegistry),
		Rules:    s.rules,
		Pin:      s.pin,
		Check:    c.StringSlice("check"),
		Wait:     c.Time("timeout"),
		Limits:   limit.Options{Timeout: c.Time("timeout"), MaxOutput: c.Size("max-output")},
		Audit:    log,
		Fold:     c.Bool("fold"),
	})
	if err != nil {
		return err
	}
	trace, err := audit.Trace(s.trace)
	if err := cmp.Or(err, child.Protect(f.Files()...), child.Hide(s.trace)); err != nil {
		return err
	}
	return c.Serve(rpc.Chain(trace, f.Stage()).To(end))
}

func isRegistry(word string) bool {
	return strings.TrimSuffix(filepath.Base(word), ".exe") == "mcp-registry"
}

func readListing(c *app.Context) (rules.Listing, error) {
	end, err := server(c)
	if err != nil {
		return nil, err
	}
	return rules.ReadListing(c.Ctx, fold.Unfold().To(end), app.Info(name))
}

func explain(c *app.Context, s settings) error {
	judge, err := rules.New(s.rules)
	if err != nil {
		return err
	}
	pins, err := pin.Read(s.pin)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	listing, err := readListing(c)
	if err != nil {
		return err
	}
	return judge.Explain(listing, pins.Why, os.Stdout)
}

func accept(c *app.Context, s settings) error {
	end, err := server(c)
	if err != nil {
		return err
	}
	changed, err := pin.Accept(c.Ctx, s.pin, end, app.Info(name), os.Stdout)
	switch {
	case err != nil:
		return err
	case changed:
		app.Logf("recorded that in %s", s.pin)
	default:
		app.Logf("nothing has changed since %s was written", s.pin)
	}
	return nil
}

func writeStarter(c *app.Context, s settings) error {
	file, err := rules.ExpandPath(s.rules.File, s.rules.User)
	if err != nil {
		return err
	}
	if file == "" && len(c.Operands) == 1 && c.Next != nil {
		file, c.Operands = c.Operands[0], nil
	}
	listing, err := readListing(c)
	if err != nil {
		return err
	}
	if file == "" {
		_, err := fmt.Print(listing.Starter())
		return err
	}
	if err := rules.Create(file, listing.Starter()); err != nil {
		return err
	}
	app.Logf("wrote %s", file)
	return nil
}
