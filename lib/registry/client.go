package registry

import (
	"os"
	"slices"
	"strings"

	"mcpipe/lib/internal/state"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// clientState is what the client has told us. Each member is told it when it starts.
type clientState struct {
	clientName string
	profile    string // see [profileOf]
	showsViews bool

	hello string // the params of its handshake, if it made one
	// baseParams has the _meta that each request of the new era needs. It is "" in the old era.
	baseParams string
	logLevel   string // the params of its logging/setLevel

	listens        []mcp.Subscription
	pendingListens []*rpc.Message // not yet acknowledged
}

// identify learns who the client is from its first request. That decides which
// servers it is offered, and which of their catalogs. A client of the new era may
// state other capabilities in each request, so its lists are looked at too.
func (r *Registry) identify(m *rpc.Message) {
	known := r.identified.Load()
	if known && (m.Method == mcp.CallTool || m.Method != mcp.Initialize && !isList(m)) {
		return
	}
	capabilities, info := m.Member("capabilities"), m.Member("clientInfo")
	if m.Method != mcp.Initialize {
		if known && mcp.Version(m) == "" {
			return
		}
		meta := m.Member("_meta")
		capabilities, info = raw.Get(meta, mcp.KeyCapabilities), raw.Get(meta, mcp.KeyClientInfo)
	}
	r.reloading.Lock()
	defer r.reloading.Unlock()
	// A caller of mcp-http is on another machine, and has none of this one's configs.
	local := !r.options.Shell && os.Getenv(state.CallerVariable) == ""
	if name := raw.String(info, "name"); local && (!known || name != r.clientName) {
		r.clientName = name
		if list := r.list.For(name); list != r.list {
			r.setList(list)
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteEra(m)
	r.showsViews = fold.IsHost(capabilities)
	r.setProfile(profileOf(capabilities))
	r.identified.Store(true)
}

func isList(m *rpc.Message) bool {
	_, ok := mcp.ListOf(m.Method)
	return ok
}

// noteEra learns the client's era from a request, which may be nil. The lock must be held.
func (c *clientState) noteEra(request *rpc.Message) {
	if c.hello == "" && request != nil {
		c.baseParams = mcp.ParamsLike(request)
	}
}

// setProfile gives the members the catalogs for another kind of client. The lock must be held.
func (r *Registry) setProfile(profile string) {
	differs := profile != r.profile
	r.profile = profile
	if !r.options.Shell { // most commands need only one
		r.loadCatalogs()
	}
	if !differs {
		return
	}
	for _, m := range r.members {
		switch {
		case m.run == nil:
		case m.run.wanted && m.run.baseParams != "" && r.baseParams != "":
			m.run.baseParams = r.baseParams
			m.run.refreshAll(coldWait)
		default:
			m.run.stop(errStopped) // it was greeted with other capabilities
		}
	}
}

// profileOf names a set of client capabilities, or returns "" for none. A server
// may list other tools for each set, so each has its own cached catalogs.
func profileOf(capabilities string) string {
	var names []string
	for name, settings := range raw.Members(capabilities) {
		if name != "experimental" && name != "extensions" {
			names = append(names, name)
		}
		for part := range raw.Members(settings) {
			if part != "listChanged" {
				names = append(names, name+"."+part)
			}
		}
	}
	if names == nil {
		return ""
	}
	slices.Sort(names)
	return "-" + digest(strings.Join(names, "\n"))[:8]
}
