// Package shell is the registry as commands, for people and for scripts.
//
// Each command is a client of a registry in the same process. Start with [Run].
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry"
	"mcpipe/lib/stage/fold"
)

// A Shell is a client of a registry, for one command.
type Shell struct {
	Output
	registry *registry.Registry
	session  *mcp.Session
	// only is the name of the one server, if that is in no list. Its tools go by their own names.
	only string
}

// Run gives command a Shell, and stops all servers before it returns.
func Run(ctx context.Context, options registry.Options, out Output, command func(*Shell) error) error {
	r, err := registry.New(options)
	if err != nil {
		return err
	}
	session, err := mcp.Dial(ctx, r.Open, options.Info, nil)
	if err != nil {
		return err
	}
	defer func() { session.End(context.Cause(ctx)) }()
	s := &Shell{Output: out, registry: r, session: session}
	if options.Server != nil {
		s.only = options.Server.Name
	}
	return command(s)
}

func (s *Shell) call(ctx context.Context, tool, arguments string) (result string, err error) {
	return s.session.Call(ctx, mcp.CallTool, raw.Object("name", raw.Quote(tool), "arguments", arguments))
}

// ask calls one of the registry's own tools.
func (s *Shell) ask(ctx context.Context, tool, arguments string, answer any) error {
	result, err := s.call(ctx, tool, arguments)
	if err != nil {
		return err
	}
	if failed(result) {
		return errors.New(strings.TrimSpace(textOf(result)))
	}
	return json.Unmarshal([]byte(raw.Get(result, "structuredContent")), answer)
}

func failed(result string) bool { return raw.Get(result, "isError") == "true" }

// list returns what a server lists now. Each definition has the name by which the user knows it.
func (s *Shell) list(ctx context.Context, server string, list mcp.List) ([]registry.Entry, error) {
	entries, err := s.registry.List(ctx, server, list)
	for i, e := range entries {
		entries[i] = s.asKnown(e)
	}
	return entries, err
}

// asKnown returns an entry whose definition has the name by which the user knows it.
func (s *Shell) asKnown(e registry.Entry) registry.Entry {
	if s.only != "" {
		e.Definition = e.OwnDefinition()
	}
	return e
}

// find returns the tool or prompt that the user has named.
func (s *Shell) find(ctx context.Context, list mcp.List, name string) (registry.Entry, error) {
	server, own := s.only, name
	if s.only == "" {
		server, own = s.registry.Split(name)
	}
	// A name is changed only to one that no other entry has.
	isNamed := func(e registry.Entry) bool {
		_, listed, _ := strings.Cut(e.Name, fold.Separator)
		return e.Own == own || listed == own
	}
	entries, err := s.registry.ListUntil(ctx, server, list, isNamed)
	if err != nil {
		return registry.Entry{}, err
	}
	if i := slices.IndexFunc(entries, isNamed); i >= 0 {
		return s.asKnown(entries[i]), nil
	}
	if withheld := s.registry.Withheld(server, own); withheld != nil && list == mcp.Tools {
		return registry.Entry{}, withheld
	}
	names := []string{}
	for _, e := range entries {
		names = append(names, e.Own)
	}
	return registry.Entry{}, fmt.Errorf("%s has no %s %q; it has: %.1000s", server,
		strings.TrimSuffix(list.Member, "s"), own, printable(cmp.Or(strings.Join(names, ", "), "none")))
}
