package era

import (
	"cmp"
	"errors"
	"sync/atomic"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// A restartable is a server that can be replaced by a new instance, unseen by
// the stages before it. That happens in two cases:
//
//   - Some old servers exit when their first request is not the handshake, and so
//     a probe ends them. Such a server is started once more. We then refuse probes
//     for it until it has had its handshake.
//   - The downgrade calls restart.
type restartable struct {
	next   rpc.End
	client rpc.Conn

	current atomic.Pointer[instance]
	opened  atomic.Bool // the conversation is past its first requests, so an exit is final

	mu      rpc.Mutex
	closed  bool
	probed  bool
	opening rpc.Calls[struct{}] // probes, pings and the handshake that await their response
	refusal error               // the answer to probes, once an instance has exited at one
}

// An instance is one run of the server.
type instance struct {
	rpc.Conn
	retired atomic.Bool   // restart has closed it, so its messages are dropped
	ended   chan struct{} // closed when a retired instance has hung up
}

// open is the [rpc.End] of r, and is called once.
func (r *restartable) open(client rpc.Conn) (rpc.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.client = client
	return r, r.start()
}

// start opens a new instance. The lock must be held.
func (r *restartable) start() (err error) {
	server := &instance{ended: make(chan struct{})}
	server.Conn, err = r.next(rpc.Funcs{
		OnSend:  func(m *rpc.Message) { r.fromServer(server, m) },
		OnClose: func(cause error) { r.hungUp(server, cause) },
	})
	if err == nil {
		r.current.Store(server)
	}
	return err
}

var errRestart = errors.New("the server is being restarted")

// restart closes the server, waits for its end, and starts it again. No request
// may be open. It reports false if the conversation has ended instead.
func (r *restartable) restart() bool {
	old := r.current.Load()
	r.mu.Lock()
	closed := r.closed
	old.retired.Store(!closed)
	r.mu.Unlock()
	if closed {
		return false
	}
	old.Close(errRestart)
	<-old.ended

	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	if !r.closed {
		err = r.start()
	}
	if r.closed || err != nil {
		r.mu.After(func() { r.client.Close(err) })
		return false
	}
	return true
}

func (r *restartable) Send(m *rpc.Message) {
	if r.opened.Load() {
		r.current.Load().Send(m)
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
		_ = r.opening.Add(m, struct{}{}) // the front refuses a repeated id
	case m.Method == mcp.Initialize && r.probed && r.refusal == nil:
		// The server may be exiting because of the probe already.
		_ = r.opening.Add(m, struct{}{})
	default:
		r.opened.Store(true)
	}
	r.mu.Post(r.current.Load(), m)
}

func (r *restartable) fromServer(server *instance, m *rpc.Message) {
	if server.retired.Load() {
		return
	}
	if m.Kind == rpc.Response {
		call, open := r.opening.Take(m.ID)
		if open && m.Error == "" && call.Request.Method != mcp.Ping {
			r.mu.Lock()
			r.opened.Store(true)
			r.mu.Unlock()
		}
	}
	r.client.Send(m)
}

func (r *restartable) hungUp(server *instance, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if server.retired.Load() {
		close(server.ended)
		return
	}
	endedAtProbe := !r.opened.Load() && r.probed && r.refusal == nil
	if !endedAtProbe || r.start() != nil {
		r.closed = true
		r.mu.After(func() { r.client.Close(cause) })
		return
	}
	r.refusal = rpc.Errorf(rpc.CodeMethodNotFound,
		"the server does not take %s: %v", mcp.Discover, cmp.Or(cause, rpc.ErrHungUp))
	for _, call := range r.opening.Close(nil) {
		if call.Request.Method == mcp.Initialize {
			r.opened.Store(true)
			r.mu.Post(r.current.Load(), call.Request)
		} else {
			r.mu.Post(r.client, call.Request.Fail(r.refusal))
		}
	}
}

func (r *restartable) Close(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.opened.Store(true)
	server := r.current.Load()
	r.mu.After(func() { server.Close(cause) })
}
