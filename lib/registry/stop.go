package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/launch"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
)

// comeBackTime is the least time for which a run is kept if the client has still
// to give it some input, or to fetch the result of its task.
const comeBackTime = 10 * time.Minute

// lifetime says how long the run may go on with nothing to do, if that is bounded. The lock must be held.
func (n *run) lifetime() (idle time.Duration, bounded bool) {
	switch m := n.member; {
	case n.registry.options.Shell: // it ends with the command
		return 0, false
	case m.removed || m.entry.Ephemeral:
		return 0, true
	default:
		return m.entry.Idle, m.entry.Idle > 0
	}
}

// stopIfIdle stops the run, now or after its idle time, if it has nothing to do
// and is not to be kept. The lock must be held.
func (n *run) stopIfIdle() {
	if n.idle != nil {
		n.idle.Stop()
	}
	idle, bounded := n.lifetime()
	if len(n.tasks)+n.parked > 0 {
		idle = max(idle, comeBackTime)
	}
	switch {
	case n.busy():
	case n.member.removed, !n.wanted && len(n.readings) == 0, n.wanted && bounded && idle == 0:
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

// fail stops a run that could not start, and notes why.
func (n *run) fail(err error) {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	n.failLocked(err)
}

func (n *run) failLocked(err error) {
	if !n.ending {
		n.noteFailure(err)
		cause := rpc.Errorf(rpc.CodeInternal, "%s: %v", n.member.name, n.member.fault)
		if refusal, ok := errors.AsType[*rpc.Error](err); ok && n.entry.URL != "" {
			cause.Data = n.stderr.mask().Replace(refusal.Data) // it may say that a sign-in is needed
		}
		n.stop(cause)
	}
}

// noteFailure records why a member could not start. It logs that once, however
// often the member is tried again. The lock must be held.
func (n *run) noteFailure(err error) {
	m := n.member
	n.setFault(err)
	m.attempts, m.attempted = max(m.attempts, 1), time.Now()
	if !n.registry.options.Shell && (m.attempts == 1 || n.wanted) {
		diag.Printf("%s: %v", m.name, m.fault)
	}
}

// setFault notes the member's health. The lock must be held.
func (n *run) setFault(err error) {
	if err != nil && !errors.Is(err, serverlist.ErrSelf) {
		err = errors.New(launch.Advise(n.entry, n.stderr.explain(err)))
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
		n.registry.running.Go(func() {
			waitFor(n.ctx, n.listed, followWait)
			n.probeEra()
			n.cancel(errFinished)
			// Its readings now cancel their requests. A server would answer those before it ends.
			waitFor(context.Background(), n.listed, followWait)
			n.Close(nil)
		})
	}
	n.ending = true
}

func (n *run) failCalls(cause error) {
	for _, call := range n.calls.Close(cause) {
		n.registry.client.Send(call.Request.Fail(cause))
	}
	n.registry.withdrawRequest(n, "")
}

func (n *run) hungUp(cause error) {
	n.cancel(cmp.Or(cause, errFinished))
	n.Abandon(cause)
	n.failCalls(context.Cause(n.ctx))
	r, name := n.registry, n.member.name
	r.mu.Lock()
	r.runs[name] = slices.DeleteFunc(r.runs[name], func(other *run) bool { return other == n })
	if len(r.runs[name]) == 0 {
		delete(r.runs, name)
	}
	r.mu.Unlock()
	close(n.gone)
	r.running.Done()
}

// probeEra learns whether the server speaks the new era, if that is not known. It
// is asked just before it is closed, since some old servers exit at an unknown method.
func (n *run) probeEra() {
	r := n.registry
	r.mu.Lock()
	known := n.member.catalog.Era != eraUnknown
	r.mu.Unlock()
	if known || n.processes.Load() == 0 || r.cache.off {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, followWait)
	defer cancel()
	result, _ := n.direct.Load().Call(ctx, mcp.Discover, mcp.Stamp("", "{}", "")) // any failure says that it is old
	era := eraOld
	if slices.Contains(slices.Collect(raw.Items(raw.Get(result, "supportedVersions"))), raw.Quote(mcp.Modern)) {
		era = eraNew
	}
	if n.ctx.Err() != nil {
		return
	}
	r.mu.Lock()
	n.update(func(c *catalog) { c.Era = era })
	r.mu.Unlock()
	r.save(n.member)
}
