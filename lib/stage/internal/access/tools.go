package access

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// Tools remembers what a stage has concluded from the definition of each tool
// of one server. The zero value is ready, and it is safe for concurrent use.
type Tools[T any] struct {
	mu       sync.Mutex
	byName   map[string]T
	complete bool
	changes  int // counts the calls of Forget
}

// Get returns what is known of a tool.
func (t *Tools[T]) Get(name string) (value T, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, known = t.byName[name]
	return value, known
}

// Set notes a tool on a page that passes to the client.
func (t *Tools[T]) Set(name string, value T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil || len(t.byName) > mcp.MaxEntries {
		t.byName, t.complete = map[string]T{}, false
	}
	t.byName[strings.Clone(name)] = value
}

// Forget drops all. Call it when the server says that its tools have changed.
func (t *Tools[T]) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byName, t.complete = nil, false
	t.changes++
}

// Complete reports whether the whole list has been fetched since it last changed.
func (t *Tools[T]) Complete() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.complete
}

// Fetch asks the server for its tools in the era of request, and returns what
// read makes of them. It remembers that, unless the tools have changed meanwhile.
// It waits, so it must run as a task of the stage's gate.
func (t *Tools[T]) Fetch(
	link *rpc.Link, request *rpc.Message, read func(definitions []string) map[string]T,
) (map[string]T, error) {
	ctx, cancel := WithListTimeout(link.Ctx)
	defer cancel()
	t.mu.Lock()
	before := t.changes
	t.mu.Unlock()
	definitions, err := mcp.FetchList(ctx, link.Server, mcp.Tools, mcp.ParamsLike(request))
	if err != nil {
		return nil, err
	}
	byName := read(definitions)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changes == before {
		t.byName, t.complete = maps.Clone(byName), true
	}
	return byName, nil
}

// WithListTimeout bounds the wait for a list that a decision needs.
func WithListTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, time.Minute, errors.New("the server did not answer within a minute"))
}
