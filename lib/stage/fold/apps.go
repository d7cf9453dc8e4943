package fold

// This file is for MCP Apps (the extension io.modelcontextprotocol/ui, revision
// 2026-01-26). There a tool names a view: a page that the client, called the host,
// shows with the tool's result. A view may call the tools of its own server.

import (
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// AppsExtension is what a host declares if it can show views.
const AppsExtension = "io.modelcontextprotocol/ui"

// ViewPaths are the places in a tool's definition that hold the URI of its view.
// The second is the older spelling, which servers still send beside the first.
var ViewPaths = [][]string{{"_meta", "ui", "resourceUri"}, {"_meta", "ui/resourceUri"}}

// mentionsApps spares most tools a closer look.
func (t Tool) mentionsApps() bool { return strings.Contains(t.Definition, `"ui`) }

// View returns the URI of the tool's view, or "".
func (t Tool) View() string {
	if t.mentionsApps() {
		for _, path := range ViewPaths {
			if uri := raw.String(t.Definition, path...); uri != "" {
				return uri
			}
		}
	}
	return ""
}

// ForModel reports whether the model may know of the tool. If not, it is only for views.
func (t Tool) ForModel() bool { return t.visibleTo("model") }

func (t Tool) visibleTo(audience string) bool {
	if !t.mentionsApps() {
		return true
	}
	visibility := raw.Get(t.Definition, "_meta", "ui", "visibility")
	for item := range raw.Items(visibility) {
		if raw.String(item) == audience {
			return true
		}
	}
	return !strings.HasPrefix(visibility, "[")
}

// Listed reports whether a folded list has the tool. A host shows a view only for
// a tool that is listed, and it hides from the model the tools that are only for
// views. Any other client would not know to hide them.
func (t Tool) Listed(host bool) bool {
	if host && (t.View() != "" || !t.ForModel()) {
		return true
	}
	return t.Shown && t.ForModel() && !Unlisted(t.Definition)
}

// IsHost reports whether a client with these capabilities can show views.
func IsHost(capabilities string) bool {
	return raw.Get(capabilities, "extensions", AppsExtension) != ""
}

// rulesVariable tells the programs further down a chain that rules stand before them.
const rulesVariable = "MCPIPE_RULES"

// behindRules is read before this process can set the variable for its own children.
var behindRules = os.Getenv(rulesVariable) != ""

func announceRules() { _ = os.Setenv(rulesVariable, "1") }

// A viewRouter gives the listed name for a tool that a view calls. A view knows
// only its server's own names, and its calls do not say which server that is.
//
// Only the outermost fold has one. If an inner fold did this, a rule that denies
// the listed name could be passed by calling the own name.
type viewRouter struct {
	listed  map[string][]string // by own name
	servers map[string]string   // by the URI of a view, and by the name of its tool

	mu     sync.Mutex
	opened map[string]bool // the servers whose views the host may be showing
}

// newViewRouter returns nil if no tool of c has a view. It carries on from the last router, if any.
func newViewRouter(c *Catalog, last *viewRouter) *viewRouter {
	if len(c.OwnNames) == 0 || behindRules {
		return nil
	}
	v := &viewRouter{listed: map[string][]string{}, servers: map[string]string{}, opened: map[string]bool{}}
	for name, own := range c.OwnNames {
		tool := c.find(name)
		if tool == nil { // a rule has removed it
			continue
		}
		if tool.visibleTo("app") && c.find(own) == nil && !reserved(own) {
			v.listed[own] = append(v.listed[own], name)
		}
		if view := tool.View(); view != "" {
			v.servers[view], v.servers[name] = serverOf(name), serverOf(name)
		}
	}
	if last != nil {
		last.mu.Lock()
		defer last.mu.Unlock()
		v.opened = maps.Clone(last.opened)
	}
	return v
}

func serverOf(name string) string {
	server, _, _ := strings.Cut(name, Separator)
	return server
}

// route returns a message of the client with the listed name of the tool that it calls.
func (v *viewRouter) route(m *rpc.Message, tool string) (*rpc.Message, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	used := tool
	if m.Method == mcp.ReadResource {
		used = raw.String(m.Member("uri"))
	}
	if server := v.servers[used]; server != "" {
		v.opened[server] = true
	}
	all := v.listed[tool]
	names := all
	if len(all) > 1 {
		names = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !v.opened[serverOf(name)] })
	}
	switch {
	case len(all) == 0:
		return m, nil
	case len(names) != 1:
		return nil, rpc.Errorf(rpc.CodeInvalidParams,
			"%q could be %s, since a view does not say which server it is from; give one of them to the client directly",
			tool, strings.Join(slices.Sorted(slices.Values(all)), " or "))
	}
	return m.WithString("name", names[0]), nil
}
