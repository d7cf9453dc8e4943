package httpd

import (
	"sync"

	"mcpipe/lib/rpc"
)

const (
	// backlog is how many bytes a stream holds before its writer has to wait,
	// and how many it remembers for a reader who is away or may resume.
	backlog = 1 << 20
	// maxBehind is how many bytes a client of a shared server may leave unread.
	// Waiting for it would stall the others, so beyond that it loses its stream.
	maxBehind = 16 << 20
	// overhead is what a message costs beyond its text.
	overhead = 256
)

// A stream is the messages bound for one HTTP response, in order. It has one
// reader at a time, and can outlive it. It is safe for concurrent use.
type stream struct {
	mu        sync.Mutex
	taken     sync.Cond      // the reader has caught up, or has gone
	held      []*rpc.Message // held[i] is message number first+i+1
	first     int
	next      int // how many messages the reader has taken
	weight    int // of held
	unread    int // weight of those that the reader has not taken
	ended     bool
	unblocked bool   // nobody waits for the reader any more
	reader    reader // nil while there is none

	// name starts the ids of its events. It is "" unless the stream can be
	// resumed, and then messages are held after they are taken.
	name string

	one [1]*rpc.Message // backs held, for the usual number of messages
}

// A reader is woken through this channel when its stream changes.
type reader chan struct{}

func (r reader) wake() {
	select {
	case r <- struct{}{}:
	default:
	}
}

// newStream returns a stream and its first reader.
func newStream() (*stream, reader) {
	s := &stream{reader: make(reader, 1)}
	s.taken.L, s.held = &s.mu, s.one[:0]
	return s, s.reader
}

func weigh(m *rpc.Message) int { return len(m.Text) + overhead }

// push adds m once the reader has caught up. It fails if the stream has ended.
func (s *stream) push(m *rpc.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.reader != nil && !s.ended && !s.unblocked && s.unread > backlog {
		s.taken.Wait()
	}
	return s.add(m)
}

// offer adds m without waiting. It fails if the reader is too far behind.
func (s *stream) offer(m *rpc.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unread <= maxBehind && s.add(m)
}

// force is push for a shared server. It drops a reader that is too far behind, and never waits.
func (s *stream) force(m *rpc.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unread > maxBehind && !s.ended {
		s.reader.wake()
		s.reader = nil
	}
	return s.add(m)
}

// unblock stops push from waiting, so that a stalled reader cannot hold up the last messages.
func (s *stream) unblock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unblocked = true
	s.taken.Broadcast()
}

// end adds last, unless that is nil, as the last message.
func (s *stream) end(last *rpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last != nil {
		s.add(last)
	}
	s.ended = true
	s.reader.wake()
	s.taken.Broadcast()
}

func (s *stream) add(m *rpc.Message) bool {
	if s.ended {
		return false
	}
	s.held = append(s.held, m)
	s.weight += weigh(m)
	s.unread += weigh(m)
	s.trim()
	s.reader.wake()
	return true
}

// trim forgets the oldest messages beyond the backlog. It keeps those that a
// present reader has yet to take, and the last of a stream that has ended.
func (s *stream) trim() {
	for len(s.held) > 0 {
		oldest := s.held[0]
		switch wasTaken := s.first < s.next; {
		case wasTaken && s.name == "":
		case s.weight <= backlog, s.ended && len(s.held) == 1:
			return
		case wasTaken:
		case s.reader != nil, len(s.held) == 1:
			return
		default:
			s.next++
			s.unread -= weigh(oldest)
		}
		s.held[0], s.held, s.one[0] = nil, s.held[1:], nil
		s.first++
		s.weight -= weigh(oldest)
	}
}

// A state is what a reader finds.
type state int

const (
	streamOpen     state = iota // more may come
	streamEnded                 // no more will
	readerReplaced              // another reader has the stream
)

// take appends to batch the messages that r has not had, and gives the number
// of the last message before them.
func (s *stream) take(r reader, batch []*rpc.Message) ([]*rpc.Message, int, state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != r {
		return batch, 0, readerReplaced
	}
	before := s.next
	batch = append(batch, s.held[s.next-s.first:]...)
	s.next, s.unread = s.first+len(s.held), 0
	if s.ended {
		return batch, before, streamEnded
	}
	s.trim()
	s.taken.Broadcast()
	return batch, before, streamOpen
}

// attach returns a reader that replaces the present one. It starts after
// message number after or as near to that as can be; if after is negative,
// where the last reader stopped.
func (s *stream) attach(after int) reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	for after >= 0 && s.next > max(after, s.first) {
		s.next--
		s.unread += weigh(s.held[s.next-s.first])
	}
	s.reader.wake()
	s.reader = make(reader, 1)
	return s.reader
}

// detach takes r away, and reports whether it was still the reader.
func (s *stream) detach(r reader) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != r {
		return false
	}
	s.reader = nil
	s.taken.Broadcast()
	return true
}

// rename makes the stream resumable.
func (s *stream) rename(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.name = name
}

// status reports whether a reader is present, whether the stream has ended, and what it holds.
func (s *stream) status() (hasReader, ended bool, weight int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reader != nil, s.ended, s.weight
}

// peek returns the first message that has not been taken, or nil.
func (s *stream) peek() *rpc.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unread := s.held[s.next-s.first:]; len(unread) > 0 {
		return unread[0]
	}
	return nil
}

// position returns the number of the last message that was taken.
func (s *stream) position() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next
}
