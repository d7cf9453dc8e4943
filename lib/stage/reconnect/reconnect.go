// Package reconnect is the stage that restarts a server. It starts the server at
// the first request. After a crash or a lost session it starts another, and
// repeats the client's handshake and subscriptions to it. A call that may have
// run is never sent again.
//
// Start with [New]. instance.go starts and retires servers, and session.go
// holds what is repeated.
package reconnect

import (
	"cmp"
	"context"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// Options are the stage's settings. The zero value is usable.
type Options struct {
	// RetryFor is how long a request is sent again if it did not reach the server
	// (see [rpc.Message.Bounce]). It always gets a second try.
	RetryFor time.Duration
	// Idle, if not zero, is how long a server with no call and no subscription is kept.
	Idle time.Duration
	// Report, if not nil, gets the cause of each failure, and nil when the server works again.
	Report func(error)
	// OnlyAfterBounce starts the server at once, and replaces it only when it bounces a request.
	// If it fails to open or hangs up, so does the stage.
	OnlyAfterBounce bool
}

// New returns the stage. By default its End never fails to open, and hangs up only when it is closed.
func New(options Options) rpc.Stage {
	return func(next rpc.End) rpc.End { return wrap(next, options) }
}

func wrap(next rpc.End, options Options) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		s := &supervisor{
			Options: options, next: next, client: client,
			instances: map[*instance]bool{}, cancels: map[*rpc.Message]*call{},
		}
		s.ctx, s.cancel = context.WithCancelCause(context.Background())
		s.gate = rpc.NewGate(s.dispatch)
		if options.OnlyAfterBounce {
			return s, s.startNow()
		}
		return s, nil
	}
}

// A supervisor is one conversation, which may outlast several instances of its server.
type supervisor struct {
	Options
	next   rpc.End
	client rpc.Conn
	gate   *rpc.Gate       // holds messages while a server starts
	ctx    context.Context // ends at Close
	cancel context.CancelCauseFunc

	calls    rpc.Calls[*call]
	requests rpc.Calls[serverRequest] // under the ids that the client knows

	mu          rpc.Mutex
	current     *instance          // takes new calls; nil if there is none
	instances   map[*instance]bool // all that have not hung up
	started     int
	session     session
	failures    int // in a row
	failed      time.Time
	cancels     map[*rpc.Message]*call // on their way through the gate
	idle        *time.Timer            // to close the server
	resubscribe *time.Timer            // to restore subscriptions
	hungUp      bool
	cause       error // to hang up with
}

// A call is the supervisor's note on a client's request, guarded by its lock.
type call struct {
	instance  *instance // nil while it waits for a server
	arrived   time.Time
	bounces   int
	listening bool // it is a listen that was acknowledged, and so is restored
}

// A serverRequest is a request of an instance that the client has yet to answer.
type serverRequest struct {
	instance *instance
	id       rpc.ID // the server's own
}

func (s *supervisor) Send(m *rpc.Message) {
	if m.Kind == rpc.Request {
		if err := s.calls.Add(m, &call{arrived: time.Now()}); err != nil {
			s.client.Send(m.Fail(err))
			return
		}
	}
	forward := m.Cancels() == "" || s.withdraw(m)
	if forward {
		s.gate.Pass(m)
	}
}

// withdraw ends a cancelled call at once, so that one in the gate never starts.
// It reports whether a server is to be told. That notification goes through the
// gate too, so that it cannot overtake the call.
func (s *supervisor) withdraw(cancel *rpc.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, open := s.calls.Take(cancel.Cancels())
	if !open || c.Value.instance == nil {
		return !open
	}
	s.cancels[cancel] = c.Value
	return true
}

func (s *supervisor) dispatch(m *rpc.Message) {
	if m.Kind == rpc.Response {
		q, open := s.requests.Take(m.ID)
		if open {
			q.Value.instance.Send(m.WithID(q.Value.id))
		}
		return
	}
	in := s.assign(m)
	if in != nil {
		in.Send(m)
	}
}

