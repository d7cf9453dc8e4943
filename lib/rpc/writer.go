package rpc

import (
	"io"
	"runtime"
	"sync"
)

// A Writer's queue is bounded by weight. A message weighs its length, but at most
// chunkSize. Large messages block at a lower weight than small ones. So a
// cancellation, or the answer to a ping, still gets into a queue that they have filled.
const (
	limitForLarge = 2 * chunkSize
	limitForSmall = 16 * chunkSize
)

// A Writer writes messages as lines. It is safe for concurrent use.
type Writer struct {
	out      io.Writer
	tryWrite func([]byte) int // writes what out takes without waiting; nil if it cannot
	failed   func(error)

	mu      sync.Mutex
	changed sync.Cond
	queue   [][]byte // to write first: large messages, uncopied, and what came before them
	tail    []byte   // small messages that follow the queue
	spare   []byte   // the next tail
	weight  int      // of all that is not yet written
	busy    bool     // some goroutine is writing, and will go on until nothing is left
	err     error
}

// NewWriter returns a Writer to out. At the first error it calls failed, and
// drops all messages from then on.
func NewWriter(out io.Writer, failed func(error)) *Writer {
	w := &Writer{out: out, tryWrite: tryWriter(out), failed: failed}
	w.changed.L = &w.mu
	return w
}

// Send queues m, and blocks while the queue is full.
func (w *Writer) Send(m *Message) {
	large, limit := len(m.Text) >= chunkSize, limitForSmall
	if large {
		limit = limitForLarge
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.weight >= limit {
		w.mu.Unlock()
		m.Flush()
		w.mu.Lock()
	}
	for w.weight >= limit && w.err == nil {
		w.drainSoon()
		w.changed.Wait()
	}
	switch {
	case w.err != nil:
		return
	case large:
		w.queue, w.tail = append(w.queue, w.tail, view(m.Text)), []byte{'\n'}
	default:
		w.tail = append(append(w.tail, m.Text...), '\n')
	}
	w.weight += min(len(m.Text), chunkSize) + 1
	if !w.busy && !m.burst.add(w) {
		w.drainSoon()
	}
}

// Wait returns when all that was sent is written, or with the error that prevents it.
func (w *Writer) Wait() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.weight > 0 && w.err == nil {
		w.drainSoon()
		w.changed.Wait()
	}
	return w.err
}

// flush writes as much as out takes without blocking, and leaves the rest to
// another goroutine. One stuck server must not stop a reader that feeds several.
func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tryWrite != nil && !w.busy && w.queue == nil && len(w.tail) > 0 {
		// Senders append beyond batch, so it can be read without the lock.
		batch := w.tail
		w.busy = true
		w.mu.Unlock()
		n := w.tryWrite(batch)
		w.mu.Lock()
		w.busy = false
		w.weight -= n
		if w.queue != nil {
			w.queue[0] = w.queue[0][n:]
		} else {
			w.tail = w.tail[:copy(w.tail, w.tail[n:])]
		}
		w.changed.Broadcast()
	}
	w.drainSoon()
}

// drainSoon starts a goroutine to write, unless one is writing already. The lock must be held.
func (w *Writer) drainSoon() {
	if !w.busy && w.weight > 0 && w.err == nil {
		w.busy = true
		go w.drain()
	}
}

func (w *Writer) drain() {
	runtime.Gosched() // so that goroutines that are ready to send share this write
	var err error
	w.mu.Lock()
	for w.weight > 0 && err == nil {
		queue, tail, weight := w.queue, w.tail, w.weight
		w.queue, w.tail, w.spare = nil, w.spare, nil
		w.mu.Unlock()
		err = w.write(queue, tail)
		w.mu.Lock()
		w.weight, w.spare, w.err = w.weight-weight, tail[:0], err
		w.changed.Broadcast()
	}
	w.busy = false
	w.mu.Unlock()
	if err != nil {
		w.failed(err)
	}
}

func (w *Writer) write(queue [][]byte, tail []byte) error {
	for _, piece := range queue {
		if len(piece) >= largeMessage {
			enlargePipe(w.out)
		}
		if _, err := w.out.Write(piece); err != nil {
			return err
		}
	}
	_, err := w.out.Write(tail)
	return err
}
