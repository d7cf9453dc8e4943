package rpc

import (
	"io"
	"runtime"
	"sync"
)

// A Writer's queue is bounded by weight, of which a large message has
// chunkSize. Large messages wait sooner than small ones, so that an answer to
// a ping or a cancellation is not held up by the very reader that it would free.
const (
	roomForLarge = 2 * chunkSize
	roomForSmall = 16 * chunkSize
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
	large, room := len(m.Text) >= chunkSize, roomForSmall
	if large {
		room = roomForLarge
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.weight >= room {
		w.mu.Unlock()
		m.Flush()
		w.mu.Lock()
	}
	for w.weight >= room && w.err == nil {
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
	if !w.busy && !m.burst.adopt(w) {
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

// flush writes on the caller's goroutine what out takes at once, and leaves the
// rest to another: one stuck server must not stop a reader that feeds several.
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

// drainSoon sees to it that some goroutine is writing. The lock must be held.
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
			widen(w.out)
		}
		if _, err := w.out.Write(piece); err != nil {
			return err
		}
	}
	_, err := w.out.Write(tail)
	return err
}
