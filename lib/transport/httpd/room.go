package httpd

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// roomFor returns how many bytes of large messages may be held at once: of all
// requests together, and of what each conversation is writing to its clients.
// A message is large if it is over one piece.
func roomFor(limit int) int64 { return max(4*int64(limit), 64<<20) }

var errNoRoom = errors.New("the bodies of open requests are at their limit")

// An intake shares out the room for the bodies of open requests.
type intake struct {
	size int64
	free *semaphore.Weighted
	// waiters bounds the bodies that wait over HTTP/2, where each takes some of
	// its connection's window from those that it waits for.
	waiters *semaphore.Weighted
}

// The windows of HTTP/2, which the waiters cannot use up.
const (
	maxWaiters       = 4
	streamWindow     = 768 << 10
	connectionWindow = (maxWaiters + 1) * streamWindow
)

func newIntake(size int64) intake {
	return intake{size, semaphore.NewWeighted(size), semaphore.NewWeighted(maxWaiters)}
}

// reserve reports whether there is room for a body of x, or soon was.
func (in intake) reserve(x *exchange, size int64) bool {
	if size <= piece {
		return true
	}
	if !in.free.TryAcquire(size) && !in.wait(x, size) {
		return false
	}
	x.reserved = size
	return true
}

// grow is reserve for a body that turns out to need size, and may need most. If
// it must wait it holds nothing, or bodies could wait for each other.
func (in intake) grow(x *exchange, size, most int64) bool {
	if size > x.reserved && !in.free.TryAcquire(size-x.reserved) {
		in.keep(x, 0)
		return in.reserve(x, most)
	}
	x.reserved = max(x.reserved, size)
	return true
}

func (in intake) wait(x *exchange, size int64) bool {
	if x.r.ProtoMajor > 1 {
		if !in.waiters.TryAcquire(1) {
			return false
		}
		defer in.waiters.Release(1)
	}
	// The wait is not the client's fault. Its next piece gets a new deadline.
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Time{})
	ctx, cancel := context.WithTimeout(x.r.Context(), stallTimeout)
	defer cancel()
	return in.free.Acquire(ctx, size) == nil
}

// keep gives back what x has reserved beyond size.
func (in intake) keep(x *exchange, size int64) {
	if x.reserved > size {
		in.free.Release(x.reserved - size)
		x.reserved = size
	}
}

// An outflow counts the bytes of the large messages that are being written.
type outflow struct {
	mu    sync.Mutex
	freed sync.Cond
	left  int64 // of its room; one message may take it below zero
}

func newOutflow(room int64) *outflow {
	o := &outflow{left: room}
	o.freed.L = &o.mu
	return o
}

// add counts size bytes more, or fewer if that is negative.
func (o *outflow) add(size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.left -= int64(size)
	o.freed.Broadcast()
}

// await returns when some room is left. That is soon, or else the clients that
// are to blame lose their responses.
func (o *outflow) await() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.left <= 0 {
		o.freed.Wait()
	}
}
