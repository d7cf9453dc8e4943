package httpd

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/budget"
)

// budgetFor returns how many bytes of large messages may be held at once. One such
// budget is for the bodies of all requests, and one for each conversation's responses.
func budgetFor(limit int) int { return max(4*limit, 64<<20) }

var errOverBudget = errors.New("the bodies of open requests are at their limit")

// Over HTTP/2, a body that waits takes some of its connection's window from the
// bodies that it waits for. So only a few may wait, and they cannot use up the window.
const (
	maxWaiters       = 4
	streamWindow     = 768 << 10
	connectionWindow = (maxWaiters + 1) * streamWindow
)

// A bodyBudget bounds the large bodies of open requests.
type bodyBudget struct {
	*budget.Budget
	size    int
	waiters atomic.Int32 // over HTTP/2
}

func newBodyBudget(size int) *bodyBudget { return &bodyBudget{Budget: budget.New(size), size: size} }

// grow reserves size bytes in all for the body of x, which may come to need most.
// It reports whether the budget had them, or soon did.
func (b *bodyBudget) grow(x *exchange, size, most int) bool {
	if size <= max(x.reserved, chunkSize) {
		return true
	}
	if b.TryAcquire(size - x.reserved) {
		x.reserved = size
		return true
	}
	b.shrink(x, 0) // or bodies could wait for each other
	if x.r.ProtoMajor > 1 {
		waiters := b.waiters.Add(1)
		defer b.waiters.Add(-1)
		if waiters > maxWaiters {
			return false
		}
	}
	// The wait is not the client's fault. Its next chunk gets a new deadline.
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Time{})
	ctx, cancel := context.WithTimeout(x.r.Context(), stallTimeout)
	defer cancel()
	if b.Acquire(ctx, most) != nil {
		return false
	}
	x.reserved = most
	return true
}

// shrink gives back what x has reserved beyond size.
func (b *bodyBudget) shrink(x *exchange, size int) {
	if x.reserved > size {
		b.Release(x.reserved - size)
		x.reserved = size
	}
}
