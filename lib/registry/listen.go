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
	go func() { // the owners may not have been surveyed yet
		r.settle(r.ctx, m, mcp.Resources)
		r.settle(r.ctx, m, mcp.Templates)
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
		id, params := run.NewID(), raw.Set(mcp.ParamsLike(m), mcp.Subscription{URIs: uris}.Filter(), "notifications")
		run.listens[id] = m.ID
		run.outbox.later(func() { run.tell(id, mcp.Listen, params) })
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

// endListen ends the listen with this id, if there is one. The lock must be held.
func (r *Registry) endListen(id rpc.ID) {
	r.waiting = slices.DeleteFunc(r.waiting, func(m *rpc.Message) bool { return m.ID.Key() == id.Key() })
	r.listens = slices.DeleteFunc(r.listens, func(s mcp.Subscription) bool { return s.ID.Key() == id.Key() })
	for run := range r.runs {
		for ours, theirs := range run.listens {
			if theirs.Key() == id.Key() {
				delete(run.listens, ours)
				run.outbox.later(func() { run.Cancel(ours, "the client has stopped listening") })
				run.rest()
			}
		}
	}
}
