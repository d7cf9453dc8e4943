package rules

import (
	"slices"
	"sync/atomic"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// An announcer tells one client that an edit of the rules has changed its lists.
// So it declares listChanged for the server, even if the server itself does not.
type announcer struct {
	offered atomic.Pointer[string]  // the capabilities, as we passed them on
	session atomic.Bool             // the client has shaken hands
	listens rpc.Calls[*atomic.Bool] // and whether each is acknowledged
	opening rpc.Calls[struct{}]     // handshakes and probes
}

var changeable = []mcp.List{mcp.Tools, mcp.Prompts, mcp.Resources}

func (a *announcer) capabilities() string {
	if offered := a.offered.Load(); offered != nil {
		return *offered
	}
	return `{"tools":{"listChanged":true}}`
}

// answered returns a response. If it is to a handshake or a probe, it declares listChanged.
func (a *announcer) answered(reply *rpc.Message) *rpc.Message {
	a.listens.Take(reply.ID)
	if _, opening := a.opening.Take(reply.ID); !opening {
		return reply
	}
	capabilities := raw.Get(reply.Result, "capabilities")
	if capabilities == "" {
		return reply
	}
	for _, list := range changeable {
		if raw.Get(capabilities, list.Capability) != "" {
			capabilities = raw.Set(capabilities, "true", list.Capability, "listChanged")
		}
	}
	a.offered.Store(&capabilities)
	return reply.WithResult(raw.Set(reply.Result, capabilities, "capabilities"))
}

func (a *announcer) fromClient(m *rpc.Message) {
	switch m.Method {
	case mcp.Initialized:
		a.session.Store(true)
	case mcp.Initialize, mcp.Discover:
		_ = a.opening.Add(m, struct{}{}) // a repeated id is the front's to refuse
	case mcp.Listen:
		_ = a.listens.Add(m, new(atomic.Bool))
	case rpc.MethodCancelled:
		a.opening.Take(m.Cancels())
		a.listens.Take(m.Cancels())
	}
}

// acknowledged returns a server's acknowledgement with what we grant too.
func (a *announcer) acknowledged(m *rpc.Message) *rpc.Message {
	listen, open := a.listens.Get(mcp.SubscriptionOf(m))
	if !open {
		return m
	}
	listen.Value.Store(true)
	params, granted := m.Params, mcp.Grant(listen.Request, a.capabilities())
	for _, list := range changeable {
		if slices.Contains(granted.Methods, list.Changed) {
			params = raw.Set(params, "true", "notifications", list.Filter)
		}
	}
	return m.WithParams(params)
}

func (a *announcer) notifications() []*rpc.Message {
	var all []*rpc.Message
	for _, list := range changeable {
		m := rpc.NewNotification(list.Changed, "")
		if a.session.Load() && raw.Get(a.capabilities(), list.Capability) != "" {
			all = append(all, m)
		}
		for _, listen := range a.listens.All() {
			s := mcp.Grant(listen.Request, a.capabilities())
			if listen.Value.Load() && s.Wants(m) {
				all = append(all, s.Tag(m))
			}
		}
	}
	return all
}
