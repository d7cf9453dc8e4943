package httpd

// This file opens, finds, resumes and deletes sessions.

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

func sessionNotFound() *refusal {
	return refusef(http.StatusNotFound, "session not found; send initialize to open another")
}

func sessionIDMissing() *refusal {
	return refusef(http.StatusBadRequest,
		"the header %s is missing; send initialize first, or use the _meta of %s", mcp.HeaderSession, mcp.Modern)
}

// sessionKey returns the key of the session that x is for. Another caller's id gives a key that names nothing.
func (x *exchange) sessionKey(id string) key {
	x.origin.session = id
	return key{callerID: x.grant.ID, sessionID: id}
}

// openSession opens a session with a new id, and puts that in the response.
func (s *Server) openSession(x *exchange, id string, legacy bool) (*session, *refusal) {
	c, refused := s.table.useOrOpen(x, x.sessionKey(id), func(c *conversation) party {
		return s.newSession(c, legacy)
	})
	if refused != nil {
		return nil, refused
	}
	x.w.Header().Set(mcp.HeaderSession, id)
	return c.party.(*session), nil
}

// initialize opens a session, and keeps it only if the client learns of it.
func (s *Server) initialize(x *exchange, m *rpc.Message) *refusal {
	session, refused := s.openSession(x, s.opts.SessionKey.newID(x.grant.ID, m.Params), false)
	if refused != nil {
		return refused
	}
	p, r := newPost(x)
	session.fromClient(m, p)
	var answer *rpc.Message
	select {
	case <-r:
		answer = p.stream.peek()
	case <-x.r.Context().Done():
	}
	if answer == nil || answer.Error != "" {
		x.w.Header().Del(mcp.HeaderSession)
		s.table.finish(x.conversation, errSessionEnded)
	} else {
		session.noteRevision(answer)
	}
	if answer != nil {
		x.writeJSON(http.StatusOK, answer.Text)
	}
	return nil
}

func (s *session) noteRevision(greeting *rpc.Message) {
	s.revision.Store(new(raw.String(greeting.Result, "protocolVersion")))
}

// sessionOf returns the session that the request's header names.
func (s *Server) sessionOf(x *exchange) (*session, *refusal) {
	id := x.header(mcp.HeaderSession)
	if id == "" {
		return nil, sessionIDMissing()
	}
	session, refused := s.findSession(x, id, false)
	if refused != nil {
		return nil, refused
	}
	version := x.header(mcp.HeaderVersion)
	if version != "" && !slices.Contains(mcp.OldRevisions, version) && version != *session.revision.Load() {
		return nil, refusef(http.StatusBadRequest,
			"%s %.40q is not supported; send the version that initialize gave", mcp.HeaderVersion, version)
	}
	return session, nil
}

// findSession returns a session of this caller and this transport. It resumes a sealed one that is not open here.
func (s *Server) findSession(x *exchange, id string, legacy bool) (*session, *refusal) {
	k := x.sessionKey(id)
	c := s.table.use(x, k)
	if c != nil && c.caller != x.grant.Caller { // its server has groups that the caller no longer has
		s.table.release(x)
		s.table.finish(c, nil)
		<-c.gone
		c = nil
	}
	if c == nil && !legacy {
		var refused *refusal
		if c, refused = s.reopen(x, k); refused != nil {
			return nil, refused
		}
	}
	if c == nil || c.party.(*session).legacy != legacy {
		return nil, sessionNotFound()
	}
	session := c.party.(*session)
	if session.replay == nil {
		return session, nil
	}
	if err := session.replay(); err != nil {
		s.table.finish(c, errSessionEnded) // so that the next request tries again
		return nil, &refusal{
			status: http.StatusBadGateway,
			err:    rpc.Errorf(rpc.CodeInternal, "the session cannot be resumed: %s", err.Message),
		}
	}
	return session, nil
}

// reopen opens a session whose id another process has sealed.
func (s *Server) reopen(x *exchange, k key) (*conversation, *refusal) {
	hello, ok := s.opts.SessionKey.open(k.callerID, k.sessionID)
	if !ok {
		return nil, sessionNotFound()
	}
	if refused := s.checkOpen(x); refused != nil {
		return nil, refused
	}
	return s.table.useOrOpen(x, k, func(c *conversation) party {
		session := s.newSession(c, false)
		// An event id of the other process must not name one of our streams.
		session.archive.lastName = int(rand.Int32())
		session.replay = sync.OnceValue(func() *rpc.Error {
			greeting := c.server.Await(rpc.NewRequest(c.server.NewID(), mcp.Initialize, hello))
			if greeting.Error == "" {
				session.noteRevision(greeting)
				c.server.Send(rpc.NewNotification(mcp.Initialized, ""))
			}
			return greeting.Err()
		})
		return session
	})
}

func (s *Server) deleteSession(x *exchange) *refusal {
	id := x.header(mcp.HeaderSession)
	if id == "" {
		return sessionIDMissing()
	}
	_, isSealed := s.opts.SessionKey.open(x.grant.ID, id)
	if !s.table.endSession(x.sessionKey(id), isSealed) {
		return sessionNotFound()
	}
	return nil
}
