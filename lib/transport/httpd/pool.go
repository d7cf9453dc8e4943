package httpd

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

var errTooSlow = errors.New("the client fell over 16 MiB behind in reading the response")

// A pool is the stateless requests of one caller, which share a server. Each
// request is a client of the multiplexer. So is the pool itself, which keeps the
// server running between requests.
type pool struct {
	*conversation
	monitor   *monitor
	schemas   *schemas
	hasServed atomic.Bool // some request has had a result

	mu      sync.Mutex
	calls   map[*statelessCall]struct{}
	stopped error
}

// A statelessCall is one request. To the multiplexer it is a client's Conn.
type statelessCall struct {
	pool *pool
	// request has only the id and the method, since the multiplexer copies the text, which may be large.
	request     rpc.Message
	record      record
	stream      *stream
	takesEvents bool
	server      rpc.Conn
	finished    atomic.Bool
}

func newPool(c *conversation, monitor *monitor) *pool {
	return &pool{conversation: c, monitor: monitor, schemas: newSchemas(c.server), calls: map[*statelessCall]struct{}{}}
}

// open returns a call for m, which is not sent yet.
func (p *pool) open(x *exchange, m *rpc.Message, stream *stream) (*statelessCall, error) {
	call := &statelessCall{
		pool:        p,
		request:     rpc.Message{ID: rpc.ID(strings.Clone(string(m.ID))), Method: strings.Clone(m.Method)},
		record:      p.monitor.describe(&x.origin, m).clone(),
		stream:      stream,
		takesEvents: x.acceptsEvents(),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped != nil {
		return nil, p.stopped
	}
	var err error
	if call.server, err = p.end(call); err != nil {
		return nil, err
	}
	p.calls[call] = struct{}{}
	return call, nil
}

// Send takes a message of the server.
func (c *statelessCall) Send(m *rpc.Message) {
	c.pool.throttle(m)
	if m.Kind == rpc.Response {
		c.finish(m, nil)
		return
	}
	if m.Method == mcp.ToolsChanged {
		c.pool.schemas.forget()
	}
	if c.takesEvents && !c.stream.offer(m) {
		c.Close(errTooSlow)
	}
}

// Close fails the call, and cancels it on the server, unless it has finished.
func (c *statelessCall) Close(cause error) {
	if !c.finished.Load() {
		cause = cmp.Or(cause, rpc.ErrHungUp)
		c.finish(c.request.Fail(cause), cause)
	}
}

// finish gives the call its one reply. If the server has not answered, cause says why.
func (c *statelessCall) finish(reply *rpc.Message, cause error) {
	if c.finished.Swap(true) {
		return
	}
	p := c.pool
	if reply.Error == "" {
		p.hasServed.Store(true)
	}
	c.record.status, c.record.outcome = statusOf(c.request.Method, reply.Err()), outcomeOf(reply)
	if errors.Is(cause, errClientGone) {
		c.record.outcome = outcomeCancelled
	}
	p.monitor.call(&c.record)
	c.stream.end(reply)

	p.mu.Lock()
	server := c.server
	p.mu.Unlock()
	server.Close(cause)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.calls, c)
}

// fromServer drops a message for the pool itself, which asks only for lists of tools.
func (p *pool) fromServer(*rpc.Message) {}

func (p *pool) busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for call := range p.calls {
		if call.request.Method != mcp.Listen && !call.finished.Load() {
			return true
		}
	}
	return false
}

func (p *pool) stop(cause error) {
	p.mu.Lock()
	p.stopped = cause
	calls := slices.Collect(maps.Keys(p.calls))
	p.mu.Unlock()
	isOrderly := errors.Is(cause, errSessionEnded) || errors.Is(cause, errStopping)
	for _, call := range calls {
		if call.request.Method == mcp.Listen && isOrderly {
			call.finish(mcp.EndListen(&call.request), cause)
		}
		call.Close(cause)
		call.server.Close(cause) // so that the pool is the last to leave, and learns when the server has gone
	}
}
