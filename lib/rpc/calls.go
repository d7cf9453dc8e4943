package rpc

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"mcpipe/lib/raw"
)

// A Call is a request that awaits its response. Value is whatever its owner keeps with it.
type Call[T any] struct {
	Request *Message
	Value   T

	token ID
	order uint64
}

// Calls is the table of open calls in one direction of one conversation.
// Whoever takes a call out owes it its one answer. The zero table is ready,
// and it is safe for concurrent use.
type Calls[T any] struct {
	count atomic.Int64 // len(open); most stages' tables are empty most of the time

	mu     sync.Mutex
	open   map[ID]Call[T]
	tokens map[ID]ID // progress token to request id
	added  uint64
	closed error
}

// Add opens a call. It fails if the id is in use or the table is closed, with
// the error to answer the request with.
func (c *Calls[T]) Add(request *Message, value T) error {
	id, token := request.ID.Key(), request.ProgressToken().Key()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed != nil {
		return c.closed
	}
	if _, used := c.open[id]; used {
		return Errorf(CodeInvalidRequest, "the id %s belongs to a request that is still open; give each its own", request.ID)
	}
	if c.open == nil {
		c.open, c.tokens = map[ID]Call[T]{}, map[ID]ID{}
	}
	c.added++
	c.open[id] = Call[T]{Request: request, Value: value, token: token, order: c.added}
	c.count.Add(1)
	if token != "" {
		c.tokens[token] = id
	}
	return nil
}

// Take ends the call with this id, on its response or its cancellation.
func (c *Calls[T]) Take(id ID) (Call[T], bool) {
	if id == "" || c.Len() == 0 {
		return Call[T]{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key, call, ok := c.find(id)
	if ok {
		delete(c.open, key)
		c.count.Add(-1)
		if call.token != "" && c.tokens[call.token] == key {
			delete(c.tokens, call.token)
		}
	}
	return call, ok
}

// Get returns the open call with this id.
func (c *Calls[T]) Get(id ID) (Call[T], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, call, ok := c.find(id)
	return call, ok
}

// ByToken returns the open call that asked for progress under this token.
func (c *Calls[T]) ByToken(token ID) (Call[T], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call, ok := c.open[c.tokens[token.Key()]]
	return call, ok
}

// Len counts the open calls.
func (c *Calls[T]) Len() int { return int(c.count.Load()) }

// All returns the open calls, oldest first.
func (c *Calls[T]) All() []Call[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sorted()
}

// Close takes all open calls, oldest first. Add fails with cause from then on.
func (c *Calls[T]) Close(cause error) []Call[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := c.sorted()
	c.open, c.tokens, c.closed = nil, nil, cmp.Or(c.closed, cause, ErrHungUp)
	c.count.Store(0)
	return calls
}

func (c *Calls[T]) sorted() []Call[T] {
	calls := make([]Call[T], 0, len(c.open))
	for _, call := range c.open {
		calls = append(calls, call)
	}
	slices.SortFunc(calls, func(a, b Call[T]) int { return cmp.Compare(a.order, b.order) })
	return calls
}

// find looks up id. It also matches a number that has been through floating point:
// a JavaScript server answers the id 1.0 as 1, and rounds integers past 2^53.
func (c *Calls[T]) find(id ID) (ID, Call[T], bool) {
	key := id.Key()
	if call, ok := c.open[key]; ok {
		return key, call, true
	}
	if len(key) < len("9007199254740992") || key[0] == '"' {
		return "", Call[T]{}, false
	}
	if n, err := strconv.ParseFloat(string(key), 64); err == nil && math.Abs(n) >= 1<<53 {
		for other, call := range c.open {
			if m, err := strconv.ParseFloat(string(other), 64); err == nil && m == n {
				return other, call, true
			}
		}
	}
	return "", Call[T]{}, false
}

// Key returns a form of id that is the same for all its spellings, for use in
// maps and comparisons. It is not JSON.
func (id ID) Key() ID {
	switch s := string(id); {
	case s == "":
	case s[0] == '"':
		if strings.Contains(s, `\`) {
			return ID(`"` + raw.String(s) + `"`)
		}
	case !isInteger(s):
		if n, err := strconv.ParseFloat(s, 64); err == nil {
			return ID(strconv.FormatFloat(n, 'f', -1, 64))
		}
	}
	return id
}

func isInteger(number string) bool {
	for i := 1; i < len(number); i++ {
		if !isDigit(number[i]) {
			return false
		}
	}
	return true
}
