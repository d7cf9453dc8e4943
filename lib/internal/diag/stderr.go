package diag

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// Stderr is the standard error, for a reader that may never read it. Some
// clients start a server with a pipe there and leave it to fill up.
//
// A write returns once its text is out, so nothing has to be flushed at exit.
// If that takes too long, the write returns all the same, and later ones do not
// wait until the reader has caught up. They are queued, or else dropped.
var Stderr io.Writer = &queue{out: os.Stderr}

const (
	stallAfter = time.Second
	maxQueued  = 1 << 20 // bytes
)

type queue struct {
	out io.Writer

	mu      sync.Mutex
	text    []byte
	written chan struct{} // closed when text is out; nil if there is none
	busy    bool          // a goroutine is writing
	stalled bool
	dropped int // bytes
}

func (q *queue) Write(p []byte) (int, error) {
	written := q.add(p)
	if written == nil {
		return len(p), nil
	}
	select {
	case <-written:
	case <-time.After(stallAfter):
		q.mu.Lock()
		q.stalled = q.busy
		q.mu.Unlock()
	}
	return len(p), nil
}

// add queues p, and returns what to wait for, if anything.
func (q *queue) add(p []byte) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stalled && len(q.text)+len(p) > maxQueued {
		q.dropped += len(p)
		return nil
	}
	q.text = append(q.text, p...)
	if q.written == nil {
		q.written = make(chan struct{})
	}
	if !q.busy {
		q.busy = true
		go q.drain()
	}
	if q.stalled {
		return nil
	}
	return q.written
}

func (q *queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.written != nil || q.dropped > 0 {
		text, written := q.text, q.written
		if q.dropped > 0 {
			text = fmt.Appendf(text, "\n[%d bytes were dropped here, since stderr was not being read]\n", q.dropped)
		}
		q.text, q.written, q.dropped = nil, nil, 0
		q.mu.Unlock()
		_, _ = q.out.Write(text) // there is nowhere to report a failure
		if written != nil {
			close(written)
		}
		q.mu.Lock()
	}
	q.busy, q.stalled = false, false
}
