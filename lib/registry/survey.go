package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/client"
	"mcpipe/lib/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

const (
	// A list waits so long for members that have no catalog, and for one that
	// has just said its own has changed. The hastiest client allows 3 s.
	coldWait    = 1500 * time.Millisecond
	patientWait = 10 * time.Second
	changeWait  = 250 * time.Millisecond

	// So many members start at once only to be listed. A slow one gives up its place.
	maxStarting = 8
	slotTime    = time.Second

	// What must follow a member's lists waits so long for them, and so long for the probe.
	finishWait = time.Second
	probeWait  = 300 * time.Millisecond

	// surveyPause slows a member that reports a change whenever it is listed.
	surveyPause = 50 * time.Millisecond
)

// A survey is the reading of a member's lists. It is guarded by the registry's lock.
type survey struct {
	due   map[string]bool          // the methods of the lists to read, or read again
	read  map[string]chan struct{} // for those that are not up to date, closed when they are
	until time.Time                // lists for the client wait no longer for it
	done  chan struct{}
}

// pending returns what to wait for if a list is not up to date, and else nil.
func (s *survey) pending(list mcp.List) <-chan struct{} {
	if s == nil {
		return nil
	}
	return s.read[list.Method]
}

// await gives a survey, if there is one, a short time to end.
func (s *survey) await() {
	if s != nil {
		select {
		case <-s.done:
		case <-time.After(finishWait):
		}
	}
}

func (s *survey) add(list mcp.List) {
	if s.due[list.Method] = true; s.read[list.Method] == nil {
		s.read[list.Method] = make(chan struct{})
	}
}

// surveyCold starts the members whose catalogs are lacking, once each. The lock must be held.
func (r *Registry) surveyCold() {
	for _, m := range r.members {
		if !m.catalog.Complete && !m.tried {
			_ = r.start(m, false) // the member keeps its fault
		}
	}
}

// settle gives the members that are being surveyed a short time for a list.
func (r *Registry) settle(ctx context.Context, request *rpc.Message, list mcp.List) {
	r.reload()
	type wait struct {
		read  <-chan struct{}
		until time.Time
	}
	var waits []wait
	r.mu.Lock()
	r.note(request)
	r.surveyCold()
	for _, m := range r.members {
		if m.run != nil && m.run.survey.pending(list) != nil {
			waits = append(waits, wait{m.run.survey.pending(list), m.run.survey.until})
		}
	}
	r.mu.Unlock()
	for _, w := range waits {
		select {
		case <-w.read:
		case <-time.After(time.Until(w.until)):
		case <-ctx.Done():
		}
	}
}

// beginSurvey reads all of a new run's lists, after open. The lock must be held.
func (n *run) beginSurvey(open func()) {
	s, r, queued := n.newSurvey(), n.registry, !n.wanted
	for _, list := range mcp.Lists {
		s.add(list)
	}
	s.until = time.Now().Add(n.member.catalog.patience(r.options.Interactive))
	r.running.Go(func() {
		defer time.AfterFunc(coldWait, func() {
			n.update(func(c *catalog) { c.Late = !c.Complete })
			r.save(n.member)
		}).Stop()
		if queued {
			defer n.takeSlot()()
		}
		began := time.Now()
		late := time.AfterFunc(n.startup, func() { n.fail(fmt.Errorf("it did not list its tools within %v", n.startup)) })
		defer late.Stop()
		open()
		n.conduct(s, func() {
			if late.Stop() {
				n.took = time.Since(began)
			}
		})
	})
}

// patience is how long lists wait for a member that starts with this catalog.
// One that was late before does not hold up every start.
func (c *catalog) patience(patient bool) time.Duration {
	switch {
	case c.Complete, c.Late && !patient:
		return 0
	case patient && !c.Late:
		return patientWait
	}
	return coldWait
}

// takeSlot waits for a place among the members that are starting, or for a call.
func (n *run) takeSlot() (release func()) {
	select {
	case n.registry.slots <- struct{}{}:
		release = sync.OnceFunc(func() { <-n.registry.slots })
		time.AfterFunc(slotTime, release)
		return release
	case <-n.called:
	case <-n.ctx.Done():
	}
	return func() {}
}

