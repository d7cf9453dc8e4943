package registry

import (
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// listen serves a subscriptions/listen. Changes of lists are our own news; for
// resources, each owner gets a listen of ours.
func (r *Registry) listen(m *rpc.Message) {
	granted := mcp.Grant(m, capabilities)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(m)
	if len(granted.URIs) == 0 {
		r.acknowledge(m, granted)
		return
	}
	r.waiting = append(r.waiting, m)
	go func() {
		r.settleOwners(m)
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.waiting, m); i >= 0 {
			r.waiting = slices.Delete(r.waiting, i, i+1)
			r.acknowledge(m, granted)
		}
	}()
}

// acknowledge opens a listen, for those of its resources that have an owner. The lock must be held.
func (r *Registry) acknowledge(m *rpc.Message, granted mcp.Subscription) {
	shares := map[*run][]string{}
	granted.URIs = slices.DeleteFunc(granted.URIs, func(uri string) bool {
		owner, own := r.owner(uri)
		if owner == nil || !owner.catalog.offers("resources", "subscribe") {
			return true
		}
		run, err := r.use(owner, m)
		if err == nil {
			shares[run] = append(shares[run], own)
		}
		return err != nil
	})
	for run, uris := range shares {
		run.listenFor(share{m.ID, raw.Set(mcp.ParamsLike(m), mcp.Subscription{URIs: uris}.Filter(), "notifications")})
	}
	for _, list := range mcp.Lists { // it may have its lists from an earlier process
		if _, has := r.given[list.Method]; !has && slices.Contains(granted.Methods, list.Changed) {
			r.given[list.Method] = r.listed(list)
		}
	}
	r.mu.Post(r.client, granted.Acknowledge())
	r.mu.After(func() { // only now, so that nothing comes before the acknowledgement
		r.mu.Lock()
		defer r.mu.Unlock()
		r.listens = append(r.listens, granted)
	})
}

// A share is one member's part in a listen of the client.
type share struct {
	listen rpc.ID
	params string // of our own request to the member
}

// listenFor opens a listen of ours. The lock must be held.
func (n *run) listenFor(s share) {
	id := n.NewID()
	n.listens[id] = s
	n.outbox.later(func() { n.tell(id, mcp.Listen, s.params) })
}

// handOver moves the run's subscriptions to the member, if any, that an edit
// has put in the place of its own. The lock must be held.
func (n *run) handOver(to *member) {
	if to == nil || len(n.aliases)+len(n.listens) == 0 {
		return
	}
	next, err := n.registry.use(to, nil)
	if err != nil {
		return // the member keeps its fault
	}
	for own, alias := range n.aliases {
		next.aliases[own] = alias
		next.outbox.later(func() { next.tell(next.NewID(), mcp.Subscribe, raw.Object("uri", raw.Quote(own))) })
	}
	for _, s := range n.listens {
		next.listenFor(s)
	}
}

// endListen ends the listen with this id, if there is one. The lock must be held.
func (r *Registry) endListen(id rpc.ID) {
	r.waiting = slices.DeleteFunc(r.waiting, func(m *rpc.Message) bool { return m.ID.Key() == id.Key() })
	r.listens = slices.DeleteFunc(r.listens, func(s mcp.Subscription) bool { return s.ID.Key() == id.Key() })
	for run := range r.runs {
		for ours, s := range run.listens {
			if s.listen.Key() == id.Key() {
				delete(run.listens, ours)
				run.outbox.later(func() { run.Cancel(ours, "the client has stopped listening") })
				run.rest()
			}
		}
	}
}
