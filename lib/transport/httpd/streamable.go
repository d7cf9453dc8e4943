package httpd

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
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
	case x.r.Method == http.MethodGet:
		return s.inSession(x, func(_ *conversation, session *session) *refusal { return session.serveGet(x) })
	case x.r.Method == http.MethodDelete:
		return s.inSession(x, func(c *conversation, _ *session) *refusal {
			s.table.finish(c, nil)
			<-c.gone // so that its place is free for the client's next session
			return nil
		})
	}
	return wrongMethod(x, http.MethodGet, http.MethodPost, http.MethodDelete)
}

// claimsStateless reports whether the headers are of the new era.
func claimsStateless(x *exchange) bool {
	return slices.ContainsFunc(x.r.Header[mcp.HeaderVersion], func(version string) bool { return version >= mcp.Modern })
}

// described reports whether the headers say what the body is, so that a proxy
// may have judged it by them. No session checks that they are true.
func described(x *exchange) bool { return claimsStateless(x) && x.r.Header[mcp.HeaderMethod] != nil }

// post goes by the message: it is stateless, or opens a session, or is in one.
func (s *Server) post(x *exchange) *refusal {
	m, no := s.receive(x)
	sessionID := x.header(mcp.HeaderSession)
	switch inSession := sessionID != "" && !described(x); {
	case no != nil:
		return no
	case m.Kind == rpc.Invalid && !inSession:
		return x.refuseInvalid(m)
	case m.Kind != rpc.Invalid && mcp.Version(m) != "":
		return s.stateless(x, m)
	case slices.ContainsFunc(m.Parts, func(part *rpc.Message) bool { return mcp.Version(part) != "" }):
		return s.stateless(x, m) // which refuses it, or a batch would pass by the checks of headers
	case m.Kind == rpc.Request && m.Method == mcp.Initialize && (!described(x) || checkHeaders(x.r.Header, m) == nil):
		return s.handshake(x, m)
	case !inSession && claimsStateless(x):
		return s.stateless(x, m)
	}
	return s.inSession(x, func(_ *conversation, session *session) *refusal {
		if owed(m) == 0 {
			return session.accept(x, m)
		}
		session.serveCall(x, m)
		return nil
	})
}

// receive returns the body of a POST. During a drain it takes only what helps
// open calls to end: answers and notifications.
func (s *Server) receive(x *exchange) (*rpc.Message, *refusal) {
	m, no := s.readMessage(x)
	if no == nil && owed(m) > 0 {
		no = s.checkOpen(x)
	}
	return m, no
}

// inSession calls serve with the session that the request's header names.
func (s *Server) inSession(x *exchange, serve func(*conversation, *session) *refusal) *refusal {
	id := x.header(mcp.HeaderSession)
	if id == "" {
		return refusef(http.StatusBadRequest,
			"the header %s is missing; send initialize first, or use the _meta of %s", mcp.HeaderSession, mcp.Modern)
	}
	c, session, no := s.useSession(x, id, false)
	if no != nil {
		return no
	}
	defer s.table.release(c)
	if version := x.header(mcp.HeaderVersion); version != "" && !session.speaks(version) {
		return refusef(http.StatusBadRequest, "%s %.40q is not supported; send the version that initialize gave", mcp.HeaderVersion, version)
	}
	return serve(c, session)
}

// useSession is [table.use] for a session of this caller and this transport.
func (s *Server) useSession(x *exchange, id string, legacy bool) (*conversation, *session, *refusal) {
	if c := s.table.use(key{x.credential, id}); c != nil {
		if session, ok := c.party.(*session); ok && session.legacy == legacy {
			x.outflow = c.outflow
			return c, session, nil
		}
		s.table.release(c)
	}
	return nil, nil, refusef(http.StatusNotFound, "session not found; send initialize to open another")
}

func (s *Server) useNewSession(x *exchange, legacy bool) (*conversation, *session, *refusal) {
	c, no := s.table.useNewSession(x.credential, func(server *rpc.Peer) party { return newSession(server, legacy, s.opts.Limit) })
	if no != nil {
		return nil, nil, no
	}
	x.outflow = c.outflow
	x.w.Header().Set(mcp.HeaderSession, c.session)
	return c, c.party.(*session), nil
}

// handshake opens a session, and keeps it only if the client learns of it.
func (s *Server) handshake(x *exchange, m *rpc.Message) *refusal {
	c, session, no := s.useNewSession(x, false)
	if no != nil {
		return no
	}
	defer s.table.release(c)
	p, r := newPost()
	session.fromClient(m, p)
	var answer *rpc.Message
	select {
	case <-r:
		answer = p.stream.peek()
	case <-x.r.Context().Done():
	}
	if answer == nil || answer.Error != "" {
		x.w.Header().Del(mcp.HeaderSession)
		s.table.finish(c, errSessionEnded)
	} else {
		session.revision.Store(new(raw.String(answer.Result, "protocolVersion")))
	}
	if answer != nil {
		x.writeJSON(http.StatusOK, answer.Text)
	}
	return nil
}

func newPost() (*post, reader) {
	s, r := newStream()
	return &post{stream: s}, r
}

// speaks reports whether version is one that we know, or that the server chose.
func (s *session) speaks(version string) bool {
	return slices.Contains(mcp.OldRevisions, version) || version == *s.revision.Load()
}

// accept passes on a message that gets no answer in the response.
func (s *session) accept(x *exchange, m *rpc.Message) *refusal {
	if m.Kind != rpc.Invalid {
		s.fromClient(m, &post{})
		x.w.WriteHeader(http.StatusAccepted)
		return nil
	}
	if m.ID != "" && m.Method == "" {
		// It was the answer to a question, for which the server would wait for ever.
		s.server.Send(m.Fail(m.Fault))
	}
	return x.refuseInvalid(m)
}

// serveCall passes on a request or a batch and writes the answer. In this era
// a call goes on when its client is cut off.
func (s *session) serveCall(x *exchange, m *rpc.Message) {
	p, r := newPost()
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
		x.w.WriteHeader(http.StatusAccepted)
	}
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
	// An event with no data gives the client an id at once. Older clients take it for a broken message.
	if fresh && *s.revision.Load() >= mcp.Rev20251125 {
		x.write(eventID(stream.name, stream.position()) + "retry: 1000\ndata: \n\n")
	}
	written := x.relay(stream, r)
	if stream.detach(r) {
		s.archive.shelve(stream, written)
	}
}
