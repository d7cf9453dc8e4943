package era

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// maxSessions bounds the servers that one client can cause to be started.
const maxSessions = 16

// A sessionSet holds the conversations that serve one client. Usually there is
// one. But a new client may state other capabilities in each request, and an old
// server is told them only once. So each set of capabilities gets a session of
// its own. When one session ends, all do.
type sessionSet struct {
	client rpc.Conn
	end    rpc.End  // opens a further session
	first  rpc.Conn // gets all that the client sends, and passes on what is another's

	mu      rpc.Mutex
	others  map[string]rpc.Conn // by capabilities; "" serves requests of the old era
	running int                 // sessions that have not hung up
	closed  bool
	cause   error
}

// open starts the first session.
func (s *sessionSet) open(first rpc.End) (rpc.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	s.first, err = s.add(first)
	if err != nil {
		return nil, err
	}
	return rpc.Funcs{OnSend: s.first.Send, OnClose: s.close}, nil
}

func (s *sessionSet) add(end rpc.End) (rpc.Conn, error) {
	server, err := end(rpc.Funcs{OnSend: s.client.Send, OnClose: s.hungUp})
	if err == nil {
		s.running++
	}
	return server, err
}

var errTooManySessions = rpc.Errorf(rpc.CodeInvalidParams,
	"over the limit of %d sets of client capabilities for a server of the old era; use one of the earlier sets",
	maxSessions)

// send gives a request to the session for these capabilities, and starts that session if need be.
func (s *sessionSet) send(capabilities string, request *rpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.others[capabilities] == nil && !s.closed {
		if len(s.others) >= maxSessions-1 {
			s.mu.Post(s.client, request.Fail(errTooManySessions))
			return
		}
		server, err := s.add(s.end)
		if err != nil {
			s.mu.Post(s.client, request.Fail(err))
			return
		}
		s.others[capabilities] = server
	}
	if server := s.others[capabilities]; server != nil {
		s.mu.Post(server, request)
	}
}

// broadcast gives a notification or a response to all sessions but the first.
// Each ignores what is not its own.
func (s *sessionSet) broadcast(m *rpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.others {
		s.mu.Post(server, m)
	}
}

func (s *sessionSet) close(cause error) {
	s.mu.Lock()
	servers := append(slices.Collect(maps.Values(s.others)), s.first)
	s.closed = true
	s.mu.Unlock()
	for _, server := range servers {
		server.Close(cause)
	}
}

func (s *sessionSet) hungUp(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	s.cause = cmp.Or(s.cause, cause)
	firstCause := s.cause
	switch {
	case s.running == 0:
		s.closed = true
		s.mu.After(func() { s.client.Close(firstCause) })
	case !s.closed:
		s.mu.After(func() { s.close(firstCause) })
	}
}

// canonical returns JSON text in a form that is the same for equal values.
func canonical(text string) string {
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return raw.Marshal(value)
}
