package httpd

import (
	"container/list"
	"sync"
	"sync/atomic"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A session is one client of the old era. Its messages pass unchanged, so its
// work is to choose the stream for each of the server's.
type session struct {
	server rpc.Conn
	calls  rpc.Calls[*post]
	// main is the stream that a GET reads. Over /sse it is the only one.
	main   *stream
	legacy bool // the session is over /sse

	revision atomic.Pointer[string] // as the handshake settled it
	archive  archive

	mu       sync.Mutex
	carriers list.List // of each *post that can carry more than its answer, oldest first
}

// A post is the requests of one POST, which get one answer between them.
type post struct {
	stream *stream // nil over /sse
	batch  *rpc.Gather
	open   atomic.Int32 // requests that are neither answered nor cancelled

	carrier *list.Element // its place in carriers, under the session's lock
}

func newSession(server rpc.Conn, legacy bool, limit int) *session {
	s := &session{server: server, legacy: legacy}
	s.revision.Store(new(string))
	s.archive.init(limit)
	var r reader
	s.main, r = newStream()
	s.main.detach(r)
	if !legacy {
		s.main.rename(mainStream)
	}
	return s
}

// owed counts the answers that a message of the client calls for.
func owed(m *rpc.Message) (n int) {
	if m.Kind == rpc.Request {
		return 1
	}
	for _, part := range m.Parts {
		if part.Kind == rpc.Request || part.Kind == rpc.Invalid {
			n++
		}
	}
	return n
}

// fromClient passes on a message or a batch, whose answer goes to p.
func (s *session) fromClient(m *rpc.Message, p *post) {
	p.open.Store(int32(owed(m)))
	if m.Kind != rpc.Batch {
		s.take(m, p)
		return
	}
	p.batch = rpc.NewGather(m, func(answers *rpc.Message) { s.answer(p, answers) })
	for _, part := range m.Parts {
		s.take(part, p)
	}
}

func (s *session) take(m *rpc.Message, p *post) {
	switch m.Kind {
	case rpc.Invalid:
		s.settle(p, m.Fail(m.Fault))
		return
	case rpc.Request:
		if err := s.calls.Add(m, p); err != nil {
			s.settle(p, m.Fail(err))
			return
		}
	case rpc.Notification:
		if call, open := s.calls.Take(m.Cancels()); open {
			s.settle(call.Value, nil)
		}
	}
	s.server.Send(m)
}

// settle ends one request of p with reply, which is nil if it was cancelled.
func (s *session) settle(p *post, reply *rpc.Message) {
	if p.batch == nil {
		s.answer(p, reply)
		return
	}
	p.batch.Add(reply)
	if p.open.Add(-1) == 0 {
		s.answer(p, nil) // all may have been cancelled
	}
}

func (s *session) answer(p *post, answer *rpc.Message) {
	switch {
	case p.stream != nil:
		s.dropCarrier(p)
		p.stream.end(answer)
		s.archive.shelve(p.stream, false)
	case answer != nil:
		s.main.push(answer)
	}
}

func (s *session) addCarrier(p *post) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.carrier = s.carriers.PushBack(p)
}

func (s *session) dropCarrier(p *post) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.carrier != nil {
		s.carriers.Remove(p.carrier)
		p.carrier = nil
	}
}

func (s *session) fromServer(m *rpc.Message) {
	if m.Kind == rpc.Request && m.Method == mcp.Ping && !s.legacy && *s.revision.Load() == "" {
		s.server.Send(m.Reply("{}")) // the client has no session id yet with which to answer
	} else if m.Kind != rpc.Response {
		if chosen := s.route(m); !chosen.push(m) && m.Method != mcp.Progress {
			s.main.push(m)
		}
	} else if call, open := s.calls.Take(m.ID); open {
		s.settle(call.Value, m)
	} else {
		diag.Debugf("dropped an answer to %s, which is not an open request", m.ID)
	}
}

// route chooses the stream for a request or notification. Over stdio little
// ties one to a call, but any of the session's streams leads to the right client.
func (s *session) route(m *rpc.Message) *stream {
	owner, owned := ownerOf(m, &s.calls)
	s.mu.Lock()
	defer s.mu.Unlock()
	if owned && owner.Value.carrier != nil {
		return owner.Value.stream
	}
	if s.carriers.Len() == 0 || m.Method == mcp.Progress {
		return s.main
	}
	newest := s.carriers.Back().Value.(*post).stream
	listening, _, _ := s.main.status()
	waiting, _, _ := newest.status()
	if !listening || waiting && s.calls.Len() == 1 && arisesInCalls(m) {
		return newest
	}
	return s.main
}

// ownerOf returns the open call that a message of the server says it belongs to.
func ownerOf[T any](m *rpc.Message, calls *rpc.Calls[T]) (rpc.Call[T], bool) {
	if m.Method == mcp.Progress {
		return calls.ByToken(rpc.ID(raw.Get(m.Params, "progressToken")))
	}
	if listen := mcp.SubscriptionOf(m); listen != "" {
		return calls.Get(listen)
	}
	return calls.Get(m.Related)
}

// arisesInCalls reports whether m is of a kind that a server sends while it works on a call.
func arisesInCalls(m *rpc.Message) bool {
	return m.Kind == rpc.Request || m.Method == mcp.Log || m.Method == rpc.MethodCancelled
}

func (s *session) busy() bool { return s.calls.Len() > 0 }

func (s *session) stop(cause error) {
	s.main.hurry()
	for _, call := range s.calls.Close(cause) {
		s.settle(call.Value, call.Request.Fail(cause))
	}
	s.main.end(nil)
}
