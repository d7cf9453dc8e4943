package httpd

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// resumableAfter is how long a call in a session may be silent before its
// response becomes an event stream, which a client that is cut off can resume.
const resumableAfter = time.Second

// streamable serves /mcp.
func (s *Server) streamable(x *exchange) *refusal {
	switch {
	case x.r.Method == http.MethodPost:
		return s.post(x)
	case x.header(mcp.HeaderSession) == "" && claimsStateless(x):
		return wrongMethod(x, http.MethodPost)
	case x.r.Method == http.MethodDelete:
		return s.deleteSession(x)
	case x.r.Method != http.MethodGet:
		return wrongMethod(x, http.MethodGet, http.MethodPost, http.MethodDelete)
	}
	session, refused := s.sessionOf(x)
	if refused != nil {
		return refused
	}
	return session.serveGet(x)
}

// claimsStateless reports whether the headers are of the new era.
func claimsStateless(x *exchange) bool {
	return slices.ContainsFunc(x.r.Header[mcp.HeaderVersion], func(version string) bool { return version >= mcp.Modern })
}

// headersDescribeBody reports whether the headers say what the body is, so that
// a proxy may have judged it by them. No session checks that they are true.
func headersDescribeBody(x *exchange) bool {
	return claimsStateless(x) && x.r.Header[mcp.HeaderMethod] != nil
}

func isStateless(m *rpc.Message) bool { return mcp.Version(m) != "" }

// post goes by the message: it is stateless, or opens a session, or is in one.
func (s *Server) post(x *exchange) *refusal {
	m, refused := s.receive(x)
	if refused != nil {
		return refused
	}
	isDescribed := headersDescribeBody(x)
	inSession := x.header(mcp.HeaderSession) != "" && !isDescribed
	switch {
	case m.Kind == rpc.Invalid && !inSession:
		return x.refuseInvalid(m)
	case m.Kind != rpc.Invalid && isStateless(m):
		return s.stateless(x, m)
	case slices.ContainsFunc(m.Parts, isStateless):
		return s.stateless(x, m) // which refuses it, or a batch would pass by the checks of headers
	case m.Kind == rpc.Request && m.Method == mcp.Initialize && (!isDescribed || checkHeaders(x.r.Header, m) == nil):
		return s.initialize(x, m)
	case !inSession && claimsStateless(x):
		return s.stateless(x, m)
	}
	session, refused := s.sessionOf(x)
	switch {
	case refused != nil:
		return refused
	case countRequests(m) == 0:
		return session.accept(x, m)
	}
	session.serveCall(x, m)
	return nil
}

// receive returns the body of a POST. Answers and notifications help open calls
// to end, so they pass during a drain and at any rate.
func (s *Server) receive(x *exchange) (*rpc.Message, *refusal) {
	m, refused := s.readMessage(x)
	if refused != nil {
		return nil, refused
	}
	select {
	case <-x.grant.Revoked: // while the body was on its way
		return nil, s.guard.challenge(http.StatusUnauthorized, "invalid_token", errCallerRemoved)
	default:
	}
	requests := countRequests(m)
	if requests == 0 {
		return m, nil
	}
	refused = s.checkOpen(x)
	if refused == nil && m.Method != mcp.Initialize { // sessions have limits of their own
		refused = s.guard.checkRate(x, requests)
	}
	return m, refused
}

// accept passes on a message that gets no answer in the response.
func (s *session) accept(x *exchange, m *rpc.Message) *refusal {
	if m.Kind != rpc.Invalid {
		x.recorded = countRequests(m) > 0
		s.fromClient(m, &post{origin: &x.origin})
		x.writeStatus(http.StatusAccepted)
		return nil
	}
	if m.ID != "" && m.Method == "" {
		// It was the answer to a request of the server, which would otherwise wait for ever.
		s.server.Send(m.Fail(m.Fault))
	}
	return x.refuseInvalid(m)
}

// serveCall passes on a request or a batch and writes the answer. In this era
// a call goes on when its client is cut off.
func (s *session) serveCall(x *exchange, m *rpc.Message) {
	p, r := newPost(x)
	if x.acceptsEvents() {
		s.addCarrier(p)
	}
	s.fromClient(m, p)
	switch answer, streaming := x.await(p.stream, r, resumableAfter); {
	case streaming:
		s.archive.add(p.stream)
		s.relay(x, p.stream, r, true)
	case answer != nil:
		x.writeJSON(http.StatusOK, answer.Text)
	default: // it is cancelled, or the client is gone with no event id by which to come back
		s.answer(p, nil)
		x.writeStatus(http.StatusAccepted)
	}
}

// newPost returns a post whose answer goes in the response of x, and the reader for it.
func newPost(x *exchange) (*post, reader) {
	x.recorded, x.request = true, nil
	s, r := newStream()
	return &post{origin: &x.origin, stream: s}, r
}

// serveGet writes the main stream, or the rest of the one that Last-Event-ID names.
func (s *session) serveGet(x *exchange) *refusal {
	last := x.header(mcp.HeaderLastEvent)
	if last == "" {
		s.relay(x, s.main, s.main.attach(-1), true)
		return nil
	}
	name, number, _ := strings.Cut(last, "-")
	if after, err := strconv.Atoi(number); err == nil && after >= 0 {
		if name == mainStream {
			s.relay(x, s.main, s.main.attach(after), false)
			return nil
		}
		if stream, r := s.archive.resume(name, after); stream != nil {
			s.relay(x, stream, r, false)
			return nil
		}
	}
	return refusef(http.StatusBadRequest, "the stream of the event %.40q is no longer held", last)
}

// relay writes a stream that the client may resume later.
func (s *session) relay(x *exchange, stream *stream, r reader, fresh bool) {
	x.startEvents()
	// An event with no data gives the client an id at once (SEP-1699). Older clients take it for a broken message.
	if fresh && *s.revision.Load() >= mcp.Rev20251125 {
		x.write(eventID(stream.name, stream.position()) + "retry: 1000\ndata: \n\n")
	}
	written := x.relay(stream, r)
	if stream.detach(r) {
		s.archive.retain(stream, written)
	}
}