// assign returns the server to send m to now, if any.
func (s *supervisor) assign(m *rpc.Message) *instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.cancels[m]; c != nil {
		delete(s.cancels, m)
		s.mu.Post(c.instance, m)
		s.leave(c)
		return nil
	}
	if m.Kind == rpc.Notification {
		s.session.noteNotification(m)
		return s.current
	}
	switch c, _ := s.calls.Get(m.ID); {
	case c.Request != m || c.Value.instance != nil: // it was cancelled, failed or restored meanwhile
		return nil
	case s.current == nil:
		s.resend(m)
	default:
		s.current.join(c.Value)
	}
	return s.current
}

// resend sends an open request once there is a server.
func (s *supervisor) resend(request *rpc.Message) {
	s.gate.Defer(func() {
		if c, _ := s.calls.Get(request.ID); c.Request == request && s.ctx.Err() == nil {
			s.start(request.Method != mcp.Initialize)
			s.dispatch(request)
		}
	})
}

func (s *supervisor) fromServer(in *instance, m *rpc.Message) {
	switch {
	case m.Kind == rpc.Response && m.ID != "":
		m = s.answered(in, m)
	case m.Kind == rpc.Request:
		asked := m.WithID(in.rename(m.ID))
		if err := s.requests.Add(asked, serverRequest{in, m.ID}); err != nil {
			in.Send(m.Fail(err))
			return
		}
		m = asked
	case m.Method == mcp.Acknowledged:
		m = s.acknowledged(m)
	case m.Method == rpc.MethodCancelled:
		q, open := s.requests.Take(in.rename(m.Cancels()))
		if open && q.Request.ID != q.Value.id {
			m = rpc.NewCancel(q.Request.ID, "the server withdrew it").WithRelated(m.Related)
		}
	}
	if m != nil {
		s.client.Send(m)
	}
}

// answered returns the response to pass on, if any.
func (s *supervisor) answered(in *instance, reply *rpc.Message) *rpc.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, open := s.calls.Get(reply.ID)
	if !open || c.Value.instance != in {
		return nil
	}
	s.leave(c.Value)
	switch err := reply.Err(); {
	case reply.Unsent:
		s.retire(in, err)
		// A server that took the handshake and still bounces the call will go on doing so.
		mayRetry := !in.replayed && time.Since(c.Value.arrived) < s.RetryFor
		c.Value.bounces++
		if c.Value.listening {
			s.resubscribeLater()
			return nil
		}
		if c.Value.bounces == 1 || mayRetry {
			s.resend(c.Request)
			return nil
		}
	case c.Value.listening && err != nil && err.Code == rpc.CodeInternal: // its stream was cut
		s.resubscribeLater()
		return nil
	case err == nil:
		s.session.noteSuccess(c.Request)
		s.recovered()
	}
	s.calls.Take(c.Request.ID)
	return reply
}

// acknowledged hides from the client that a listen has been opened again.
func (s *supervisor) acknowledged(m *rpc.Message) *rpc.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	c, open := s.calls.Get(mcp.SubscriptionOf(m))
	if !open || c.Value.listening {
		return nil
	}
	c.Value.listening = true
	return m
}

func (s *supervisor) Close(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancel(cmp.Or(cause, rpc.ErrHungUp))
	s.current, s.cause = nil, cmp.Or(s.cause, cause)
	stop(s.idle)
	stop(s.resubscribe)
	for in := range s.instances {
		s.mu.After(func() { in.Close(cause) })
	}
	s.hangUpIfDone()
}

func (s *supervisor) hangUpIfDone() {
	if cause := s.cause; s.ctx.Err() != nil && len(s.instances) == 0 && !s.hungUp {
		s.hungUp = true
		s.calls.Close(cause)
		s.mu.After(func() { s.client.Close(cause) })
	}
}
