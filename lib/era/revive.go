package era

import (
	"cmp"
	"sync/atomic"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// revive gives a second start to a server that ends at a probe, as old ones do
// that want the handshake first. Until that handshake, probes are refused for it.
func revive(next rpc.End) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		r := &reviver{next: next, client: client}
		r.mu.Lock()
		defer r.mu.Unlock()
		return r, r.start()
	}
}

type reviver struct {
	next   rpc.End
	client rpc.Conn
	over   atomic.Bool // the server has had more than an opening, and is no longer replaced

	mu      rpc.Mutex
	server  rpc.Conn
	probed  bool
	opening rpc.Calls[struct{}]
	refusal error // for probes, once a server has died of one
}

func (r *reviver) start() error {
	server, err := r.next(rpc.Funcs{OnSend: r.fromServer, OnClose: r.hungUp})
	if err == nil {
		r.server = server
	}
	return err
}

func (r *reviver) Send(m *rpc.Message) {
	if r.over.Load() {
		r.server.Send(m)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case m.Kind != rpc.Request:
		r.opening.Take(m.Cancels())
	case m.Method == mcp.Discover, m.Method == mcp.Ping:
		if r.refusal != nil {
			r.mu.Post(r.client, m.Fail(r.refusal))
			return
		}
		r.probed = true
		_ = r.opening.Add(m, struct{}{}) // a repeated id is the front's to refuse
	case m.Method == mcp.Initialize && r.probed && r.refusal == nil: // it may be dying already
		_ = r.opening.Add(m, struct{}{})
	default:
		r.over.Store(true)
	}
	r.mu.Post(r.server, m)
}

func (r *reviver) fromServer(m *rpc.Message) {
	if m.Kind == rpc.Response {
		if call, open := r.opening.Take(m.ID); open && m.Error == "" && call.Request.Method != mcp.Ping {
			r.mu.Lock()
			r.over.Store(true)
			r.mu.Unlock()
		}
	}
	r.client.Send(m)
}

func (r *reviver) hungUp(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over.Load() || !r.probed || r.refusal != nil || r.start() != nil {
		r.mu.After(func() { r.client.Close(cause) })
		return
	}
	r.refusal = rpc.Errorf(rpc.CodeMethodNotFound, "the server does not take %s: %v", mcp.Discover, cmp.Or(cause, rpc.ErrHungUp))
	for _, call := range r.opening.Close(nil) {
		if call.Request.Method == mcp.Initialize {
			r.over.Store(true)
			r.mu.Post(r.server, call.Request)
		} else {
			r.mu.Post(r.client, call.Request.Fail(r.refusal))
		}
	}
}

func (r *reviver) Close(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.over.Store(true)
	r.mu.After(func() { r.server.Close(cause) })
}