func (n *run) newSurvey() *survey {
	n.survey = &survey{due: map[string]bool{}, read: map[string]chan struct{}{}, done: make(chan struct{})}
	return n.survey
}

// resurvey reads again the lists that a notification is about, or all if that is "".
func (n *run) resurvey(changed string) {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	if n.ending {
		return
	}
	if n.survey == nil {
		s := n.newSurvey()
		s.until = time.Now().Add(changeWait)
		n.registry.running.Go(func() { n.conduct(s, func() {}) })
	}
	for _, list := range mcp.Lists {
		if changed == "" || changed == list.Changed {
			n.survey.add(list)
		}
	}
}

// conduct reads lists until none is due, and saves them. It calls gotTools,
// under the lock, each time that it has read the tools.
func (n *run) conduct(s *survey, gotTools func()) {
	r := n.registry
	defer close(s.done)
	r.mu.Lock()
	defer r.mu.Unlock()
	whole := len(s.due) == len(mcp.Lists)
	for round := 0; len(s.due) > 0; round++ {
		var readers sync.WaitGroup
		for method := range s.due {
			list, _ := mcp.ListOf(method)
			readers.Go(func() {
				time.Sleep(time.Duration(min(round, 20)) * surveyPause)
				n.readList(s, list, gotTools)
			})
		}
		r.mu.Unlock()
		readers.Wait()
		n.update(func(c *catalog) {
			c.Complete = c.Complete || whole && n.ctx.Err() == nil
			c.Late = c.Late && !c.Complete
		})
		r.save(n.member)
		r.mu.Lock()
	}
	n.survey = nil
	n.rest()
}

func (n *run) readList(s *survey, list mcp.List, gotTools func()) {
	r := n.registry
	r.mu.Lock()
	delete(s.due, list.Method)
	offered := n.member.catalog.offers(list.Capability) || list == mcp.Tools // some servers forget to declare them
	r.mu.Unlock()

	var definitions []string
	err := context.Cause(n.ctx)
	if offered && err == nil {
		ctx, cancel := context.WithTimeout(n.ctx, n.startup)
		defer cancel()
		definitions, err = client.List(ctx, n.Peer, list, n.like)
	}
	items := itemsOf(n.member.prefix, list, definitions)
	n.update(func(c *catalog) {
		if err == nil {
			c.lists[list.Method] = items
		}
		if err == nil && list == mcp.Tools {
			n.member.fresh = true
			gotTools()
		}
	})

	r.mu.Lock()
	defer r.mu.Unlock()
	switch c := n.member.catalog; {
	case err == nil || n.ending:
	case list != mcp.Tools || !c.offers(list.Capability):
		diag.Debugf("%s: %v", n.member.name, err)
	case len(c.items(list)) == 0:
		n.failLocked(err)
	default: // the tools that it had may still work
		n.report(err)
	}
	if !s.due[list.Method] {
		close(s.read[list.Method])
		delete(s.read, list.Method)
	}
}

// update gives the member the catalog that edit, under the lock, makes of a copy of its own.
func (n *run) update(edit func(*catalog)) {
	r, m := n.registry, n.member
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &catalog{facts: m.catalog.facts, lists: map[string][]item{}}
	maps.Copy(c.lists, m.catalog.lists)
	if edit(c); !c.equal(m.catalog) {
		m.catalog, m.unsaved = c, true
		r.changed()
	}
}

// finish learns what it can of a member that is about to be closed. That is the
// time to ask its era, since some old servers do not survive an unknown method.
func (n *run) finish(s *survey) {
	s.await()
	n.registry.mu.Lock()
	known := n.member.catalog.Era != eraUnknown
	n.registry.mu.Unlock()
	if known || n.lives.Load() == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, probeWait)
	defer cancel()
	result, _ := n.direct.Load().Call(ctx, mcp.Discover, mcp.Stamp("", "{}", "")) // any failure says that it is old
	era := eraOld
	if slices.Contains(slices.Collect(raw.Items(raw.Get(result, "supportedVersions"))), raw.Quote(mcp.Modern)) {
		era = eraNew
	}
	if n.ctx.Err() == nil {
		n.update(func(c *catalog) { c.Era = era })
		n.registry.save(n.member)
	}
}
