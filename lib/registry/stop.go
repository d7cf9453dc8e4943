package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
)

// comeBackTime is how long a run is kept, at least, for a client that has still to
// answer its question or to fetch the result of its task.
const comeBackTime = 10 * time.Minute

// rest stops the run, now or after its idle time, if it has nothing to do and
// is not to be kept. The lock must be held.
func (n *run) rest() {
	if n.idle != nil {
		n.idle.Stop()
	}
	idle, bounded := n.member.lifetime()
	if len(n.tasks)+n.parked > 0 {
		idle = max(idle, comeBackTime)
	}
	switch {
	case n.busy():
	case n.member.removed, !n.wanted && n.survey == nil, n.wanted && bounded && idle == 0:
		n.stop(nil)
	case n.wanted && bounded:
		n.idle = time.AfterFunc(idle, func() {
			n.registry.mu.Lock()
			defer n.registry.mu.Unlock()
			if !n.busy() {
				n.stop(nil)
			}
		})
	}
}

// busy reports whether the run has calls, or subscriptions that it is to go on serving.
func (n *run) busy() bool {
	return n.calls.Len() > 0 || !n.member.removed && len(n.aliases)+len(n.listens) > 0
}

// predecessors returns the runs that are ending under m's name. A new one waits for
// them, as they may hold a port or a lock that it needs. The lock must be held.
func (r *Registry) predecessors(m *member) []*run {
	var ending []*run
	for run := range r.runs {
		if run.ending && run.member.name == m.name {
			ending = append(ending, run)
		}
	}
	return ending
}

// fail stops a run that could not start, and notes why.
func (n *run) fail(err error) {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	n.failLocked(err)
}

func (n *run) failLocked(err error) {
	if !n.ending {
		n.report(err)
		if !n.registry.options.Interactive {
			diag.Printf("%s: %v", n.member.name, n.member.fault)
		}
		n.stop(fmt.Errorf("%s: %w", n.member.name, n.member.fault))
	}
}

// report notes the member's health. The lock must be held.
func (n *run) report(err error) {
	if err != nil && !errors.Is(err, serverlist.ErrSelf) {
		err = errors.New(n.stderr.explain(err))
	}
	n.member.fault = err
}

var (
	errStopped  = errors.New("the server was stopped while it started")
	errFinished = errors.New("the server was stopped")
)

// stop ends the run: in good order if cause is nil, else at once. The next call
// starts another. The lock must be held.
func (n *run) stop(cause error) {
	if n.member.run == n {
		n.member.run = nil
	}
	switch {
	case cause != nil || !n.greeted:
		cause = cmp.Or(cause, errStopped)
		n.cancel(cause)
		n.registry.mu.After(func() {
			n.failCalls(cause)
			n.Close(cause)
		})
	case !n.ending:
		survey := n.survey
		n.registry.running.Go(func() {
			n.finish(survey)
			n.cancel(errFinished)
			n.Close(nil)
		})
	}
	n.ending = true
}

func (n *run) failCalls(cause error) {
	for _, call := range n.calls.Close(cause) {
		n.registry.client.Send(call.Request.Fail(cause))
	}
	n.registry.unask(n, "")
}

func (n *run) hungUp(cause error) {
	n.cancel(cmp.Or(cause, errFinished))
	n.Abandon(cause)
	n.failCalls(context.Cause(n.ctx))
	r := n.registry
	r.mu.Lock()
	delete(r.runs, n)
	r.mu.Unlock()
	close(n.gone)
	r.running.Done()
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
	ctx, cancel := context.WithTimeout(n.ctx, finishWait)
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
