package toolserver

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// maxRunning bounds the requests that are served at once. Beyond it the client
// is not read from, so that a flood of calls cannot fill memory.
const maxRunning = 1024

var errCancelled = errors.New("the client cancelled the call")

// Open is an [rpc.End].
func (s *Server) Open(client rpc.Conn) (rpc.Conn, error) {
	c := &conn{Server: s, client: client, info: raw.Marshal(s.Info), slots: make(chan struct{}, maxRunning)}
	return c, nil
}

// A conn is one conversation.
type conn struct {
	*Server
	client rpc.Conn
	info   string

	calls rpc.Calls[context.CancelCauseFunc]
	slots chan struct{} // holds a value for each request that is being served
	once  sync.Once
}

func (c *conn) Send(m *rpc.Message) {
	if call, open := c.calls.Take(m.Cancels()); open {
		call.Value(errCancelled)
	}
	if m.Kind != rpc.Request {
		return
	}
	if err := mcp.CheckModern(m); err != nil {
		c.client.Send(m.Fail(err))
		return
	}
	if m.Method == mcp.Listen { // nothing here ever changes
		c.client.Send(mcp.Grant(m, "").Acknowledge())
		return
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	if err := c.calls.Add(m, cancel); err != nil {
		cancel(nil)
		c.client.Send(m.Fail(err))
		return
	}
	c.slots <- struct{}{}
	go func() {
		defer func() { <-c.slots }()
		defer cancel(nil)
		c.serve(ctx, m)
	}()
}

func (c *conn) serve(ctx context.Context, request *rpc.Message) {
	result, err := c.answer(ctx, request)
	if ctx.Err() != nil {
		return
	}
	if _, open := c.calls.Take(request.ID); !open {
		return
	}
	if err != nil {
		c.client.Send(request.Fail(err))
		return
	}
	c.client.Send(request.Reply(mcp.Finish(request.Method, result, c.info)))
}

// Close hangs up once every tool has returned, and so has ended what it started.
func (c *conn) Close(cause error) {
	c.once.Do(func() {
		for _, call := range c.calls.Close(cause) {
			call.Value(cmp.Or(cause, rpc.ErrHungUp))
		}
		go func() {
			for range maxRunning {
				c.slots <- struct{}{}
			}
			for range maxRunning {
				<-c.slots
			}
			c.client.Close(cause)
		}()
	})
}
