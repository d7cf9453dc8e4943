package httpd

import "net/http"

// legacyEndpoint is where a client of /sse posts. It is given as a relative
// address, which stays right behind a proxy that adds a prefix to the path.
const legacyEndpoint = "message"

// legacyStream serves /sse. The session lasts as long as the response.
func (s *Server) legacyStream(x *exchange) *refusal {
	if x.r.Method != http.MethodGet {
		return wrongMethod(x, http.MethodGet)
	}
	if no := s.checkOpen(x); no != nil {
		return no
	}
	c, session, no := s.useNewSession(x, true)
	if no != nil {
		return no
	}
	defer s.table.release(c)
	defer s.table.finish(c, nil)
	r := session.main.attach(-1)
	x.startEvents()
	x.write("event: endpoint\ndata: " + legacyEndpoint + "?sessionId=" + c.session + "\n\n")
	x.relay(session.main, r)
	return nil
}

func (s *Server) legacyPost(x *exchange) *refusal {
	if x.r.Method != http.MethodPost {
		return wrongMethod(x, http.MethodPost)
	}
	m, no := s.receive(x)
	if no != nil {
		return no
	}
	if described(x) {
		return refusef(http.StatusBadRequest, "the headers are those of a stateless request, which goes to /mcp")
	}
	id := x.r.URL.Query().Get("sessionId")
	if id == "" {
		return refusef(http.StatusBadRequest, "sessionId is missing; post to the address that /sse gives")
	}
	c, session, no := s.useSession(x, id, true)
	if no != nil {
		return no
	}
	defer s.table.release(c)
	return session.accept(x, m)
}
