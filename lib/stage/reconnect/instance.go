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

// After a first failure the server is restarted at once. Further ones back off exponentially.
const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// An instance is one server, from its start until it hangs up.
type instance struct {
	*rpc.Peer
	number int

	// Guarded by the supervisor's lock.
	open     int   // the client's calls on it
	replayed bool  // it took the handshake that an earlier one had
	retired  bool  // it gets no more calls, and is closed after its last
	cause    error // of its hanging up
}

func (in *instance) join(c *call) {
	c.instance = in
	in.open++
}

// rename keeps the ids of a later server's requests apart from an earlier one's.
func (in *instance) rename(id rpc.ID) rpc.ID {
	if in.number == 1 {
		return id
	}
	return rpc.ID(raw.Quote(fmt.Sprintf("instance-%d-%s", in.number, id.Key())))
}

// leave takes c off its server.
func (s *supervisor) leave(c *call) {
	in := c.instance
	c.instance = nil
	in.open--
	if in.open > 0 {
		return
	}
	if in.retired {
		s.mu.After(func() { in.Close(nil) })
	} else if s.Idle > 0 && in == s.current {
		s.setTimer(&s.idle, s.Idle, func() {
			if s.current == in && s.calls.Len() == 0 && !s.session.subscribed() {
				s.retire(in, nil)
			}
		})
	}
}

// start makes one attempt to start a server, unless one runs, and restores the
// listens that have none. It runs on the gate's goroutine.
func (s *supervisor) start(replay bool) {
	s.mu.Lock()
	running, pause := s.current != nil, s.backoff()
	if running {
		s.restoreListens()
	}
	s.mu.Unlock()
	if running {
		return
	}
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-s.ctx.Done():
		}
	}
	in, session, err := s.open()
	replay = replay && session.initialize != nil
	if err == nil && replay {
		err = session.replay(s.ctx, in.Peer)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
	case err != nil:
		s.startFailed(in, err)
	case !s.instances[in]:
		s.startFailed(in, cmp.Or(in.cause, rpc.ErrHungUp))
	default:
		s.current, in.replayed = in, replay
		s.restoreListens()
	}
}

// startNow starts the first server, before the client has sent anything.
func (s *supervisor) startNow() error {
	in, _, err := s.open()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instances[in] {
		s.current = in
	}
	return err
}

func (s *supervisor) backoff() time.Duration {
	if s.failures < 2 {
		return 0
	}
	return min(firstBackoff<<min(s.failures-2, 8), maxBackoff) - time.Since(s.failed)
}

// open opens next under the lock, so that Close cannot miss it.
func (s *supervisor) open() (*instance, session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return nil, session{}, err
	}
	s.started++
	in := &instance{Peer: rpc.NewPeer(nil), number: s.started}
	err := in.Open(s.next, func(m *rpc.Message) { s.fromServer(in, m) }, func(cause error) { s.ended(in, cause) })
	if err != nil {
		return nil, session{}, err
	}
	s.instances[in] = true
	return in, s.session.clone(), nil
}

// startFailed fails the calls that wait for a server. If it was only out of
// reach, they go on waiting until RetryFor has passed.
func (s *supervisor) startFailed(in *instance, err error) {
	if in == nil {
		s.fail(err)
	} else {
		s.retire(in, err)
	}
	_, unreachable := errors.AsType[bounced](err)
	for _, c := range s.calls.All() {
		waiting := c.Value.instance == nil && !c.Value.listening
		if waiting && (!unreachable || time.Since(c.Value.arrived) >= s.RetryFor) {
			s.end(c.Request, err)
		}
	}
	s.resubscribeLater()
}

func (s *supervisor) end(request *rpc.Message, cause error) {
	_, open := s.calls.Take(request.ID)
	if open {
		s.mu.Post(s.client, request.Fail(cause))
	}
}

// retire sends no more calls to an instance. Those that it has may still finish.
// Cause is nil unless it has failed.
func (s *supervisor) retire(in *instance, cause error) {
	if in.retired {
		return
	}
	if s.current == in {
		s.current = nil
	}
	for _, c := range s.calls.All() {
		if c.Value.instance == in && c.Value.listening {
			s.leave(c.Value)
			if s.instances[in] {
				s.mu.Post(in, rpc.NewCancel(c.Request.ID, "the server is being replaced"))
			}
		}
	}
	in.retired = true
	if in.open == 0 && s.instances[in] {
		s.mu.After(func() { in.Close(nil) })
	}
	if cause != nil {
		s.fail(cause)
		s.resubscribeLater()
	}
}

// ended takes an instance's hanging up.
func (s *supervisor) ended(in *instance, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.instances, in)
	in.cause = cause
	if s.OnlyAfterBounce && !in.retired {
		s.cancel(cmp.Or(cause, rpc.ErrHungUp))
		s.current = nil
	}
	if s.ctx.Err() != nil {
		s.cause = cmp.Or(s.cause, cause)
		s.hangUpIfDone()
		return
	}
	cause = cmp.Or(cause, rpc.ErrHungUp)
	s.retire(in, cause)
	for _, q := range s.requests.All() {
		if q.Value.instance == in {
			s.requests.Take(q.Request.ID)
			s.mu.Post(s.client, rpc.NewCancel(q.Request.ID, cause.Error()))
		}
	}
	for _, c := range s.calls.All() {
		if c.Value.instance == in {
			s.end(c.Request, cause)
		}
	}
}

func (s *supervisor) fail(cause error) {
	diag.Debugf("lost the server: %v", cause)
	s.failures, s.failed = s.failures+1, time.Now()
	s.report(cause)
}

func (s *supervisor) recovered() {
	if s.failures > 0 {
		s.failures = 0
		s.report(nil)
	}
}

func (s *supervisor) report(err error) {
	if s.Report != nil {
		s.mu.After(func() { s.Report(err) })
	}
}

// resubscribeLater restores subscriptions without waiting for a call, as their
// client may be doing nothing but wait for them.
func (s *supervisor) resubscribeLater() {
	s.setTimer(&s.resubscribe, max(s.backoff(), firstBackoff), func() {
		if s.session.subscribed() || len(s.lostListens()) > 0 {
			s.gate.Defer(func() { s.start(true) })
		}
	})
}

func (s *supervisor) lostListens() []rpc.Call[*call] {
	return slices.DeleteFunc(s.calls.All(), func(c rpc.Call[*call]) bool {
		return !c.Value.listening || c.Value.instance != nil
	})
}

func (s *supervisor) restoreListens() {
	for _, c := range s.lostListens() {
		s.current.join(c.Value)
		s.mu.Post(s.current, c.Request)
	}
}

// setTimer replaces timer with one that calls do after d, under the lock.
func (s *supervisor) setTimer(timer **time.Timer, d time.Duration, do func()) {
	stop(*timer)
	if s.ctx.Err() == nil {
		*timer = time.AfterFunc(d, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			do()
		})
	}
}

func stop(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}
