package remote

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/lenient"
)

// How long a conversation that is ending waits.
const (
	flushWait  = 2 * time.Second        // for messages on their way
	deleteWait = 2 * time.Second        // for the server to delete the session
	hurryWait  = 500 * time.Millisecond // for that, after a signal
)

var errClosed = errors.New("the conversation with the server has ended")

// A conn is one conversation. Each message travels in an exchange of its own, on
// a worker's goroutine.
type conn struct {
	server *Server
	client rpc.Conn        // package lenient, on the client's behalf
	self   *rpc.Peer       // for requests of our own
	ctx    context.Context // ends every exchange and stream
	cancel context.CancelFunc

	calls   rpc.Calls[*exchange]
	session atomic.Pointer[session] // never nil
	modern  atomic.Bool             // the client has spoken the new era
	legacy  legacyStream

	// streamLost is closed when the stream of the GET breaks off, and what was due
	// on it may be lost. It is nil while there is to be no such stream.
	streamLost      atomic.Pointer[chan struct{}]
	answersOnStream atomic.Bool // the server has put an answer there

	pressure *backPressure
	idle     chan *exchange // to a worker that waits
	idlers   atomic.Int32
	sending  sync.WaitGroup // exchanges that are still to be answered or accepted
	running  sync.WaitGroup // all goroutines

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
	c := &conn{server: s, self: rpc.NewPeer(nil), idle: make(chan *exchange), pressure: newBackPressure()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.session.Store(&session{})
	end := lenient.Wrap(func(client rpc.Conn) (rpc.Conn, error) {
		c.client = client
		return c, nil
	})
	if err := c.self.Open(end, client.Send, client.Close); err != nil {
		return nil, err
	}
	return c.self.Conn, nil
}

func (c *conn) Send(m *rpc.Message) {
	x := &exchange{message: m, version: mcp.Version(m)}
	if m.Kind == rpc.Request {
		if refusal := c.pinVersion(x); refusal != nil {
			c.client.Send(m.Fail(refusal))
			return
		}
	}
	call, open := c.calls.Take(m.Cancels())
	if open {
		x.cancels = call.Value
		if call.Value.version != "" && c.legacy.endpoint.Load() == nil {
			call.Value.cancel() // in the new era, hanging up is the cancellation
			return
		}
	} else if m.Cancels() != "" && c.modern.Load() {
		return
	}
	c.pressure.delay()
	c.start(x)
}

// start hands x to a worker. Requests may overtake each other. Nothing overtakes a
// notification: it may change what follows, and the server accepts it at once.
func (c *conn) start(x *exchange) {
	m := x.message
	x.ctx, x.cancel = context.WithCancel(c.ctx)
	c.pressure.reserve(x)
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
			c.client.Send(failure(m, err))
		}
	}
}

// dispatch prefers a worker that waits, whose stack has already grown.
func (c *conn) dispatch(x *exchange) {
	c.sending.Add(1)
	c.pressure.pending.Add(1)
	select {
	case c.idle <- x:
	default:
		c.running.Go(func() { c.work(x) })
	}
}

func (c *conn) work(x *exchange) {
	for x != nil {
		c.run(x)
		x = nil
		idlers := c.idlers.Add(1)
		if idlers <= busyCalls {
			x = <-c.idle
		}
		c.idlers.Add(-1)
	}
}

func (c *conn) Close(cause error) { c.end(cause != nil, nil) }

// hangUp hangs up for cause. Calls on their way may still learn that they did not run.
func (c *conn) hangUp(cause error) { c.end(false, cause) }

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
	r := &request{method: http.MethodDelete, url: c.server.url, header: session.fields(nil), background: true}
	response, err := c.server.do(ctx, r)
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
