package remote

// This file lets a slow server slow its client, and a slow client its server. It
// sets no bound on open calls, behind which one call would wait for another.

import (
	"context"
	"io"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/budget"
	"mcpipe/lib/internal/memory"
)

const (
	// Once busyCalls messages await a response, each further one is delayed by
	// busyDelay more than the last.
	busyCalls = 256
	busyDelay = 5 * time.Microsecond

	// transferBudget bounds the bytes of requests that are not yet written, and
	// again those of answers that the client has not yet taken.
	transferBudget = 32 << 20
	// A request under largeRequest, or an answer under smallAnswer, never waits for it.
	largeRequest = 1 << 20
	smallAnswer  = 32 << 10
	// overdrafts is how many answers may go on beyond the budget. Without them,
	// answers that are each half read could wait for each other for ever.
	overdrafts = 4
	// overdraftWait is how long an answer waits for others that are slow to come.
	// Its server might give up if it were longer.
	overdraftWait = 10 * time.Second

	// maxUnread is how many answers may wait for the client before no more are asked for.
	maxUnread = 64
	// resumeInterval spaces out the requests that have had to wait for that.
	resumeInterval = time.Millisecond
)

// backPressure is the state of one conversation.
type backPressure struct {
	pending atomic.Int32 // exchanges whose response has not begun
	uploads *budget.Budget

	downloads  *budget.Budget
	overdrawn  chan struct{} // a semaphore for the overdrafts
	delivering atomic.Int32  // answers beyond smallAnswer that are read, and wait for the client
	unread     atomic.Int32  // answers of any size that wait for the client, or for an overdraft
	resuming   chan struct{} // a lock among the requests that wait for those
}

func newBackPressure() *backPressure {
	return &backPressure{
		uploads: budget.New(transferBudget), downloads: budget.New(transferBudget),
		overdrawn: make(chan struct{}, overdrafts), resuming: make(chan struct{}, 1),
	}
}

// delay waits the longer, the further the server has fallen behind.
func (p *backPressure) delay() {
	if over := p.pending.Load() - busyCalls; over > 0 {
		memory.Spent() // on connections and goroutines
		time.Sleep(time.Duration(over) * busyDelay)
	}
}

// awaitReader holds a request back while the client is not reading its answers.
//
// A client may write all of its requests before it reads, so [conn.Send] must not
// wait for this. Hence it runs on a worker, does not count as pending, and does
// not hold back a request that has a part of the upload budget.
func (p *backPressure) awaitReader(x *exchange) {
	if p.unread.Load() < maxUnread || x.release != nil {
		return
	}
	p.pending.Add(-1)
	defer p.pending.Add(1)
	select {
	case p.resuming <- struct{}{}:
	case <-x.ctx.Done():
		return
	}
	defer func() { <-p.resuming }()
	for sleep(x.ctx, resumeInterval) {
		if p.unread.Load() < maxUnread {
			return
		}
	}
}

// reserve waits, if x is large, until the upload budget has a part for it.
func (p *backPressure) reserve(x *exchange) {
	size := len(x.message.Text)
	if size < largeRequest {
		return
	}
	if err := p.uploads.Acquire(x.ctx, size); err != nil {
		return // the conversation has ended
	}
	x.release = sync.OnceFunc(func() { p.uploads.Release(size) })
	x.ctx = httptrace.WithClientTrace(x.ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { x.uploaded() },
	})
}

func (x *exchange) uploaded() {
	if x.release != nil {
		x.release()
	}
}

// A download reads the body of a response, and counts the message that it is
// reading against the budget.
type download struct {
	*backPressure
	body io.Reader
	ctx  context.Context

	size      int // of the message so far
	waited    bool
	overdraft bool
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.acquire(n)
	return n, err
}

// acquire counts more bytes of the message. If the budget is used up, it waits
// for an overdraft, which lasts until the message is delivered.
func (d *download) acquire(more int) {
	d.size += more
	if d.size <= smallAnswer || d.waited {
		d.downloads.Add(more)
		return
	}
	if d.downloads.TryAcquire(more) {
		return
	}
	d.waited = true
	d.unread.Add(1)
	defer d.unread.Add(-1)
	defer d.downloads.Add(more)
	for {
		select {
		case d.overdrawn <- struct{}{}:
			d.overdraft = true
			return
		case <-d.ctx.Done():
			return
		case <-time.After(overdraftWait):
			if d.delivering.Load() == 0 { // it is the server that is slow, and not the client
				return
			}
		}
	}
}

// deliver calls pass, which hands on the message, and makes d ready for the next.
func (d *download) deliver(pass func()) {
	d.unread.Add(1)
	defer d.unread.Add(-1)
	if d.size > smallAnswer {
		d.delivering.Add(1)
		defer d.delivering.Add(-1)
	}
	pass()
	d.reset()
}

// reset gives back what d has taken.
func (d *download) reset() {
	if d.overdraft {
		<-d.overdrawn
	}
	if d.size > smallAnswer {
		memory.Spent()
	}
	d.downloads.Release(d.size)
	d.size, d.waited, d.overdraft = 0, false, false
}
