package fold

import (
	"encoding/json"
	"iter"
	"slices"
	"sync"

	"mcpipe/lib/internal/rank"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Key is the fold's key in _meta. It is true in a folding tool, and in a request
// for the flat list. In the flat list it holds the layout. In a call of a fixed
// tool it holds the names of the real tools that the caller may see.
const Key = "mcpipe/fold"

// A Tool is a real tool.
type Tool struct {
	Name       string
	Definition string // JSON text
	Context    string // what its server is for, to help a search
	Shown      bool   // it is listed beside the folding tools
}

// A Catalog is all the tools at one moment. It must not change once it is in use.
type Catalog struct {
	Tools []Tool
	// Fixed defines the tools about servers, which no rule judges either. Each
	// carries [Key], and shows only the real tools that [Visible] admits.
	Fixed []string
	// Unknown names the servers whose tools are lacking, as they have failed or not yet answered.
	Unknown []string
	// OwnNames has, by listed name, its server's own name for each tool that a view might call.
	OwnNames map[string]string
	// Indexes, if not nil, reads from a cache the [Index] of each run of Tools, in order.
	Indexes func() []rank.Index

	once   sync.Once
	byName map[string]*Tool

	overviewOnce sync.Once
	overviewText string
}

// Equal reports whether two catalogs with the same fixed tools have the same flat list.
func (c *Catalog) Equal(other *Catalog) bool {
	return slices.Equal(c.Tools, other.Tools) && slices.Equal(c.Unknown, other.Unknown)
}

// find returns the tool of this name, or nil. A nil Catalog has none.
func (c *Catalog) find(name string) *Tool {
	if c == nil {
		return nil
	}
	c.once.Do(func() {
		c.byName = make(map[string]*Tool, len(c.Tools))
		for i := range slices.Backward(c.Tools) {
			c.byName[c.Tools[i].Name] = &c.Tools[i]
		}
	})
	return c.byName[name]
}

// forModel yields the tools that the model may know of.
func (c *Catalog) forModel() iter.Seq[*Tool] {
	return func(yield func(*Tool) bool) {
		for i := range c.Tools {
			if c.Tools[i].ForModel() && !yield(&c.Tools[i]) {
				return
			}
		}
	}
}

// findForModel is find for a name that the model gave.
func (c *Catalog) findForModel(name string) *Tool {
	if tool := c.find(name); tool != nil && tool.ForModel() {
		return tool
	}
	return nil
}

// A layout is what a flat list says of how to fold it again.
type layout struct {
	Shown    []string            `json:"shown,omitempty"`
	Fixed    []json.RawMessage   `json:"fixed,omitempty"`
	Unknown  []string            `json:"unknown,omitempty"`
	Contexts map[string][]string `json:"contexts,omitempty"` // the names of the tools that have each
	OwnNames map[string]string   `json:"ownNames,omitempty"`
}

// WantsFlat reports whether a tools/list asks for the flat list, as rules do.
func WantsFlat(request *rpc.Message) bool { return raw.Get(request.Member("_meta"), Key) == "true" }

// UnknownServers returns the [Catalog.Unknown] of a flat list, from the JSON text of its _meta.
func UnknownServers(meta string) []string {
	var servers []string
	for server := range raw.Items(raw.Get(meta, Key, "unknown")) {
		servers = append(servers, raw.String(server))
	}
	return servers
}

// folded returns the response to a tools/list of a client, which may be a host of views.
func (c *Catalog) folded(request *rpc.Message, host bool) *rpc.Message {
	listed := slices.Concat(definitions(), c.Fixed)
	for _, tool := range c.Tools {
		if tool.Listed(host) {
			listed = append(listed, tool.Definition)
		}
	}
	return mcp.AnswerList(request, mcp.Tools, listed, "")
}

func (c *Catalog) flat(request *rpc.Message) *rpc.Message {
	l := layout{Unknown: c.Unknown, Contexts: map[string][]string{}, OwnNames: map[string]string{}}
	for _, fixed := range c.Fixed {
		l.Fixed = append(l.Fixed, json.RawMessage(fixed))
	}
	all := make([]string, len(c.Tools))
	for i, tool := range c.Tools {
		all[i] = tool.Definition
		if tool.Shown {
			l.Shown = append(l.Shown, tool.Name)
		}
		if own := c.OwnNames[tool.Name]; own != "" {
			l.OwnNames[tool.Name] = own
		}
		if tool.Context != "" {
			l.Contexts[tool.Context] = append(l.Contexts[tool.Context], tool.Name)
		}
	}
	return mcp.AnswerList(request, mcp.Tools, all, raw.Object(Key, raw.Marshal(l)))
}

// arrange makes a Catalog of those definitions of a flat list that rules have left.
func (l *layout) arrange(definitions []string) *Catalog {
	c := &Catalog{Tools: make([]Tool, len(definitions)), Unknown: l.Unknown, OwnNames: l.OwnNames}
	for i, definition := range definitions {
		c.Tools[i] = Tool{Name: raw.String(definition, "name"), Definition: definition}
	}
	for _, fixed := range l.Fixed {
		c.Fixed = append(c.Fixed, string(fixed))
	}
	for _, name := range l.Shown {
		if tool := c.find(name); tool != nil {
			tool.Shown = true
		}
	}
	for context, names := range l.Contexts {
		for _, name := range names {
			if tool := c.find(name); tool != nil {
				tool.Context = context
			}
		}
	}
	return c
}

// Visible returns the test of whether the answer to a call of a fixed tool may
// tell of a real tool, which rules further out may deny.
func Visible(call *rpc.Message) func(name string) bool {
	list := raw.Get(call.Params, "_meta", Key)
	names := map[string]bool{}
	for name := range raw.Items(list) {
		names[raw.String(name)] = true
	}
	return func(name string) bool { return list == "" || names[name] }
}
