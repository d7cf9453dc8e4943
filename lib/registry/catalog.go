package registry

import (
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
)

// A catalog is what a member offers. It never changes: another takes its place.
type catalog struct {
	facts
	lists map[string][]item // by method

	once   sync.Once
	byName map[string]map[string]*item // by method
	bytes  int                         // see [catalog.toolBytes]
}

// facts are all of a catalog but its lists.
type facts struct {
	Complete bool `json:"complete"` // the member has been asked for every list
	Late     bool `json:"late"`     // it has not, and was waited for in vain

	Capabilities string   `json:"capabilities"` // JSON text
	ServerInfo   string   `json:"serverInfo"`   // JSON text
	Instructions string   `json:"instructions"`
	Era          knownEra `json:"era"`
}

// A knownEra is whether a member speaks the new era.
type knownEra string

const (
	eraUnknown knownEra = ""
	eraOld     knownEra = "old"
	eraNew     knownEra = "new"
)

// An item is one entry of a list.
type item struct {
	name       string // as the client knows it; a resource's own URI
	original   string // the JSON text of the member's name for it
	definition string // JSON text
}

func (c *catalog) items(list mcp.List) []item { return c.lists[list.Method] }

func (c *catalog) find(list mcp.List, name string) *item {
	c.once.Do(func() {
		c.byName = map[string]map[string]*item{}
		for method, items := range c.lists {
			c.byName[method] = make(map[string]*item, len(items))
			for i := range items {
				c.byName[method][items[i].name] = &items[i]
			}
		}
	})
	return c.byName[list.Method][name]
}

// toolBytes returns the size of the tools' definitions. The registry's lock must be held.
func (c *catalog) toolBytes() int {
	if c.bytes == 0 {
		for _, it := range c.items(mcp.Tools) {
			c.bytes += len(it.definition)
		}
	}
	return c.bytes
}

func (c *catalog) offers(capability ...string) bool {
	value := raw.Get(c.Capabilities, capability...)
	return value != "" && value != "false" && value != "null"
}

func (c *catalog) equal(other *catalog) bool {
	return c.facts == other.facts && !slices.ContainsFunc(mcp.Lists, func(list mcp.List) bool {
		return !slices.Equal(c.items(list), other.items(list))
	})
}

// itemsOf reads a member's list. An entry that has no name, or repeats one, is left out.
func itemsOf(prefix string, list mcp.List, definitions []string) []item {
	var (
		items []item
		names []string
		seen  = map[string]bool{}
	)
	for _, definition := range definitions {
		original := raw.Get(definition, list.Key)
		if name := raw.String(original); name != "" && !seen[name] {
			items, names, seen[name] = append(items, item{name, original, definition}), append(names, name), true
		}
	}
	if list.Key != "name" {
		return items
	}
	for i, name := range publicNames(prefix, names) {
		definition := raw.Set(items[i].definition, `"`+name+`"`, "name")
		// A catalog serves both eras, and a client of the old one refuses a whole list for such a schema.
		if strings.Contains(definition, "outputSchema") && raw.String(definition, "outputSchema", "type") != "object" {
			definition = raw.Delete(definition, "outputSchema")
		}
		items[i] = item{name, strings.Clone(items[i].original), definition} // so that the page can be freed
	}
	return items
}
