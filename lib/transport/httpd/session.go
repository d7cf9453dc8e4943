package httpd

import (
	"container/list"
	"net/http"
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
	server  rpc.Conn
	monitor *monitor
	calls   rpc.Calls[*post]
	// main is the stream that a GET reads. Over /sse it is the only one.
	main   *stream
	legacy bool                             // the session is over /sse
	push   func(*stream, *rpc.Message) bool // waits for a slow client, unless the server is shared
	// replay gives the server the sealed handshake, once. It is nil if the client's own came here.
	replay func() *rpc.Error

	revision atomic.Pointer[string] // as the handshake settled it
	archive  archive

	mu sync.Mutex
	// carriers has each *post whose response can carry more than its answer, oldest first.
	carriers list.List
}

// A post is the requests of one POST, which get one answer between them.
type post struct {
	origin *origin
	stream *stream // nil over /sse
	batch  *rpc.Gather
	open   atomic.Int32 // requests that are neither answered nor cancelled

	carrier *list.Element // its place in carriers, under the session's lock
}

func (s *Server) newSession(c *conversation, legacy bool) *session {
	main, r := newStream()
	main.detach(r)
	if !legacy {
		main.rename(mainStream)
	}
	session := &session{server: c.server, monitor: s.monitor, main: main, legacy: legacy, push: (*stream).push}
	if s.opts.Shared {
		session.push = (*stream).force
	}
	session.revision.Store(new(string))
	session.archive.init(s.opts.Limit)
	return session
}

// countRequests counts the answers that a message of the client calls for.
func countRequests(m *rpc.Message) (n int) {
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
	p.open.Store(int32(countRequests(m)))
	if m.Kind != rpc.Batch {
		s.forward(m, p)
		return
	}
	p.batch = rpc.NewGather(m, func(answers *rpc.Message) { s.answer(p, answers) })
	for _, part := range m.Parts {
		s.forward(part, p)
	}
}

func (s *session) forward(m *rpc.Message, p *post) {
	switch m.Kind {
	case rpc.Invalid:
		s.settle(p, m, m.Fail(m.Fault))
		return
	case rpc.Request:
		if err := s.calls.Add(m, p); err != nil {
			s.settle(p, m, m.Fail(err))
			return
		}
	case rpc.Notification:
		if call, open := s.calls.Take(m.Cancels()); open {
			s.settle(call.Value, call.Request, nil)
		}
	}
	s.server.Send(m)
}

// settle ends one request of p with reply, which is nil if it was cancelled.
func (s *session) settle(p *post, request, reply *rpc.Message) {
	r := s.monitor.describe(p.origin, request)
	r.status, r.outcome = http.StatusOK, outcomeOf(reply)
	if s.legacy {
		r.status = http.StatusAccepted
	}
	s.monitor.call(&r)

	if p.batch == nil {
		s.answer(p, reply)
		return
	}
	p.batch.Add(reply)
	left := p.open.Add(-1)
	if left == 0 {
		s.answer(p, nil) // all may have been cancelled
	}
}

func (s *session) answer(p *post, answer *rpc.Message) {
	switch {
	case p.stream != nil:
		s.dropCarrier(p)
		p.stream.end(answer)
		s.archive.retain(p.stream, false)
	case answer != nil:
		s.push(s.main, answer)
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
	switch {
	case m.Kind == rpc.Response:
		call, open := s.calls.Take(m.ID)
		if !open {
			diag.Debugf("dropped an answer to %s, which is not an open request", m.ID)
			return
		}
		s.settle(call.Value, call.Request, m)
	case m.Kind == rpc.Request && m.Method == mcp.Ping && !s.legacy && *s.revision.Load() == "":
		s.server.Send(m.Reply("{}")) // the client has no session id yet with which to answer
	default:
		pushed := s.push(s.route(m), m)
		if !pushed && m.Method != mcp.Progress { // its call has just ended
			s.push(s.main, m)
		}
	}
}

// route chooses the stream for a request or notification. Over stdio little
// ties one to a call, but any of the session's streams leads to the right client.
func (s *session) route(m *rpc.Message) *stream {
	owner, owned := s.ownerOf(m)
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
func (s *session) ownerOf(m *rpc.Message) (rpc.Call[*post], bool) {
	if m.Method == mcp.Progress {
		return s.calls.ByToken(rpc.ID(raw.Get(m.Params, "progressToken")))
	}
	if listen := mcp.SubscriptionOf(m); listen != "" {
		return s.calls.Get(listen)
	}
	return s.calls.Get(m.Related)
}

// arisesInCalls reports whether m is of a kind that a server sends while it works on a call.
func arisesInCalls(m *rpc.Message) bool {
	return m.Kind == rpc.Request || m.Method == mcp.Log || m.Method == rpc.MethodCancelled
}

func (s *session) busy() bool { return s.calls.Len() > 0 }

func (s *session) stop(cause error) {
	s.main.unblock()
	for _, call := range s.calls.Close(cause) {
		s.settle(call.Value, call.Request, call.Request.Fail(cause))
	}
	s.main.end(nil)
}
