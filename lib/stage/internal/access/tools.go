package access

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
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
// If request calls an unlisted subcommand, that gets the value of its parent.
// Fetch waits, so it must run as a task of the stage's gate.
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
	name := raw.String(request.Member("name"))
	if _, listed := byName[name]; !listed {
		if value, found := byName[parentOf(name, definitions)]; found {
			byName[strings.Clone(name)] = value
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changes == before {
		t.byName, t.complete = maps.Clone(byName), true
	}
	return byName, nil
}

// parentOf returns the nearest listed command of which name may be a subcommand, or
// else name. mcp-exec does not list the deepest ones, though their parent's argv reaches them.
func parentOf(name string, definitions []string) string {
	parent := ""
	for _, definition := range definitions {
		other := raw.String(definition, "name")
		if len(other) > len(parent) && strings.HasPrefix(name, other+"_") && fold.IsCommand(definition) {
			parent = other
		}
	}
	return cmp.Or(parent, name)
}

// WithListTimeout bounds the wait for a list that a decision needs.
func WithListTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, time.Minute, errors.New("the server did not answer within a minute"))
}
