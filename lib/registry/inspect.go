package registry

import (
	"context"
	"fmt"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
)

// These methods are for a client in this process, between its handshake and its end.

// Tools returns the tools of one server, which is started only if they are not cached.
func (r *Registry) Tools(ctx context.Context, server string) ([]fold.Tool, error) {
	_, c, err := r.catalogOf(ctx, server, func(c *catalog) bool { return c.Complete })
	if err != nil {
		return nil, err
	}
	var tools []fold.Tool
	for _, it := range c.items(mcp.Tools) {
		tools = append(tools, fold.Tool{Name: it.name, Definition: it.definition})
	}
	return tools, nil
}

// Find returns the tool that is named SERVER.TOOL, or as it is listed.
func (r *Registry) Find(ctx context.Context, name string) (fold.Tool, error) {
	server, tool := r.split(name)
	find := func(c *catalog) *item {
		for _, it := range c.items(mcp.Tools) {
			// A name is changed only to one that no other tool has.
			if _, listed, _ := strings.Cut(it.name, separator); listed == tool || raw.String(it.original) == tool {
				return &it
			}
		}
		return nil
	}
	m, c, err := r.catalogOf(ctx, server, func(c *catalog) bool { return find(c) != nil })
	if err != nil {
		return fold.Tool{}, err
	}
	if it := find(c); it != nil {
		return fold.Tool{Name: it.name, Definition: it.definition}, nil
	}
	return fold.Tool{}, fmt.Errorf("%s has no tool %q; 'mcp-registry list %[1]s' shows those that it has", m.name, tool)
}

// split takes the longest name of a server, since that may have dots too.
func (r *Registry) split(name string) (server, tool string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	server, tool, dotted := strings.Cut(name, ".")
	if !dotted {
		server, tool, _ = strings.Cut(name, separator)
	}
	for _, m := range r.members {
		if rest, ok := strings.CutPrefix(name, m.name+"."); ok && len(m.name) > len(server) {
			server, tool = m.name, rest
		}
	}
	return server, tool
}

// catalogOf returns a server's catalog: the one at hand if that is enough, else a fresh one.
func (r *Registry) catalogOf(ctx context.Context, server string, enough func(*catalog) bool) (*member, *catalog, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, err := r.member(server)
	if err != nil {
		return nil, nil, err
	}
	if !enough(m.catalog) {
		r.mu.Unlock()
		err = r.await(ctx, nil, m)
		r.mu.Lock()
	}
	return m, m.catalog, err
}

// A Checkup is what starting one server showed.
type Checkup struct {
	Server
	Source string `json:"source"`   // the file that has its entry
	Millis int64  `json:"start_ms"` // from its start to its tools
	Tokens int    `json:"tokens"`   // that its tools' definitions cost, at four bytes each
}

// A Diagnosis is what starting every server showed.
type Diagnosis struct {
	Healthy bool      `json:"ok"` // no server failed, and every file could be read
	Servers []Checkup `json:"servers"`
	Notes   []string  `json:"notes,omitempty"`
}

// Diagnose starts every server and reads its lists.
func (r *Registry) Diagnose(ctx context.Context) (Diagnosis, error) {
	runs := map[*member]*run{}
	r.mu.Lock()
	for _, m := range r.members {
		if r.start(m, false) == nil { // else the member keeps its fault
			runs[m] = m.run
		}
	}
	r.mu.Unlock()
	for _, run := range runs {
		select {
		case <-run.gone:
		case <-ctx.Done():
			return Diagnosis{}, context.Cause(ctx)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	d := Diagnosis{Healthy: len(r.list.Broken) == 0, Servers: []Checkup{}, Notes: r.fileNotes()}
	for _, m := range r.members {
		d.Servers = append(d.Servers, m.checkup(runs[m]))
	}
	for _, s := range r.skipped {
		d.Servers = append(d.Servers, Checkup{Server: describeSkipped(s), Source: s.Source})
	}
	for _, c := range d.Servers {
		d.Healthy = d.Healthy && c.Health != Failed
	}
	return d, nil
}

func (m *member) checkup(run *run) Checkup {
	c := Checkup{Server: m.describe(func(string) bool { return m.fault == nil }), Source: m.entry.Source}
	if run != nil && m.fault == nil {
		c.Millis, c.Tokens = run.took.Milliseconds(), (m.catalog.toolBytes()+3)/4
	}
	return c
}
