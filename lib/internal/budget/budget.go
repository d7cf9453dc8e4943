// Package budget is the one means of back-pressure: a bound on the bytes that
// are held between a reader and a slower writer.
//
// Whoever takes in a message adds its size, and releases that once the message
// is gone. While the budget is used up, the reader waits or refuses.
package budget

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Budget counts bytes against a limit. It is safe for concurrent use.
//
// A message of any size is admitted while some of the budget is left. So a large
// message never starves, and the bytes held stay below the limit plus one message.
type Budget struct {
	limit int64
	used  atomic.Int64

	mu    sync.Mutex
	freed chan struct{} // closed when the budget stops being full; nil if nobody waits
}

// New returns a budget of limit bytes.
func New(limit int) *Budget { return &Budget{limit: int64(limit)} }

// Used returns the bytes that are held.
func (b *Budget) Used() int { return int(b.used.Load()) }

// Full reports whether the budget is used up.
func (b *Budget) Full() bool { return b.used.Load() >= b.limit }

// Add counts n bytes that are held already, whether or not the budget is full.
func (b *Budget) Add(n int) { b.used.Add(int64(n)) }

// TryAcquire adds n bytes and reports true, unless the budget is full.
func (b *Budget) TryAcquire(n int) bool {
	for {
		used := b.used.Load()
		if used >= b.limit {
			return false
		}
		if b.used.CompareAndSwap(used, used+int64(n)) {
			return true
		}
	}
}

// Acquire waits until the budget is not full, and then adds n bytes. If ctx ends
// first, it adds nothing and returns the cause.
func (b *Budget) Acquire(ctx context.Context, n int) error {
	for !b.TryAcquire(n) {
		if err := b.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Wait returns when the budget is not full, or with the cause of ctx's end.
func (b *Budget) Wait(ctx context.Context) error {
	for b.Full() {
		freed := b.nextRelease()
		if !b.Full() { // a release came before the channel was there
			break
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (b *Budget) nextRelease() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed == nil {
		b.freed = make(chan struct{})
	}
	return b.freed
}

// Release gives back n bytes.
func (b *Budget) Release(n int) {
	used := b.used.Add(-int64(n))
	wasFull := used+int64(n) >= b.limit
	if !wasFull || used >= b.limit {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
