package registry

// This file reads a running member's lists into its catalog.

import (
	"context"
	"fmt"
	"maps"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
)

// How long the client's lists wait for a member.
const (
	coldWait  = 1500 * time.Millisecond // for one that has no catalog; the hastiest client allows 3 s
	shellWait = 10 * time.Second        // the same, for a command of the shell
	briefWait = 250 * time.Millisecond  // for one that is busy, or that failed before
)

const (
	// followWait is how long anything that should follow a member's lists waits for them.
	followWait = time.Second
	// rereadPause slows a member that reports a change whenever it is listed.
	rereadPause = 50 * time.Millisecond
)

// A reading is the fetching of one list. It is guarded by the registry's lock.
type reading struct {
	done  chan struct{} // closed when the catalog has the list, or that has failed
	until time.Time     // the client's lists wait no longer for it
	stale bool          // the list may have changed since it was asked for
	early earlyList
}

func waitFor(ctx context.Context, event <-chan struct{}, limit time.Duration) {
	select {
	case <-event:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

// refresh reads a list again. The client's lists wait for that as long as wait. The lock must be held.
func (n *run) refresh(list mcp.List, wait time.Duration) {
	if current := n.readings[list.Method]; current != nil {
		current.stale = true
	} else if !n.ending {
		n.beginReading(list, wait, 0)
	}
}

func (n *run) refreshAll(wait time.Duration) {
	for _, list := range mcp.Lists {
		n.refresh(list, wait)
	}
}

// listChanged takes a member's notification that a list has changed.
func (n *run) listChanged(method string) {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	for _, list := range mcp.Lists {
		if method == list.Changed {
			n.refresh(list, briefWait)
		}
	}
}

// beginReading starts a reading. Streak counts those that came straight before it. The lock must be held.
func (n *run) beginReading(list mcp.List, wait time.Duration, streak int) {
	current := &reading{done: make(chan struct{}), until: time.Now().Add(wait), early: earlyList{done: make(chan struct{})}}
	n.readings[list.Method] = current
	n.registry.running.Go(func() {
		<-n.opened
		if streak > 0 {
			waitFor(n.ctx, nil, time.Duration(min(streak, 20))*rereadPause)
		}
		// Whoever waits is kept for a second try, but no third: some lists never stop changing.
		if n.read(list, current) {
			n.read(list, current)
		}
		n.endReading(list, current, streak)
	})
}

// read fetches a list into the catalog, and reports whether it has changed meanwhile.
func (n *run) read(list mcp.List, current *reading) (stale bool) {
	r, m := n.registry, n.member
	r.mu.Lock()
	current.stale = false
	offered, params := m.catalog.offers(list.Capability), n.baseParams
	r.mu.Unlock()

	var fetched listing
	err := context.Cause(n.ctx)
	if err == nil && (offered || list == mcp.Tools) { // some servers forget to declare their tools
		fetched, err = n.fetch(list, params)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if list == mcp.Tools {
		n.toolsErr = err
	}
	switch {
	case n.ctx.Err() != nil:
		return false
	case err == nil:
		n.setListing(list, fetched)
	case !offered:
		diag.Debugf("%s: %v", m.name, err)
	case list == mcp.Tools && !n.canServe():
		n.failLocked(err)
	default:
		diag.Printf("%s: %s", m.name, n.stderr.mask().Replace(err.Error()))
	}
	return current.stale
}

func (n *run) fetch(list mcp.List, params string) (listing, error) {
	ctx, cancel := n.listContext(list)
	defer cancel()
	definitions, err := mcp.FetchList(ctx, n.Peer, list, params)
	if err != nil {
		return listing{}, err
	}
	// The members' lists leave as one message, which no one of them may fill.
	size, limit := 0, n.registry.options.MaxMessage/2
	for _, definition := range definitions {
		size += len(definition)
	}
	if size > limit {
		return listing{}, fmt.Errorf("%s: its list is over the limit of %d bytes, half of -max-message", list.Method, limit)
	}
	return listingOf(n.member.name, n.member.prefix, list, definitions), nil
}

// setListing puts a list into the catalog. The lock must be held.
func (n *run) setListing(list mcp.List, l listing) {
	m := n.member
	if list == mcp.Tools && l.Repairs != "" && l.Repairs != m.catalog.Repairs && !n.registry.options.Shell {
		diag.Printf("%s: %s", m.name, l.Repairs)
	}
	n.update(func(c *catalog) {
		c.lists[list.Method] = l.items
		if list == mcp.Tools {
			c.toolFacts = l.toolFacts
		}
	})
	if list == mcp.Tools {
		m.listedNow, m.attempts, m.fault = true, 0, nil
		if n.deadline != nil && n.took == 0 {
			n.deadline.Stop()
			n.took = time.Since(n.began)
		}
	}
}

// endReading releases those who wait for a reading, and caches what it found.
func (n *run) endReading(list mcp.List, current *reading, streak int) {
	r, m := n.registry, n.member
	r.mu.Lock()
	delete(n.readings, list.Method)
	if list == mcp.Tools {
		n.starting = false
	}
	if current.stale && n.wanted && !n.ending {
		n.beginReading(list, 0, streak+1)
	}
	wasLast := n.unread[list.Method] && len(n.unread) == 1
	delete(n.unread, list.Method)
	if wasLast && n.readsAll && n.ctx.Err() == nil {
		n.update(func(c *catalog) { c.Complete, c.Late = true, false })
		m.unsaved = m.unsaved || m.expired // so that the file's time is renewed
		m.expired = false
	}
	allRead := len(n.unread) == 0
	close(current.done)
	r.mu.Unlock()

	if allRead {
		r.save(m)
	}
	if wasLast {
		close(n.listed)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(n.readings) == 0 {
		n.stopIfIdle()
	}
}

// canServe reports whether a run can take calls without a new list of its tools.
// A server that does one thing at a time may be too busy to list them.
func (n *run) canServe() bool {
	return n.greeted && n.wanted && len(n.member.catalog.items(mcp.Tools)) > 0
}

// update gives the member the catalog that edit makes of a copy of its own. The lock must be held.
func (n *run) update(edit func(*catalog)) {
	m := n.member
	c := &catalog{facts: m.catalog.facts, lists: map[string][]item{}}
	maps.Copy(c.lists, m.catalog.lists)
	edit(c)
	if c.equal(m.catalog) {
		return
	}
	m.catalog, m.unsaved = c, true
	if n.wanted {
		n.registry.changed()
	} else {
		n.registry.changedSoon()
	}
}
