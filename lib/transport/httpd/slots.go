package httpd

import (
	"net/http"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/httpd/auth"
)

// abandonedAfter is how long a conversation must have been idle to lose its slot
// to any new one. Many clients never end their sessions.
const abandonedAfter = time.Minute

// slots counts what the limits on sessions apply to. Each session takes a slot,
// and so does each server of a pool. A slot is held until the server has hung up,
// so the limits bound processes and not only ids.
type slots struct {
	total, sessions int
	byCaller        map[string]int
}

func (s *slots) add(k key, n int) {
	s.total += n
	if k.isSession() {
		s.sessions += n
	}
	s.byCaller[k.callerID] += n
	if s.byCaller[k.callerID] == 0 {
		delete(s.byCaller, k.callerID)
	}
}

// count returns the number of sessions, and of slots in use.
func (t *table) count() (sessions, slots int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.slots.sessions, t.slots.total
}

// awaitSlot returns nil when caller may take a slot, or when none is needed any more.
// The lock must be held. It is released while an evicted server ends.
func (t *table) awaitSlot(caller auth.Caller, needed func() bool) *refusal {
	for needed() {
		atOwnLimit := !caller.IsOperator && t.slots.byCaller[caller.ID] >= t.opts.MaxPerCaller
		if !atOwnLimit && t.slots.total < t.opts.MaxSessions {
			break
		}
		victim := t.chooseVictim(caller.ID, atOwnLimit)
		switch {
		case victim != nil:
		case t.slots.total < t.opts.MaxSessions:
			return refusef(http.StatusTooManyRequests,
				"you have %d sessions, which is your share of -max-sessions; end one, or raise -max-per-caller",
				t.opts.MaxPerCaller)
		default:
			return refusef(http.StatusServiceUnavailable,
				"all %d sessions are in use; end one, or raise -max-sessions", t.opts.MaxSessions)
		}
		diag.Debugf("ending an idle conversation, to free its slot")
		t.remove(victim)
		t.mu.Unlock()
		t.finish(victim, nil)
		<-victim.gone
		t.mu.Lock()
	}
	return nil
}

// chooseVictim returns the conversation that should give up its slot to a caller, or nil.
// It never chooses one with an open call. Among equals it takes the one that has been idle longest.
func (t *table) chooseVictim(callerID string, ownOnly bool) *conversation {
	var victim *conversation
	highest := notEvictable
	for _, c := range t.open {
		if c.requests > 0 || ownOnly && c.callerID != callerID || c.party.busy() {
			continue
		}
		rank := t.evictionRank(c, callerID)
		if rank > highest || rank == highest && victim != nil && c.idleSince.Before(victim.idleSince) {
			victim, highest = c, rank
		}
	}
	return victim
}

// The reasons to evict a conversation, from the weakest.
const (
	notEvictable = iota
	overFairShare
	idleButListening
	abandoned
	neverUsed
)

func (t *table) evictionRank(c *conversation, forCallerID string) int {
	// A client of both eras opens a pool with its probe, and then falls back to a session.
	if p, ok := c.party.(*pool); ok && !p.hasServed.Load() && c.listeners == 0 {
		return neverUsed
	}
	switch isIdle := time.Since(c.idleSince) > abandonedAfter; {
	case isIdle && c.listeners == 0:
		return abandoned
	case isIdle:
		return idleButListening
	case t.slots.byCaller[c.callerID] > t.slots.byCaller[forCallerID]+1:
		return overFairShare
	}
	return notEvictable
}

// countExtraServers makes each server of a pool but the first take a slot of its own.
// A pool has several if its clients state different capabilities to a server of the old era.
func (t *table) countExtraServers(caller auth.Caller, server rpc.End) rpc.End {
	var opened atomic.Bool
	return func(client rpc.Conn) (rpc.Conn, error) {
		if !opened.Swap(true) {
			return server(client)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if refused := t.awaitSlot(caller, func() bool { return true }); refused != nil {
			return nil, refused.err
		}
		conn, err := server(rpc.Funcs{OnSend: client.Send, OnClose: func(cause error) {
			t.mu.Lock()
			t.slots.add(key{callerID: caller.ID}, -1)
			t.mu.Unlock()
			client.Close(cause)
		}})
		if err == nil {
			t.slots.add(key{callerID: caller.ID}, 1)
		}
		return conn, err
	}
}
