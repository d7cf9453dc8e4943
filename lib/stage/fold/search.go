package fold

import (
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/memory"
	"mcpipe/lib/internal/rank"
	"mcpipe/lib/internal/text"
	"mcpipe/lib/raw"
)

const (
	// weakMatch is the strength below which a search also gives an overview.
	weakMatch = 0.4
	// keepIndexes is how long cached indexes stay in memory after a search.
	keepIndexes = 30 * time.Second
)

// A searcher keeps its corpus for as long as it is given the same tools.
type searcher struct {
	mu      sync.Mutex
	catalog *Catalog
	corpus  *rank.Corpus
	release *time.Timer
}

// search returns up to limit of the tools that fit query, best first. A tool of
// that very name comes before all, and an empty query takes them in order.
func (s *searcher) search(c *Catalog, query string, limit int) Found {
	query = strings.TrimSpace(query)
	found := Found{Tools: []Brief{}, Total: len(c.Tools), NotSearched: c.Unknown}
	if query == "" || query == "*" {
		for tool := range c.forModel() {
			if len(found.Tools) == limit {
				break
			}
			found.Tools = append(found.Tools, tool.Brief())
		}
		return found
	}
	best, strength := s.rank(c, query, limit)
	exact := named(c.Tools, query)
	best = slices.Concat(exact, slices.DeleteFunc(best, func(i int) bool { return slices.Contains(exact, i) }))
	for _, i := range best[:min(limit, len(best))] {
		found.Tools = append(found.Tools, c.Tools[i].Brief())
	}
	if strength < weakMatch && exact == nil && len(found.Tools) < len(c.Tools) {
		found.Overview = c.overview()
	}
	return found
}

// named returns the tool whose name is the query. If there is none, and the query
// is an identifier, it returns those that have it as their name within a server.
func named(tools []Tool, query string) []int {
	var found []int
	if strings.Contains(query, " ") {
		return nil
	}
	suffix, isIdentifier := Separator+query, strings.ContainsAny(query, "_-") || len(text.SplitCamel(query)) > 1
	for i, t := range tools {
		switch {
		case t.Name == query && t.ForModel():
			return []int{i}
		case isIdentifier && strings.HasSuffix(t.Name, suffix) && t.ForModel():
			found = append(found, i)
		}
	}
	return found
}

func (s *searcher) rank(c *Catalog, query string, limit int) (best []int, strength float32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	same := func(a, b Tool) bool { return a.Definition == b.Definition && a.Context == b.Context }
	switch {
	case s.corpus != nil && (s.catalog == c || slices.EqualFunc(s.catalog.Tools, c.Tools, same)):
	case c.Indexes != nil:
		s.corpus = rank.NewCorpus(c.Indexes())
	default:
		s.corpus = rank.NewCorpus([]rank.Index{Index(c.Tools)})
	}
	s.catalog = c
	if c.Indexes != nil {
		s.releaseLater()
	}
	return s.corpus.Search(query, limit)
}

// releaseLater frees the corpus once searches stop coming. The lock must be held.
func (s *searcher) releaseLater() {
	if s.release != nil {
		s.release.Reset(keepIndexes)
		return
	}
	s.release = time.AfterFunc(keepIndexes, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.catalog, s.corpus = nil, nil
		memory.Spent()
	})
}

// Index makes tools ready for searching.
func Index(tools []Tool) rank.Index {
	return rank.New(len(tools), func(i int) rank.Document { return tools[i].document() })
}

func (t Tool) document() rank.Document {
	if !t.ForModel() {
		return rank.Document{}
	}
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
