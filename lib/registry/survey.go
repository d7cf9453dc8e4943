package registry

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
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

	// What must follow a member's lists waits so long for them, and as long for the probe.
	finishWait = time.Second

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
		waitFor(context.Background(), s.done, finishWait)
	}
}

func waitFor(ctx context.Context, event <-chan struct{}, limit time.Duration) {
	select {
	case <-event:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

func (s *survey) add(list mcp.List) {
	if s.due[list.Method] = true; s.read[list.Method] == nil {
		s.read[list.Method] = make(chan struct{})
	}
}

// beginSurvey reads all of a new run's lists, after open. The lock must be held.
func (n *run) beginSurvey(open func()) {
	s, r, queued := n.newSurvey(), n.registry, !n.wanted
	predecessors := r.predecessors(n.member)
	for _, list := range mcp.Lists {
		s.add(list)
	}
	s.until = time.Now().Add(n.member.catalog.patience(r.options.Interactive))
	r.running.Go(func() {
		defer time.AfterFunc(coldWait, func() {
			n.update(func(c *catalog) { c.Late = !c.Complete })
			r.save(n.member)
		}).Stop()
		for _, earlier := range predecessors {
			<-earlier.gone
		}
		if queued {
			defer n.takeSlot()()
		}
		began := time.Now()
		late := time.AfterFunc(n.startup, n.overdue)
		defer late.Stop()
		open()
		n.conduct(s, func() {
			if late.Stop() {
				n.took = time.Since(began)
			}
		})
	})
}

// overdue fails a run that is late with its tools, unless they are known and it
// has calls: a server that does one thing at a time may be busy with a long one.
func (n *run) overdue() {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	if !n.serving() {
		n.failLocked(fmt.Errorf("it did not list its tools within %v", n.startup))
	}
}

func (n *run) serving() bool {
	return n.greeted && n.wanted && len(n.member.catalog.items(mcp.Tools)) > 0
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
				n.readList(s, list, round > 0, gotTools)
			})
		}
		r.mu.Unlock()
		readers.Wait()
		n.update(func(c *catalog) {
			c.Complete = c.Complete || whole && n.ctx.Err() == nil
			c.Late = c.Late && !c.Complete
		})
		r.save(n.member)
		if r.mu.Lock(); round > 1 && !n.wanted {
			n.stop(nil) // its lists never rest
		}
	}
	n.survey = nil
	n.rest()
}

// readList reads one list. If that changes meanwhile, those who wait for it are
// kept for one more reading: again says that this is such a one.
func (n *run) readList(s *survey, list mcp.List, again bool, gotTools func()) {
	r := n.registry
	r.mu.Lock()
	delete(s.due, list.Method)
	offered := n.member.catalog.offers(list.Capability) || list == mcp.Tools // some servers forget to declare them
	r.mu.Unlock()

	items, err := n.fetch(list, offered)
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
	switch {
	case err == nil:
	case list == mcp.Tools && n.member.catalog.offers(list.Capability) && !n.serving():
		n.failLocked(err)
	case n.member.catalog.offers(list.Capability) && n.ctx.Err() == nil:
		diag.Printf("%s: %s", n.member.name, n.stderr.mask().Replace(err.Error()))
	default:
		diag.Debugf("%s: %v", n.member.name, err)
	}
	if !s.due[list.Method] || again {
		close(s.read[list.Method])
		delete(s.read, list.Method)
	}
	if s.due[list.Method] {
		s.add(list)
	}
}

func (n *run) fetch(list mcp.List, offered bool) ([]item, error) {
	if !offered || n.ctx.Err() != nil {
		return nil, context.Cause(n.ctx)
	}
	ctx, cancel := context.WithTimeoutCause(n.ctx, n.startup, fmt.Errorf("no answer within %v", n.startup))
	defer cancel()
	definitions, err := mcp.FetchList(ctx, n.Peer, list, n.like)
	// The members' lists leave as one message, which no one of them may fill.
	room := n.registry.options.MaxMessage / 2
	for _, definition := range definitions {
		if room -= len(definition); room < 0 {
			return nil, fmt.Errorf("%s: its list is over the limit of %d bytes, half of -max-message", list.Method, n.registry.options.MaxMessage/2)
		}
	}
	return itemsOf(n.member.prefix, list, definitions), err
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
