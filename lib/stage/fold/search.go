package fold

import (
	"iter"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/rank"
	"mcpipe/lib/internal/text"
	"mcpipe/lib/raw"
)

// A searcher keeps its index for as long as it is given the same tools.
type searcher struct {
	mu    sync.Mutex
	tools []Tool
	index rank.Index
}

// search returns up to limit of the tools that fit query, best first. A tool of
// that very name comes before all, and an empty query takes them in order.
func (s *searcher) search(c *Catalog, query string, limit int) Found {
	tools := c.Tools
	var best []int
	if query = strings.TrimSpace(query); query == "" || query == "*" {
		for i := range min(limit, len(tools)) {
			best = append(best, i)
		}
	} else {
		best = rank.Search(s.indexes(c), query, limit)
	}
	if exact := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == query }); exact >= 0 {
		best = slices.Insert(slices.DeleteFunc(best, func(i int) bool { return i == exact }), 0, exact)
	}
	found := Found{Tools: []Brief{}, Total: len(tools), NotSearched: c.Unknown}
	for _, i := range best[:min(limit, len(best))] {
		found.Tools = append(found.Tools, tools[i].Brief())
	}
	return found
}

func (s *searcher) indexes(c *Catalog) iter.Seq[rank.Index] {
	if c.Indexes != nil {
		return c.Indexes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	same := func(a, b Tool) bool { return a.Definition == b.Definition && a.Context == b.Context }
	if s.index == nil || !slices.EqualFunc(s.tools, c.Tools, same) {
		s.index = Index(c.Tools)
	}
	s.tools = c.Tools
	return slices.Values([]rank.Index{s.index})
}

// Index makes tools ready for searching.
func Index(tools []Tool) rank.Index {
	return rank.New(len(tools), func(i int) rank.Document { return tools[i].document() })
}

func (t Tool) document() rank.Document {
	d := rank.Document{Name: t.Name, Context: t.Context}
	for key, value := range raw.Members(t.Definition) {
		switch key {
		case "title":
			d.Context += " " + raw.String(value)
		case "description":
			d.Summary, d.Details = text.FirstSentence(raw.String(value))
		case "inputSchema":
			d.Parameters = parameterText(value)
		}
	}
	return d
}

func parameterText(schema string) string {
	var text strings.Builder
	for name, property := range raw.Members(raw.Get(schema, "properties")) {
		text.WriteString(" " + name)
		for key, value := range raw.Members(property) {
			switch key {
			case "description":
				text.WriteString(" " + raw.String(value))
			case "enum":
				text.WriteString(" " + value)
			}
		}
	}
	return text.String()
}
