package registry

import (
	"slices"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// listState is what the client knows of our lists, so that it can be told when they change.
type listState struct {
	wantsLists bool                // it has listed or searched
	given      map[string][]string // by method, each list that it has asked for, as it knows it
	givenFlat  *fold.Catalog       // the same for the flat list, which rules ask for
	answering  map[string]int      // by method, its requests for a list that are not yet answered
	announcing bool                // an announcement is due
}

// give returns a list, and notes that the client has it. The lock must be held.
func (r *Registry) give(list mcp.List, flat bool) []string {
	r.answering[list.Method]--
	r.given[list.Method] = r.listed(list)
	if flat {
		r.givenFlat = r.allTools()
		for _, m := range r.members {
			m.judged = m.catalog
		}
	}
	return r.given[list.Method]
}

// changed tells the client of each list of its own that is now out of date. The lock must be held.
func (r *Registry) changed() {
	r.tools = nil
	for _, list := range mcp.Lists {
		given, has := r.given[list.Method]
		// An answer that is on its way has the change. Announcing it as well would
		// never end with a server whose list is different each time.
		if !has || r.answering[list.Method] > 0 {
			continue
		}
		r.given[list.Method] = r.listed(list)
		differs := !slices.Equal(given, r.given[list.Method])
		if list == mcp.Tools && r.givenFlat != nil && !r.givenFlat.Equal(r.allTools()) {
			r.givenFlat, differs = r.allTools(), true
		}
		if differs {
			r.announce(rpc.NewNotification(list.Changed, ""))
		}
	}
}

// changedSoon is changed for a cold start, when all members arrive in a row. Each
// announcement looks at every member, so the pause between two grows with their number.
func (r *Registry) changedSoon() {
	r.tools = nil
	if r.announcing || len(r.given) == 0 {
		return
	}
	r.announcing = true
	time.AfterFunc(20*time.Millisecond+time.Duration(len(r.members))*time.Millisecond/2, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.announcing = false
		if r.ctx.Err() == nil {
			r.changed()
		}
	})
}

// announce sends a notification to an old client, and on each listen that wants it. The lock must be held.
func (r *Registry) announce(m *rpc.Message) {
	if r.hello != "" {
		r.mu.Post(r.client, m)
	}
	for _, listen := range r.listens {
		if listen.Wants(m) {
			r.mu.Post(r.client, listen.Tag(m))
		}
	}
}
