package registry

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

func fixedTools() []string {
	const name = `{"name":{"type":"string","description":"As list_servers gave it."}}`
	return []string{
		fold.Define(fold.ListServers, "List the servers: what each is for, its health and its number of tools.",
			mcp.Annotations{ReadOnly: true}, "{}"),
		fold.Define(fold.ActivateServer, "Add a server's tools to the tool list. call_tool works without this.",
			mcp.Annotations{}, name, "name"),
		fold.Define(fold.DeactivateServer, "Stop a server, losing its state, and take its tools off the list.",
			mcp.Annotations{Destructive: true}, name, "name"),
	}
}

// Servers is the answer of list_servers.
type Servers struct {
	Active    []Server `json:"active"`    // their tools are listed
	Available []Server `json:"available"` // theirs are folded
	Skipped   []Server `json:"skipped,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

// A Server describes one entry of the list.
type Server struct {
	Name        string   `json:"name"`
	Health      Health   `json:"health"`
	Reason      string   `json:"reason,omitempty"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	BestFor     []string `json:"best_for,omitempty"`
	ToolCount   int      `json:"tool_count"`
	Confined    bool     `json:"confined,omitempty"` // it runs in a sandbox
	Shared      bool     `json:"shared,omitempty"`
}

// Health is a server's condition.
type Health string

// The conditions.
const (
	Ready    Health = "ready" // it starts at its next call
	Starting Health = "starting"
	Running  Health = "running"
	Failed   Health = "failed"
	Disabled Health = "disabled" // on purpose, or because it is not needed
)

func (r *Registry) callFixed(m *rpc.Message, tool string) error {
	if err := checkEra(m); err != nil {
		return err
	}
	switch tool {
	case fold.ListServers:
		go func() {
			r.awaitList(r.ctx, m, mcp.Tools)
			r.answer(m, mcp.Structured(r.servers(fold.Visible(m))))
		}()
	case fold.ActivateServer, fold.DeactivateServer:
		r.choose(m, tool == fold.ActivateServer)
	default:
		return unknownName(mcp.Tools, tool)
	}
	return nil
}

func (r *Registry) answer(call *rpc.Message, result mcp.ToolResult) {
	r.client.Send(mcp.Answer(call, raw.Marshal(result)))
}

func (r *Registry) servers(visible func(tool string) bool) Servers {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := Servers{Active: []Server{}, Available: []Server{}, Notes: slices.Concat(r.fileNotes(), r.list.Notes)}
	shown := r.shown()
	for _, m := range r.members {
		switch s := m.describe(visible); {
		case s.Health == Disabled:
			all.Skipped = append(all.Skipped, s)
		case shown[m] && (m.catalog.Complete || m.listedNow):
			all.Active = append(all.Active, s)
		default:
			all.Available = append(all.Available, s)
		}
	}
	for _, s := range r.skipped {
		all.Skipped = append(all.Skipped, describeSkipped(s))
	}
	return all
}

func describeSkipped(s serverlist.Server) Server {
	return Server{Name: s.Name, Health: healthOf(s.Skip), Reason: s.Skip.Error()}
}

func healthOf(fault error) Health {
	for _, harmless := range []error{serverlist.ErrDisabled, serverlist.ErrSelf, serverlist.ErrClientHasIt} {
		if errors.Is(fault, harmless) {
			return Disabled
		}
	}
	return Failed
}

func (m *member) describe(visible func(tool string) bool) Server {
	tools := m.toolNames(visible)
	s := Server{
		Name: m.name, Health: Ready, Description: m.description(tools), ToolCount: len(tools),
		Tags: m.entry.Tags, BestFor: m.entry.BestFor, Confined: m.entry.Sandbox != nil, Shared: m.entry.Shared,
	}
	switch {
	case m.fault != nil:
		s.Health, s.Reason = healthOf(m.fault), m.fault.Error()
	case m.run != nil && !m.run.greeted:
		s.Health, s.Reason = Starting, "it has not answered yet"
	case m.run != nil && m.run.wanted:
		s.Health = Running
	}
	return s
}

// toolNames returns the tools that are listed when m is not folded.
func (m *member) toolNames(visible func(tool string) bool) []string {
	names := []string{}
	tools := m.catalog.items(mcp.Tools)
	for _, it := range tools {
		if visible(it.name) && (m.catalog.Listed == len(tools) || it.isListed()) {
			names = append(names, it.name)
		}
	}
	return names
}

// description says what a member is for: in the user's words, else in its own, else
// by its tools, else by its program. Arguments are left out, as they may be secret.
func (m *member) description(tools []string) string {
	const maxNamed = 8
	own := cmp.Or(raw.String(m.catalog.ServerInfo, "description"), withoutHeadings(m.catalog.Instructions))
	switch {
	case m.entry.Description != "":
		return m.entry.Description
	case own != "":
		return fold.Summary(own)
	case len(tools) > 0:
		names := slices.Clone(tools[:min(len(tools), maxNamed)])
		for i, name := range names {
			names[i] = strings.TrimPrefix(name, m.prefix+separator)
		}
		if len(tools) > maxNamed {
			names = append(names, "…")
		}
		return "Tools: " + strings.Join(names, ", ")
	case m.entry.Argv != nil:
		return m.name + ", run by " + filepath.Base(m.entry.Argv[0])
	}
	if u, err := url.Parse(m.entry.URL); err == nil {
		return m.name + ", at " + u.Host
	}
	return m.name
}

func withoutHeadings(markdown string) string {
	isHeading := func(line string) bool { return strings.HasPrefix(line, "#") }
	lines := slices.DeleteFunc(strings.Split(markdown, "\n"), isHeading)
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// member returns the member with this name or prefix. The lock must be held.
func (r *Registry) member(name string) (*member, error) {
	if i := slices.IndexFunc(r.members, func(m *member) bool { return m.name == name }); i >= 0 {
		return r.members[i], nil
	}
	if m := r.byPrefix[name]; m != nil {
		return m, nil
	}
	var names []string
	for _, m := range r.members {
		names = append(names, m.name)
	}
	if err := r.whySkipped(name); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("unknown server %.200q; the servers are: %.2000s",
		name, cmp.Or(strings.Join(names, ", "), "none"))
}
