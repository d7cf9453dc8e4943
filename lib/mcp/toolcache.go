package mcp

import (
	"context"
	"sync"

	"mcpipe/lib/rpc"
)

// A Catalog keeps what a stage has made of a server's tool list. It is safe
// for concurrent use.
type Catalog[T any] struct {
	server *rpc.Peer
	build  func(tools []string) T

	mu    sync.Mutex
	fetch *fetch[T] // nil when the list must be asked for
}

// A fetch is one walk of the list, which callers share.
type fetch[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// NewCatalog returns a Catalog that calls build with the JSON text of each
// tool, whenever it has fetched the list.
func NewCatalog[T any](server *rpc.Peer, build func(tools []string) T) *Catalog[T] {
	return &Catalog[T]{server: server, build: build}
}

// Get returns the value for the current list, and fetches that first if need
// be, with params as for [FetchList]. It waits as [rpc.Peer.Call] does.
func (c *Catalog[T]) Get(ctx context.Context, params string) (T, error) {
	c.mu.Lock()
	f := c.fetch
	if f == nil {
		f = &fetch[T]{done: make(chan struct{})}
		c.fetch = f
		go c.run(context.WithoutCancel(ctx), f, params) // it ends with the server
	}
	c.mu.Unlock()
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

func (c *Catalog[T]) run(ctx context.Context, f *fetch[T], params string) {
	defer close(f.done)
	tools, err := FetchList(ctx, c.server, Tools, params)
	if err != nil {
		f.err = err
		c.Forget()
		return
	}
	f.value = c.build(tools)
}

// Peek returns the value if it is at hand, and never waits.
func (c *Catalog[T]) Peek() (value T, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetch == nil {
		return value, false
	}
	select {
	case <-c.fetch.done:
		return c.fetch.value, true
	default:
		return value, false
	}
}

// Forget drops the list. Call it when the server says that its tools changed.
func (c *Catalog[T]) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetch = nil
}
