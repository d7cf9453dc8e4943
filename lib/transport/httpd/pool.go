package httpd

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

const (
	// maxBehind is how many bytes a caller may leave unread. Waiting for it
	// would stall the others, so beyond that its call fails.
	maxBehind = 16 << 20
	// lateLogs is how long a cancelled call may go on logging.
	lateLogs = 5 * time.Second
)

var errTooSlow = errors.New("the client fell over 16 MiB behind in reading the response")

// A pool is all stateless callers with one credential, as the one client of a
// server. They choose their ids and progress tokens without regard to each
// other, so each request goes on under a number that is never used again.
type pool struct {
	server  *rpc.Peer
	schemas *schemas
	last    atomic.Uint64
	calls   rpc.Calls[*caller] // by our numbers

	mu sync.Mutex
	// logging has the calls that asked for logs, since a log does not say whose it is.
	logging map[rpc.ID]struct{}
}

// A caller is one stateless request.
type caller struct {
	id, token rpc.ID // as the client knows them
	stream    *stream
	events    bool // it takes notifications
	logs      bool // and asked for logs
}

func newPool(server *rpc.Peer) *pool {
	return &pool{server: server, schemas: newSchemas(server), logging: map[rpc.ID]struct{}{}}
}

// open returns m as the server is to get it, with a call open for it.
func (p *pool) open(m *rpc.Message, c *caller) (*rpc.Message, error) {
	id := rpc.ID(strconv.FormatUint(p.last.Add(1), 10))
	// As slices they would keep m in memory, beside its copy.
	c.id, c.token = rpc.ID(strings.Clone(string(m.ID))), rpc.ID(strings.Clone(string(m.ProgressToken())))
	c.logs = raw.String(m.Member("_meta"), mcp.KeyLogLevel) != ""
	if c.token != "" {
		m = m.WithParams(raw.Set(m.Params, string(id), "_meta", "progressToken"))
	}
	m = m.WithID(id)
	if c.logs {
		p.setLogging(id, true)
	}
	return m, p.calls.Add(m, c)
}

// settle ends a call with reply, which is under our number.
func (p *pool) settle(reply *rpc.Message) {
	call, open := p.calls.Take(reply.ID)
	if !open {
		diag.Debugf("dropped an answer to %s, which is not an open request", reply.ID)
		return
	}
	if call.Value.logs {
		p.setLogging(call.Request.ID, false)
	}
	answer(call, reply)
}

func answer(call rpc.Call[*caller], reply *rpc.Message) {
	c := call.Value
	if call.Request.Method == mcp.Listen && raw.Get(reply.Member("_meta"), mcp.KeySubscription) != "" {
		reply = reply.WithResult(raw.Set(reply.Result, string(c.id), "_meta", mcp.KeySubscription))
	}
	c.stream.end(reply.WithID(c.id))
}

// cancel withdraws a call if it is still open.
func (p *pool) cancel(id rpc.ID, cause error) {
	call, open := p.calls.Take(id)
	if !open {
		return
	}
	if call.Value.logs {
		time.AfterFunc(lateLogs, func() { p.setLogging(id, false) })
	}
	answer(call, call.Request.Fail(cause))
	p.server.Send(rpc.NewCancel(id, cause.Error()))
}

func (p *pool) setLogging(id rpc.ID, on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if on {
		p.logging[id] = struct{}{}
	} else {
		delete(p.logging, id)
	}
}

// soleLogger returns the call that a log must belong to, or "" if that is in doubt.
func (p *pool) soleLogger() rpc.ID {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.logging) == 1 {
		for id := range p.logging {
			return id
		}
	}
	return ""
}

func (p *pool) fromServer(m *rpc.Message) {
	switch {
	case m.Kind == rpc.Response:
		p.settle(m)
	case m.Kind == rpc.Request:
		p.server.Send(m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "a stateless client cannot be sent %s", m.Method)))
	case m.Method == rpc.MethodCancelled: // is how a server ends a listen
		if call, open := p.calls.Get(m.Cancels()); open && call.Request.Method == mcp.Listen {
			p.settle(mcp.EndListen(call.Request))
		}
	default:
		p.notify(m)
	}
}

// notify passes a notification to the one caller that it is for, if that is certain.
func (p *pool) notify(m *rpc.Message) {
	switch {
	case m.Method == mcp.ToolsChanged:
		p.schemas.forget()
	case m.Method == mcp.Log && m.Related == "":
		m = m.WithRelated(p.soleLogger())
	}
	call, open := ownerOf(m, &p.calls)
	c := call.Value
	switch {
	case !open:
		diag.Debugf("dropped %s, since it is not certain which request it is for", m.Method)
		return
	case !c.events:
		return
	case m.Method == mcp.Progress:
		m = m.WithParams(raw.Set(m.Params, string(c.token), "progressToken"))
	case mcp.SubscriptionOf(m) != "":
		m = mcp.Subscription{ID: c.id}.Tag(m)
	}
	if !c.stream.offer(m, maxBehind) {
		p.cancel(call.Request.ID, errTooSlow)
	}
}

func (p *pool) busy() bool {
	return slices.ContainsFunc(p.calls.All(), func(call rpc.Call[*caller]) bool { return call.Request.Method != mcp.Listen })
}

func (p *pool) stop(cause error) {
	for _, call := range p.calls.Close(cause) {
		if call.Request.Method == mcp.Listen && (errors.Is(cause, errSessionEnded) || errors.Is(cause, errStopping)) {
			answer(call, mcp.EndListen(call.Request))
		} else {
			answer(call, call.Request.Fail(cause))
		}
	}
}
