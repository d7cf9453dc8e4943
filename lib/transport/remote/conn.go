package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// How long a conversation that is ending waits for messages on their way, and
// then for the server to take note.
const (
	flushWait  = 2 * time.Second
	deleteWait = 2 * time.Second
	hurryWait  = 500 * time.Millisecond
)

var errClosed = errors.New("the conversation with the server has ended")

// A conn is one conversation. Each message travels in an exchange of its own, on
// a worker's goroutine.
type conn struct {
	server *Server
	client rpc.Conn
	self   *rpc.Peer       // for requests of our own
	ctx    context.Context // ends every exchange and stream
	cancel context.CancelFunc

	calls   rpc.Calls[*exchange]
	session atomic.Pointer[session] // never nil
	modern  atomic.Bool             // the client has spoken the new era
	legacy  legacyStream

	pace    pacer
	idle    chan *exchange // to a worker that waits
	idlers  atomic.Int32
	sending sync.WaitGroup // exchanges that are still to be answered or accepted
	running sync.WaitGroup // all goroutines

	mu      sync.Mutex
	barrier <-chan struct{} // what the next message waits for, if anything
	begun   bool            // a handshake has succeeded
	closing bool
}

// A session is what the handshake of the old era has settled.
type session struct{ id, version string }

func (s *session) fields(header []field) []field {
	if s.id != "" {
		header = append(header, field{mcp.HeaderSession, s.id})
	}
	if s.version != "" {
		header = append(header, field{mcp.HeaderVersion, s.version})
	}
	return header
}

// Open is the server as an [rpc.End].
func (s *Server) Open(client rpc.Conn) (rpc.Conn, error) {
	c := &conn{server: s, client: client, idle: make(chan *exchange), pace: newPacer()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.self = rpc.NewPeer(c)
	c.session.Store(&session{})
	return c, nil
}

func (c *conn) Send(m *rpc.Message) {
	x := &exchange{message: m, version: mcp.Version(m)}
	if m.Kind == rpc.Request {
		if refusal := c.force(x); refusal != nil {
			c.pass(m.Fail(refusal))
			return
		}
	}
	if call, open := c.calls.Take(m.Cancels()); open {
		if x.withdraws = call.Value; call.Value.version != "" && c.legacy.endpoint.Load() == nil {
			call.Value.cancel() // in the new era, hanging up is the cancellation
			return
		}
	} else if m.Cancels() != "" && c.modern.Load() {
		return
	}
	c.pace.admit()
	c.start(x)
}

// start hands x to a worker. Requests overtake each other, but nothing overtakes
// a notification, which may change what follows and is accepted at once.
func (c *conn) start(x *exchange) {
	m := x.message
	x.ctx, x.cancel = context.WithCancel(c.ctx)
	c.pace.reserve(x)
	c.mu.Lock()
	var err error
	switch {
	case c.closing:
		err = unsent{errClosed}
	case m.Kind == rpc.Request:
		err = c.calls.Add(m, x)
	}
	if err == nil {
		x.after = c.barrier
		if m.Kind == rpc.Notification {
			x.accepted = make(chan struct{})
			c.barrier = x.accepted
		}
		c.dispatch(x)
	}
	c.mu.Unlock()
	if err != nil {
		x.cancel()
		x.uploaded()
		if m.Kind == rpc.Request {
			c.pass(failure(m, err))
		}
	}
}

// dispatch prefers a worker that waits, whose stack has already grown.
func (c *conn) dispatch(x *exchange) {
	c.sending.Add(1)
	c.pace.waiting.Add(1)
	select {
	case c.idle <- x:
	default:
		c.running.Go(func() { c.work(x) })
	}
}

func (c *conn) work(x *exchange) {
	for x != nil {
		c.run(x)
		if x = nil; c.idlers.Add(1) <= crowd {
			x = <-c.idle
		}
		c.idlers.Add(-1)
	}
}

// receive takes what the server has sent in answer to x, or on a stream of its
// own if x is nil.
func (c *conn) receive(m *rpc.Message, x *exchange) {
	if x != nil && m.ID == "" && m.Method == "" && (m.Kind == rpc.Response || m.Kind == rpc.Invalid && m.Fault.Code != rpc.CodeParse) {
		m = x.claim(m)
	}
	if m.Kind == rpc.Response { // the usual case, spared a closure
		c.route(m, x)
	} else if err := rpc.Deliver(m, rpc.Funcs{OnSend: func(m *rpc.Message) { c.route(m, x) }}, c); err != nil {
		diag.Printf("dropped what the server sent: %v", err)
	}
}

func (c *conn) route(m *rpc.Message, via *exchange) {
	if m.Kind != rpc.Response {
		if via != nil {
			m = m.WithRelated(via.message.ID)
		}
		c.client.Send(m)
		return
	}
	call, open := c.calls.Take(m.ID)
	if !open {
		diag.Debugf("dropped an answer to %s, which is not an open request", cmp.Or(m.ID, "null"))
		return
	}
	x := call.Value
	if x == via {
		x.answered = true
	} else if c.legacy.endpoint.Load() == nil {
		x.cancel()
	}
	if again := c.correct(x, m); again != nil {
		c.start(again)
		return
	}
	switch {
	case m.Error != "":
	case x.message.Method == mcp.Initialize:
		c.begin(m.Result)
	case x.message.Method == mcp.ListTools && x.version != "":
		m = c.server.tools.learn(m)
	}
	c.pass(m)
}

// pass hands a response to whoever asked.
func (c *conn) pass(reply *rpc.Message) {
	if !c.self.Claim(reply) {
		c.client.Send(reply)
	}
}

func (c *conn) Close(cause error) { c.end(cause != nil, nil) }

// lose hangs up for cause. Calls on their way may still learn that they did not run.
func (c *conn) lose(cause error) { c.end(false, cause) }

func (c *conn) end(hurry bool, cause error) {
	if hurry {
		c.cancel()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return
	}
	c.closing = true
	close(c.idle)
	go func() {
		timer := time.AfterFunc(flushWait, c.cancel)
		c.sending.Wait()
		timer.Stop()
		c.cancel()
		c.self.Abandon(cause)
		c.running.Wait()
		if hurry {
			c.endSession(hurryWait)
		} else if cause == nil {
			c.endSession(deleteWait)
		}
		c.client.Close(cause)
	}()
}

func (c *conn) endSession(wait time.Duration) {
	session := c.session.Load()
	if session.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	response, err := c.server.do(ctx, &request{method: http.MethodDelete, url: c.server.url, header: session.fields(nil), background: true})
	if err != nil {
		diag.Debugf("ending the session: %v", err)
		return
	}
	response.Body.Close()
}

// sleep reports whether d has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
