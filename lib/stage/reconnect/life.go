package reconnect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A first failure is mended at once, and each further one after twice the pause.
const (
	firstPause = 100 * time.Millisecond
	longPause  = 2 * time.Second
)

// A life is one server, from its start until it hangs up.
type life struct {
	*rpc.Peer
	number int

	// Guarded by the keeper's lock.
	open     int   // the client's calls on it
	replayed bool  // it took the handshake that an earlier one had
	retired  bool  // it gets no more calls, and is closed after its last
	cause    error // of its hanging up
}

func (l *life) join(c *call) {
	c.life = l
	l.open++
}

// rename keeps the ids of a later server's questions apart from an earlier one's.
func (l *life) rename(id rpc.ID) rpc.ID {
	if l.number == 1 {
		return id
	}
	return rpc.ID(raw.Quote(fmt.Sprintf("life-%d-%s", l.number, id.Key())))
}

// leave takes c off its server.
func (k *keeper) leave(c *call) {
	l := c.life
	c.life = nil
	if l.open--; l.open > 0 {
		return
	}
	if l.retired {
		k.mu.After(func() { l.Close(nil) })
	} else if k.Idle > 0 && l == k.current {
		k.setTimer(&k.idle, k.Idle, func() {
			if k.current == l && k.calls.Len() == 0 && !k.memory.subscribed() {
				k.retire(l, nil)
			}
		})
	}
}

// start makes one attempt to have a server with all the listens, on the gate's goroutine.
func (k *keeper) start(replay bool) {
	k.mu.Lock()
	running, pause := k.current != nil, k.pause()
	if running {
		k.restoreListens()
	}
	k.mu.Unlock()
	if running {
		return
	}
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-k.ctx.Done():
		}
	}
	l, memory, err := k.open()
	replay = replay && memory.hello != nil
	if err == nil && replay {
		err = memory.replay(k.ctx, l.Peer)
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.ctx.Err() != nil:
	case err != nil:
		k.startFailed(l, err)
	case !k.lives[l]:
		k.startFailed(l, cmp.Or(l.cause, rpc.ErrHungUp))
	default:
		k.current, l.replayed = l, replay
		k.restoreListens()
	}
}

func (k *keeper) pause() time.Duration {
	if k.failures < 2 {
		return 0
	}
	return min(firstPause<<min(k.failures-2, 8), longPause) - time.Since(k.failed)
}

// open opens next under the lock, so that Close cannot miss it.
func (k *keeper) open() (*life, memory, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.ctx.Err(); err != nil {
		return nil, memory{}, err
	}
	k.born++
	l := &life{Peer: rpc.NewPeer(nil), number: k.born}
	err := l.Open(k.next, func(m *rpc.Message) { k.fromServer(l, m) }, func(cause error) { k.died(l, cause) })
	if err != nil {
		return nil, memory{}, err
	}
	k.lives[l] = true
	return l, k.memory.clone(), nil
}

// startFailed fails the calls that wait for a server, but for those that may wait longer.
func (k *keeper) startFailed(l *life, err error) {
	if l == nil {
		k.fail(err)
	} else {
		k.retire(l, err)
	}
	_, unreachable := errors.AsType[bounced](err)
	for _, c := range k.calls.All() {
		if c.Value.life == nil && !c.Value.listening && (!unreachable || time.Since(c.Value.came) >= k.Patience) {
			k.end(c.Request, err)
		}
	}
	k.rejoinLater()
}

func (k *keeper) end(request *rpc.Message, cause error) {
	if _, open := k.calls.Take(request.ID); open {
		k.mu.Post(k.client, request.Fail(cause))
	}
}

// retire gives up on l, for a cause if it has failed. Calls that it has may still finish.
func (k *keeper) retire(l *life, cause error) {
	if l.retired {
		return
	}
	if k.current == l {
		k.current = nil
	}
	for _, c := range k.calls.All() {
		if c.Value.life == l && c.Value.listening {
			k.leave(c.Value)
			if k.lives[l] {
				k.mu.Post(l, rpc.NewCancel(c.Request.ID, "the server is being replaced"))
			}
		}
	}
	if l.retired = true; l.open == 0 && k.lives[l] {
		k.mu.After(func() { l.Close(nil) })
	}
	if cause != nil {
		k.fail(cause)
		k.rejoinLater()
	}
}

func (k *keeper) died(l *life, cause error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.lives, l)
	l.cause = cause
	if k.ctx.Err() != nil {
		k.cause = cmp.Or(k.cause, cause)
		k.hangUpIfDone()
		return
	}
	cause = cmp.Or(cause, rpc.ErrHungUp)
	k.retire(l, cause)
	for _, q := range k.questions.All() {
		if q.Value.life == l {
			k.questions.Take(q.Request.ID)
			k.mu.Post(k.client, rpc.NewCancel(q.Request.ID, cause.Error()))
		}
	}
	for _, c := range k.calls.All() {
		if c.Value.life == l {
			k.end(c.Request, cause)
		}
	}
}

func (k *keeper) fail(cause error) {
	diag.Debugf("lost the server: %v", cause)
	k.failures, k.failed = k.failures+1, time.Now()
	k.report(cause)
}

func (k *keeper) works() {
	if k.failures > 0 {
		k.failures = 0
		k.report(nil)
	}
}

func (k *keeper) report(err error) {
	if k.Report != nil {
		k.mu.After(func() { k.Report(err) })
	}
}

// rejoinLater restores subscriptions without waiting for a call, as their
// client may be doing nothing but wait for them.
func (k *keeper) rejoinLater() {
	k.setTimer(&k.rejoin, max(k.pause(), firstPause), func() {
		if k.memory.subscribed() || len(k.lostListens()) > 0 {
			k.gate.Defer(func() { k.start(true) })
		}
	})
}

func (k *keeper) lostListens() []rpc.Call[*call] {
	return slices.DeleteFunc(k.calls.All(), func(c rpc.Call[*call]) bool { return !c.Value.listening || c.Value.life != nil })
}

func (k *keeper) restoreListens() {
	for _, c := range k.lostListens() {
		k.current.join(c.Value)
		k.mu.Post(k.current, c.Request)
	}
}

// setTimer has do called under the lock after d, in place of what timer had due.
func (k *keeper) setTimer(timer **time.Timer, d time.Duration, do func()) {
	if stop(*timer); k.ctx.Err() == nil {
		*timer = time.AfterFunc(d, func() {
			k.mu.Lock()
			defer k.mu.Unlock()
			do()
		})
	}
}

func stop(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
