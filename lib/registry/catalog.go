package registry

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/rules"
)

// A catalog is what a member offers. It never changes: another takes its place.
type catalog struct {
	facts
	lists map[string][]item // by method

	once   sync.Once
	byName map[string]map[string]*item // by method
}

// facts are all of a catalog but its lists.
type facts struct {
	Complete bool `json:"complete"` // the member has been asked for every list
	Late     bool `json:"late"`     // it has not, and was waited for in vain

	Capabilities string   `json:"capabilities"` // JSON text
	ServerInfo   string   `json:"serverInfo"`   // JSON text
	Instructions string   `json:"instructions"`
	Era          knownEra `json:"era"`

	toolFacts
}

// toolFacts sum up a member's tools, so that thousands of them need not be read at each start.
type toolFacts struct {
	// Listed counts the tools that the model gets if the member is not folded, and
	// ListedBytes is their size. The others are subcommands, or are only for views.
	Listed      int `json:"listed"`
	ListedBytes int `json:"listedBytes"`

	Views   string `json:"views,omitempty"`   // JSON text: the URIs of its views; "" if it has no part in MCP Apps
	Repairs string `json:"repairs,omitempty"` // a sentence on the tools that [repair] changed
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

func (c *catalog) offers(capability ...string) bool {
	value := raw.Get(c.Capabilities, capability...)
	return value != "" && value != "false" && value != "null"
}

func (c *catalog) equal(other *catalog) bool {
	return c.facts == other.facts && !slices.ContainsFunc(mcp.Lists, func(list mcp.List) bool {
		return !slices.Equal(c.items(list), other.items(list))
	})
}

// views returns the URIs of the views that its tools name.
func (c *catalog) views() []string {
	var uris []string
	for uri := range raw.Items(c.Views) {
		uris = append(uris, raw.String(uri))
	}
	return uris
}

// A listing is one list of a member, as the client is to get it.
type listing struct {
	items []item
	toolFacts
}

// listingOf reads a member's list. An entry that has no name, or repeats one, is left out.
func listingOf(server, prefix string, list mcp.List, definitions []string) listing {
	var (
		l                      listing
		names, repaired, views []string
		seen                   = map[string]bool{}
		hasApps                bool
	)
	for _, definition := range definitions {
		original := raw.Get(definition, list.Key)
		name := raw.String(original)
		if name == "" || seen[name] {
			continue
		}
		seen[name] = true
		valid := repair(list, name, definition)
		if valid != definition {
			repaired = append(repaired, name)
		}
		tool := fold.Tool{Definition: valid}
		hasApps = hasApps || !tool.ForModel()
		if view := tool.View(); view != "" && !slices.Contains(views, view) {
			views = append(views, view)
		}
		l.items = append(l.items, item{name, original, valid})
		names = append(names, name)
	}
	if repaired != nil {
		l.Repairs = fmt.Sprintf("the definitions of these tools were repaired, as a client could refuse "+
			"the whole list for them: %.500q", strings.Join(repaired, ", "))
	}
	if views != nil || hasApps {
		l.Views = raw.Marshal(append([]string{}, views...))
	}
	if list.Key == "name" {
		for i, name := range publicNames(prefix, names) {
			l.items[i] = l.items[i].renamed(server, name)
			if l.items[i].isListed() {
				l.Listed++
				l.ListedBytes += len(l.items[i].definition)
			}
		}
	}
	return l
}

// isListed reports whether the model gets a tool when its member is not folded.
func (it item) isListed() bool {
	return fold.Tool{Definition: it.definition, Shown: true}.Listed(false)
}

// renamed returns a tool or prompt under its public name. If that had to be
// changed, the full name goes with it for rules to match. It holds nothing of the
// page that it came in.
func (it item) renamed(server, name string) item {
	definition := raw.Set(it.definition, `"`+name+`"`, "name")
	own := it.name
	if strings.Contains(definition, "mcpipe") { // the member is a registry too
		own = cmp.Or(raw.String(definition, "_meta", rules.FullNameKey), own)
	}
	if full := server + separator + own; full != name {
		definition = raw.Set(definition, raw.Quote(full), "_meta", rules.FullNameKey)
	}
	return item{name, strings.Clone(it.original), definition}
}
