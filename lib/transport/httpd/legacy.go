package httpd

import (
	"crypto/rand"
	"net/http"
)

// legacyEndpoint is where a client of /sse posts. It is given as a relative
// address, which stays right behind a proxy that adds a prefix to the path.
const legacyEndpoint = "message"

// legacyStream serves /sse. The session lasts as long as the response, so it is never sealed.
func (s *Server) legacyStream(x *exchange) *refusal {
	if x.r.Method != http.MethodGet {
		return wrongMethod(x, http.MethodGet)
	}
	if refused := s.checkOpen(x); refused != nil {
		return refused
	}
	id := rand.Text()
	session, refused := s.openSession(x, id, true)
	if refused != nil {
		return refused
	}
	defer s.table.finish(x.conversation, nil)
	r := session.main.attach(-1)
	x.startEvents()
	x.write("event: endpoint\ndata: " + legacyEndpoint + "?sessionId=" + id + "\n\n")
	x.relay(session.main, r)
	return nil
}

func (s *Server) legacyPost(x *exchange) *refusal {
	if x.r.Method != http.MethodPost {
		return wrongMethod(x, http.MethodPost)
	}
	m, refused := s.receive(x)
	if refused != nil {
		return refused
	}
	if headersDescribeBody(x) {
		return refusef(http.StatusBadRequest, "the headers are those of a stateless request, which goes to /mcp")
	}
	id := x.r.URL.Query().Get("sessionId")
	if id == "" {
		return refusef(http.StatusBadRequest, "sessionId is missing; post to the address that /sse gives")
	}
	session, refused := s.findSession(x, id, true)
	if refused != nil {
		return refused
	}
	return session.accept(x, m)
}
