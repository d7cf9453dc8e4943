package httpd

import (
	"container/list"
	"strconv"
	"sync"
	"time"
)

// mainStream is the name of a session's main stream. The others have higher numbers.
const mainStream = "0"

// A stream that was written to its end may still have got no further than the
// socket. So the latest are kept: 128 small ones, or as much as a socket can hold.
// One that is larger than that is kept for resumeWait, or until the next.
const (
	resumeWait       = time.Minute
	writtenLimit     = 4 << 20
	minWrittenWeight = writtenLimit / 128
)

// An archive holds the streams of a session's POSTs that a client may resume.
// It is safe for concurrent use.
type archive struct {
	mu       sync.Mutex
	lastName int
	streams  map[*stream]*queued // nil for one that is still in use
	byName   map[string]*stream
	// A stream that has ended and has no reader waits in one of two queues, so
	// that answers that got through never push out one that did not.
	written, unwritten queue
}

// A queue holds streams up to a weight.
type queue struct {
	list.List     // of *queued, oldest first
	weight, limit int
}

type queued struct {
	stream  *stream
	weight  int
	queue   *queue
	element *list.Element
}

func (a *archive) init(limit int) {
	a.streams, a.byName = map[*stream]*queued{}, map[string]*stream{}
	a.written.limit, a.unwritten.limit = writtenLimit, max(limit, writtenLimit)
}

// add names s, and so makes it resumable.
func (a *archive) add(s *stream) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastName++
	s.rename(strconv.Itoa(a.lastName))
	a.streams[s], a.byName[s.name] = nil, s
}

// resume returns the stream with this name and a reader that starts after
// message number after, or nil if the stream is no longer held.
func (a *archive) resume(name string, after int) (*stream, reader) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.byName[name]
	if s == nil {
		return nil, nil
	}
	a.dequeue(s)
	return s, s.attach(after)
}

// retain is called when s has ended and when it has lost its reader. Once both
// are true, s is kept only until newer streams push it out.
func (a *archive) retain(s *stream, written bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if entry, held := a.streams[s]; !held || entry != nil {
		return
	}
	hasReader, ended, weight := s.status()
	if hasReader || !ended {
		return
	}
	entry := &queued{stream: s, weight: weight + overhead, queue: &a.unwritten}
	if written {
		entry.weight, entry.queue = max(weight, minWrittenWeight), &a.written
	}
	q := entry.queue
	entry.element, a.streams[s] = q.PushBack(entry), entry
	q.weight += entry.weight
	for q.weight > q.limit && q.Len() > 1 {
		a.forget(q.Front().Value.(*queued).stream)
	}
	if written && q.weight > q.limit {
		name := s.name // the timer must not hold a stream that has been pushed out
		time.AfterFunc(resumeWait, func() { a.expire(name) })
	}
}

func (a *archive) expire(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.byName[name]; a.streams[s] != nil && a.streams[s].queue == &a.written {
		a.forget(s)
	}
}

func (a *archive) forget(s *stream) {
	a.dequeue(s)
	delete(a.streams, s)
	delete(a.byName, s.name)
}

func (a *archive) dequeue(s *stream) {
	if entry := a.streams[s]; entry != nil {
		entry.queue.Remove(entry.element)
		entry.queue.weight -= entry.weight
		a.streams[s] = nil
	}
}
