// Package reconnect is the stage that keeps a server there: it starts it at the
// first request, and after a crash or a lost session starts another and tells
// it what the client had told the last. A call that may have run is never sent again.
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
	// Patience is how long a request that bounces is tried again. It always gets a second try.
	Patience time.Duration
	// Idle, if not zero, is how long a server with no call and no subscription is kept.
	Idle time.Duration
	// Report, if not nil, gets the cause of each failure, and nil when the server works again.
	Report func(error)
}

// New returns the stage. Its End never fails to open, and hangs up only when it is closed.
func New(options Options) rpc.Stage {
	return func(next rpc.End) rpc.End { return wrap(next, options) }
}

func wrap(next rpc.End, options Options) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		k := &keeper{Options: options, next: next, client: client, lives: map[*life]bool{}, cancels: map[*rpc.Message]*call{}}
		k.ctx, k.cancel = context.WithCancelCause(context.Background())
		k.gate = rpc.NewGate(k.dispatch)
		return k, nil
	}
}

// A keeper is one conversation, through all the lives of its server.
type keeper struct {
	Options
	next   rpc.End
	client rpc.Conn
	gate   *rpc.Gate       // holds messages while a server starts
	ctx    context.Context // ends at Close
	cancel context.CancelCauseFunc

	calls     rpc.Calls[*call]
	questions rpc.Calls[question] // under the ids that the client knows

	mu       rpc.Mutex
	current  *life          // takes new calls; nil if there is none
	lives    map[*life]bool // all that have not hung up
	born     int
	memory   memory
	failures int // in a row
	failed   time.Time
	cancels  map[*rpc.Message]*call // on their way through the gate
	idle     *time.Timer            // to close the server
	rejoin   *time.Timer            // to restore subscriptions
	hungUp   bool
	cause    error // to hang up with
}

// A call is the keeper's note on a client's request, guarded by its lock.
type call struct {
	life      *life // nil while it waits for a server
	came      time.Time
	bounces   int
	listening bool // it is a listen that was acknowledged, and so is restored
}

// A question is a server's request to the client.
type question struct {
	life *life
	id   rpc.ID // the server's own
}

func (k *keeper) Send(m *rpc.Message) {
	if m.Kind == rpc.Request {
		if err := k.calls.Add(m, &call{came: time.Now()}); err != nil {
			k.client.Send(m.Fail(err))
			return
		}
	}
	if m.Cancels() == "" || k.withdraw(m) {
		k.gate.Pass(m)
	}
}

// withdraw ends a cancelled call at once, so that a held one never starts. It
// reports whether a server is to be told, which must not overtake the call.
func (k *keeper) withdraw(cancel *rpc.Message) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	c, open := k.calls.Take(cancel.Cancels())
	if !open || c.Value.life == nil {
		return !open
	}
	k.cancels[cancel] = c.Value
	return true
}

func (k *keeper) dispatch(m *rpc.Message) {
	if m.Kind == rpc.Response {
		if q, open := k.questions.Take(m.ID); open {
			q.Value.life.Send(m.WithID(q.Value.id))
		}
		return
	}
	if l := k.assign(m); l != nil {
		l.Send(m)
	}
}

// assign returns the server to send m to now, if any.
func (k *keeper) assign(m *rpc.Message) *life {
	k.mu.Lock()
	defer k.mu.Unlock()
	if c := k.cancels[m]; c != nil {
		delete(k.cancels, m)
		k.mu.Post(c.life, m)
		k.leave(c)
		return nil
	}
	if m.Kind == rpc.Notification {
		k.memory.noteNotification(m)
		return k.current
	}
	switch c, _ := k.calls.Get(m.ID); {
	case c.Request != m || c.Value.life != nil: // it was cancelled, failed or restored meanwhile
		return nil
	case k.current == nil:
		k.resend(m)
	default:
		k.current.join(c.Value)
	}
	return k.current
}

// resend sends an open request once there is a server.
func (k *keeper) resend(request *rpc.Message) {
	k.gate.Defer(func() {
		if c, _ := k.calls.Get(request.ID); c.Request == request && k.ctx.Err() == nil {
			k.start(request.Method != mcp.Initialize)
			k.dispatch(request)
		}
	})
}

func (k *keeper) fromServer(l *life, m *rpc.Message) {
	switch {
	case m.Kind == rpc.Response && m.ID != "":
		m = k.answered(l, m)
	case m.Kind == rpc.Request:
		asked := m.WithID(l.rename(m.ID))
		if err := k.questions.Add(asked, question{l, m.ID}); err != nil {
			l.Send(m.Fail(err))
			return
		}
		m = asked
	case m.Method == mcp.Acknowledged:
		m = k.acknowledged(m)
	case m.Method == rpc.MethodCancelled:
		if q, open := k.questions.Take(l.rename(m.Cancels())); open && q.Request.ID != q.Value.id {
			m = rpc.NewCancel(q.Request.ID, "the server withdrew it").WithRelated(m.Related)
		}
	}
	if m != nil {
		k.client.Send(m)
	}
}

// answered returns the response to pass on, if any.
func (k *keeper) answered(l *life, reply *rpc.Message) *rpc.Message {
	k.mu.Lock()
	defer k.mu.Unlock()
	c, open := k.calls.Get(reply.ID)
	if !open || c.Value.life != l {
		return nil
	}
	k.leave(c.Value)
	switch err := reply.Err(); {
	case reply.Unsent:
		k.retire(l, err)
		// A server that took the handshake and still bounces the call will go on doing so.
		patient := !l.replayed && time.Since(c.Value.came) < k.Patience
		if c.Value.bounces++; c.Value.listening {
			k.rejoinLater()
			return nil
		} else if c.Value.bounces == 1 || patient {
			k.resend(c.Request)
			return nil
		}
	case c.Value.listening && err != nil && err.Code == rpc.CodeInternal: // its stream was cut
		k.rejoinLater()
		return nil
	case err == nil:
		k.memory.noteSuccess(c.Request)
		k.works()
	}
	k.calls.Take(c.Request.ID)
	return reply
}

// acknowledged hides from the client that a listen has been opened again.
func (k *keeper) acknowledged(m *rpc.Message) *rpc.Message {
	k.mu.Lock()
	defer k.mu.Unlock()
	c, open := k.calls.Get(mcp.SubscriptionOf(m))
	if !open || c.Value.listening {
		return nil
	}
	c.Value.listening = true
	return m
}

func (k *keeper) Close(cause error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.cancel(cmp.Or(cause, rpc.ErrHungUp))
	k.current, k.cause = nil, cmp.Or(k.cause, cause)
	stop(k.idle)
	stop(k.rejoin)
	for l := range k.lives {
		k.mu.After(func() { l.Close(cause) })
	}
	k.hangUpIfDone()
}

func (k *keeper) hangUpIfDone() {
	if cause := k.cause; k.ctx.Err() != nil && len(k.lives) == 0 && !k.hungUp {
		k.hungUp = true
		k.calls.Close(cause)
		k.mu.After(func() { k.client.Close(cause) })
	}
}
