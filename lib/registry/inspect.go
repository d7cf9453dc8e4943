package registry

// These methods are for a client in this process, between its handshake and its end.

import (
	"context"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/launch"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/stage/rules"
)

// An Entry is a tool or a prompt.
type Entry struct {
	Server     string
	Own        string // its server's name for it
	Name       string // as the registry lists it
	Definition string // JSON text
}

// OwnDefinition returns the definition without the registry's name for it.
func (e Entry) OwnDefinition() string {
	definition := raw.Delete(raw.Set(e.Definition, raw.Quote(e.Own), "name"), "_meta", rules.FullNameKey)
	if definition != e.Definition && raw.Get(definition, "_meta") == "{}" {
		return raw.Delete(definition, "_meta")
	}
	return definition
}

func (c *catalog) entries(server string, list mcp.List) []Entry {
	var entries []Entry
	for _, it := range c.items(list) {
		entries = append(entries, Entry{server, raw.String(it.original), it.name, it.definition})
	}
	return entries
}

// Cached returns the tools or prompts of all servers, as far as the cache has them. It starts nothing.
func (r *Registry) Cached(list mcp.List) (servers []string, entries []Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loadCatalogs()
	for _, m := range r.members {
		servers = append(servers, m.name)
		entries = append(entries, m.catalog.entries(m.name, list)...)
	}
	return servers, entries
}

// List starts a server, and returns the tools or prompts that it has now.
func (r *Registry) List(ctx context.Context, server string, list mcp.List) ([]Entry, error) {
	return r.ListUntil(ctx, server, list, func(Entry) bool { return false })
}

// ListUntil is [Registry.List], but may return only a part of the list if that has a wanted entry.
func (r *Registry) ListUntil(
	ctx context.Context, server string, list mcp.List, wanted func(Entry) bool,
) ([]Entry, error) {
	r.mu.Lock()
	m, err := r.member(server)
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	run, current, err := r.startReading(nil, m, list)
	if err != nil {
		return nil, err
	}
	hasWanted := func(c *catalog) bool { return slices.ContainsFunc(c.entries(m.name, list), wanted) }
	if early := current.awaitEntry(ctx, hasWanted); early != nil {
		return early.entries(m.name, list), nil
	}
	if err := run.awaitReading(ctx, current); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return m.catalog.entries(m.name, list), nil
}

// Withheld returns why the pins of a running server withhold one of its tools, or nil.
func (r *Registry) Withheld(server, tool string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m, err := r.member(server); err == nil && m.run != nil {
		return m.run.filter.Withheld()[tool]
	}
	return nil
}

// Split takes apart SERVER.NAME, or a name as it is listed. A server's name may have dots too.
func (r *Registry) Split(name string) (server, rest string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	server, rest, dotted := strings.Cut(name, ".")
	if !dotted {
		server, rest, _ = strings.Cut(name, separator)
	}
	for _, s := range r.list.Servers {
		if after, ok := strings.CutPrefix(name, s.Name+"."); ok && len(s.Name) > len(server) {
			server, rest = s.Name, after
		}
	}
	return server, rest
}

// A Checkup is what starting one server showed.
type Checkup struct {
	Server
	Source   string   `json:"source"`             // the file that has its entry
	Millis   int64    `json:"start_ms"`           // from its start to its tools
	Tokens   int      `json:"tokens"`             // that its tools' definitions cost, at four bytes each
	Withheld []string `json:"withheld,omitempty"` // the names of our variables that it does not get
	Refused  []string `json:"refused,omitempty"`  // what its sandbox said as it started
	Repairs  string   `json:"repairs,omitempty"`
}

// A Diagnosis is what starting the servers showed.
type Diagnosis struct {
	Healthy bool      `json:"ok"` // no server failed, and every file could be read
	Servers []Checkup `json:"servers"`
	Notes   []string  `json:"notes,omitempty"`
}

// Diagnose starts the named servers, or all if there are no names, and reads their lists.
func (r *Registry) Diagnose(ctx context.Context, names []string) (Diagnosis, error) {
	r.mu.Lock()
	members, skipped, err := r.named(names)
	runs := make([]*run, len(members))
	for i, m := range members {
		if r.start(m, forDoctor) == nil { // else the member keeps its fault
			runs[i] = m.run
		}
	}
	r.mu.Unlock()
	if err != nil {
		return Diagnosis{}, err
	}
	for _, run := range runs {
		if run == nil {
			continue
		}
		select {
		case <-run.gone:
		case <-ctx.Done():
			return Diagnosis{}, context.Cause(ctx)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	d := Diagnosis{Servers: []Checkup{}, Notes: slices.Concat(r.fileNotes(), r.list.Notes)}
	for i, m := range members {
		d.Servers = append(d.Servers, m.checkup(runs[i]))
	}
	for _, s := range skipped {
		d.Servers = append(d.Servers, Checkup{Server: describeSkipped(s), Source: s.Source})
	}
	failed := slices.ContainsFunc(d.Servers, func(c Checkup) bool { return c.Health == Failed })
	d.Healthy = !failed && (len(r.list.Broken) == 0 || len(names) > 0)
	return d, nil
}

// named returns the entries with these names, or all if there are no names. The lock must be held.
func (r *Registry) named(names []string) (members []*member, skipped []serverlist.Server, err error) {
	if len(names) == 0 {
		return r.members, r.skipped, nil
	}
	for _, name := range names {
		if i := slices.IndexFunc(r.skipped, func(s serverlist.Server) bool { return s.Name == name }); i >= 0 {
			skipped = append(skipped, r.skipped[i])
			continue
		}
		m, err := r.member(name)
		if err != nil {
			return nil, nil, err
		}
		if !slices.Contains(members, m) {
			members = append(members, m)
		}
	}
	return members, skipped, nil
}

func (m *member) checkup(run *run) Checkup {
	c := Checkup{
		Server: m.describe(func(string) bool { return m.fault == nil }),
		Source: m.entry.Source, Withheld: launch.Withheld(m.entry),
	}
	if run != nil {
		c.Refused = run.stderr.refused()
	}
	if run != nil && m.fault == nil {
		c.Millis, c.Tokens, c.Repairs = run.took.Milliseconds(), (m.catalog.ListedBytes+3)/4, m.catalog.Repairs
	}
	return c
}
