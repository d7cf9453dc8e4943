package daemon

import (
	"net"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/budget"
	"mcpipe/lib/rpc"
)

// farewellTimeout is how long a client has to read the daemon's last messages.
const farewellTimeout = time.Second

// A client is a registry that is connected to the daemon, as the server's Conn.
type client struct {
	conn       net.Conn
	out        *rpc.Writer
	queue      *rpc.Gate      // runs the writes in order, off the server's goroutine
	backlog    *budget.Budget // counts what is in the queue
	lastAnswer atomic.Pointer[time.Time]

	// server is nil until the client speaks. Its reader sets it, under the daemon's lock.
	server rpc.Conn
}

func newClient(conn net.Conn, limit int) *client {
	out := rpc.NewWriter(conn, func(error) { conn.Close() })
	return &client{conn: conn, out: out, queue: rpc.NewGate(nil), backlog: budget.New(limit)}
}

// Send never waits, since that would stall the other clients. A client that
// falls too far behind is hung up on.
func (c *client) Send(m *rpc.Message) {
	if m.Kind == rpc.Response {
		c.lastAnswer.Store(new(time.Now()))
	}
	if !c.backlog.TryAcquire(len(m.Text)) {
		c.conn.Close()
		return
	}
	c.queue.Defer(func() {
		c.out.Send(m)
		c.backlog.Release(len(m.Text))
	})
}

// Close does nothing. When the server hangs up, the daemon dismisses all clients.
func (*client) Close(error) {}

// dismiss sends a last message, and hangs up.
func (c *client) dismiss(farewell *rpc.Message) {
	defer c.conn.Close()
	_ = c.conn.SetWriteDeadline(time.Now().Add(farewellTimeout))
	c.Send(farewell)
	queued := make(chan struct{})
	c.queue.Defer(func() { close(queued) })
	<-queued
	_ = c.out.Wait() // it may have left
}
