package httpd

import (
	"container/list"
	"strconv"
	"sync"
	"time"
)

// mainStream is the name of a session's main stream. The others count from 1.
const mainStream = "0"

// Written is not received, so a stream that was written to its end is still
// kept for a while: the last 128 small ones, or as much as a socket can hold.
// A larger one is kept for resumeWait, or until the next.
const (
	resumeWait    = time.Minute
	writtenRoom   = 4 << 20
	writtenWeight = writtenRoom / 128
)

// An archive holds the streams of a session's POSTs that a client may resume.
// It is safe for concurrent use.
type archive struct {
	mu      sync.Mutex
	last    int
	streams map[*stream]*shelved // nil for one that is still in use
	names   map[string]*stream
	// Streams that have ended and have no reader wait on one of two shelves,
	// so that answers that got through never push out one that did not.
	written, unwritten shelf
}

// A shelf holds streams up to a weight.
type shelf struct {
	list.List    // of *shelved, oldest first
	weight, room int
}

type shelved struct {
	stream *stream
	weight int
	shelf  *shelf
	place  *list.Element
}

func (a *archive) init(limit int) {
	a.streams, a.names = map[*stream]*shelved{}, map[string]*stream{}
	a.written.room, a.unwritten.room = writtenRoom, max(limit, writtenRoom)
}

// add names s, and so makes it resumable.
func (a *archive) add(s *stream) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last++
	s.rename(strconv.Itoa(a.last))
	a.streams[s], a.names[s.name] = nil, s
}

// resume returns the stream with this name and a reader that starts after
// message number after, or nil if the stream is no longer held.
func (a *archive) resume(name string, after int) (*stream, reader) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.names[name]
	if s == nil {
		return nil, nil
	}
	a.unshelve(s)
	return s, s.attach(after)
}

// shelve is called when s has ended and when it has lost its reader. Once both
// are true, s is kept only as long as there is room.
func (a *archive) shelve(s *stream, written bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if entry, held := a.streams[s]; !held || entry != nil {
		return
	}
	read, ended, weight := s.status()
	if read || !ended {
		return
	}
	entry := &shelved{stream: s, weight: weight + overhead, shelf: &a.unwritten}
	if written {
		entry.weight, entry.shelf = max(weight, writtenWeight), &a.written
	}
	shelf := entry.shelf
	entry.place, a.streams[s] = shelf.PushBack(entry), entry
	for shelf.weight += entry.weight; shelf.weight > shelf.room && shelf.Len() > 1; {
		a.forget(shelf.Front().Value.(*shelved).stream)
	}
	if written && shelf.weight > shelf.room {
		name := s.name // the timer must not hold a stream that has been pushed out
		time.AfterFunc(resumeWait, func() { a.expire(name) })
	}
}

func (a *archive) expire(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.names[name]; a.streams[s] != nil && a.streams[s].shelf == &a.written {
		a.forget(s)
	}
}

func (a *archive) forget(s *stream) {
	a.unshelve(s)
	delete(a.streams, s)
	delete(a.names, s.name)
}

func (a *archive) unshelve(s *stream) {
	if entry := a.streams[s]; entry != nil {
		entry.shelf.Remove(entry.place)
		entry.shelf.weight -= entry.weight
		a.streams[s] = nil
	}
}
