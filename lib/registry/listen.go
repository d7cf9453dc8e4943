package registry

import (
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// listen serves a subscriptions/listen. We tell of changes of lists ourselves.
// For resources and tasks, each owner gets a listen of ours.
func (r *Registry) listen(m *rpc.Message) {
	granted := mcp.Grant(m, capabilities)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteEra(m)
	if len(granted.URIs) == 0 {
		r.acknowledge(m, granted)
		return
	}
	r.pendingListens = append(r.pendingListens, m)
	go func() {
		r.awaitOwners(m)
		r.mu.Lock()
		defer r.mu.Unlock()
		if i := slices.Index(r.pendingListens, m); i >= 0 {
			r.pendingListens = slices.Delete(r.pendingListens, i, i+1)
			r.acknowledge(m, granted)
		}
	}()
}

// maxListenTasks is how many tasks a listen is granted. Its acknowledgement says which.
const maxListenTasks = 1000

// acknowledge opens a listen, for those of its resources and tasks that have an owner. The lock must be held.
func (r *Registry) acknowledge(m *rpc.Message, granted mcp.Subscription) {
	filters := map[*run]map[string][]string{} // of our listen to each owner
	subscribe := func(owner *member, key, value string) bool {
		run, err := r.use(owner, m)
		if err != nil {
			return false
		}
		if filters[run] == nil {
			filters[run] = map[string][]string{}
		}
		filters[run][key] = append(filters[run][key], value)
		return true
	}
	granted.URIs = slices.DeleteFunc(granted.URIs, func(uri string) bool {
		owner, own := r.owner(uri)
		return owner == nil || !owner.catalog.offers("resources", "subscribe") ||
			!subscribe(owner, "resourceSubscriptions", own)
	})
	var tasks []string
	wanted := slices.Collect(raw.Items(raw.Get(m.Member("notifications"), "taskIds")))
	for _, task := range wanted[:min(len(wanted), maxListenTasks)] {
		if owner, err := r.taskOwner(raw.String(task)); err == nil && subscribe(owner, "taskIds", raw.String(task)) {
			tasks = append(tasks, task)
		}
	}
	for _, list := range mcp.Lists { // the client may have its lists from an earlier process
		if _, has := r.given[list.Method]; !has && slices.Contains(granted.Methods, list.Changed) {
			r.given[list.Method] = r.listed(list)
		}
	}
	acknowledgement := granted.Acknowledge()
	if tasks != nil {
		params := raw.Set(acknowledgement.Params, raw.Array(tasks...), "notifications", "taskIds")
		acknowledgement = acknowledgement.WithParams(params)
	}
	r.mu.Post(r.client, acknowledgement)
	r.mu.After(func() { // only now, so that nothing comes before the acknowledgement
		r.mu.Lock()
		defer r.mu.Unlock()
		r.listens = append(r.listens, granted)
		for run, filter := range filters {
			run.listenFor(subListen{m.ID, raw.Set(mcp.ParamsLike(m), raw.Marshal(filter), "notifications")})
		}
	})
}

// A subListen is a listen of ours to one member, on behalf of a listen of the client.
type subListen struct {
	listen rpc.ID // the client's
	params string // of our own request
}

// passOnListen gives a member's notification to the listen of the client that it was asked for.
func (n *run) passOnListen(m *rpc.Message) {
	r := n.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, open := n.listens[mcp.SubscriptionOf(m)]; open {
		r.mu.Post(r.client, mcp.Subscription{ID: s.listen}.Tag(m))
	}
}

// listenFor opens a listen of ours. The lock must be held.
func (n *run) listenFor(s subListen) {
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
	r.pendingListens = slices.DeleteFunc(r.pendingListens, func(m *rpc.Message) bool { return m.ID.Key() == id.Key() })
	r.listens = slices.DeleteFunc(r.listens, func(s mcp.Subscription) bool { return s.ID.Key() == id.Key() })
	for run := range r.allRuns {
		for ours, s := range run.listens {
			if s.listen.Key() == id.Key() {
				delete(run.listens, ours)
				run.outbox.later(func() { run.Cancel(ours, "the client has stopped listening") })
				run.stopIfIdle()
			}
		}
	}
}
