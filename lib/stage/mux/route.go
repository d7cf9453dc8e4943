package mux

import (
	"strings"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A server need not answer a cancelled call, so nothing says when it has stopped.
// For this long, it is taken to be able to log and to send requests for the call.
const (
	lateLogs     = 5 * time.Second
	lateRequests = time.Minute
)

func (s *server) fromServer(m *rpc.Message) {
	s.mu.Lock()
	to, m := s.route(m)
	s.mu.Unlock()
	if to != nil {
		to.Send(m)
	}
}

// route returns the party that is to get a message for m, and that message.
func (s *server) route(m *rpc.Message) (rpc.Conn, *rpc.Message) {
	switch {
	case m.Kind == rpc.Response:
		return s.routeResponse(m)
	case m.Kind == rpc.Request:
		return s.routeRequest(m)
	case m.Method == rpc.MethodCancelled:
		if request, open := s.requests.Take(m.Cancels()); open {
			return request.Value.conn, m.WithRelated("")
		}
		if call := s.calls[m.Cancels().Key()]; call != nil && call.isListen { // this is how a server ends a listen
			return s.routeResponse(mcp.EndListen(&rpc.Message{ID: call.number}))
		}
	case m.Method == mcp.Progress:
		if call := s.calls[rpc.ID(m.Member("progressToken")).Key()]; call != nil && call.token != "" {
			m = m.WithParams(raw.Set(m.Params, string(call.token), "progressToken"))
			return call.client.conn, m.WithRelated(call.id)
		}
	case mcp.SubscriptionOf(m) != "":
		if call := s.calls[mcp.SubscriptionOf(m).Key()]; call != nil {
			return call.client.conn, mcp.Subscription{ID: call.id}.Tag(m)
		}
	case m.Method == mcp.ResourceUpdated, m.Method == mcp.ElicitationComplete,
		strings.HasSuffix(m.Method, "/list_changed"):
		s.broadcast(m.WithRelated(""))
		return nil, nil
	default:
		c, related := s.owner(m, lateLogs, func(call *call) bool {
			return call.client.session != nil || call.wantsLogs && m.Method == mcp.Log
		})
		if c != nil && c.session.wants(m) {
			return c.conn, m.WithRelated(related)
		}
	}
	diag.Debugf("dropped %s, since no one client is known to want it", m.Method)
	return nil, nil
}

func (s *server) routeResponse(reply *rpc.Message) (rpc.Conn, *rpc.Message) {
	call := s.calls[reply.ID.Key()]
	if call == nil {
		delete(s.cancelled, reply.ID.Key())
		diag.Debugf("dropped an answer to %s, which is not an open request", reply.ID)
		return nil, nil
	}
	s.end(call)
	if call.subscribe != "" && reply.Error != "" && call.client.session != nil {
		delete(call.client.session.resources, call.subscribe)
	}
	if call.isListen && raw.Get(reply.Member("_meta"), mcp.KeySubscription) != "" {
		reply = reply.WithResult(raw.Set(reply.Result, string(call.id), "_meta", mcp.KeySubscription))
	}
	return call.client.conn, reply.WithID(call.id)
}

// routeRequest passes on a request of the server, such as an elicitation, or refuses it.
func (s *server) routeRequest(m *rpc.Message) (rpc.Conn, *rpc.Message) {
	if m.Method == mcp.Ping {
		return s.peer, m.Reply("{}")
	}
	c, related := s.owner(m, lateRequests, func(call *call) bool { return call.mayAsk })
	if c == nil {
		return s.peer, m.Fail(rpc.Errorf(rpc.CodeInvalidRequest,
			"this server is shared, and %s does not say which client it is for; "+
				"make the call again when no other client's call is running", m.Method))
	}
	if !c.session.wants(m) {
		return s.peer, m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "this client cannot be sent %s", m.Method))
	}
	if err := s.requests.Add(m, c); err != nil {
		return s.peer, m.Fail(err)
	}
	return c.conn, m.WithRelated(related)
}

// owner returns the client that m must be for, or nil if that is in doubt. If the
// call is known too, it returns the client's id for it.
//
// Over stdio, a log or a request does not say which call caused it. So it has an
// owner only if all the calls that could have caused it are one client's. Those
// include the calls that were cancelled within the time late.
func (s *server) owner(m *rpc.Message, late time.Duration, couldCause func(*call) bool) (*client, rpc.ID) {
	if m.Related != "" {
		if call := s.calls[m.Related.Key()]; call != nil {
			return call.client, call.id
		}
		return nil, ""
	}
	var owner *client
	var related rpc.ID
	for _, call := range s.calls {
		switch {
		case !couldCause(call):
		case owner == nil:
			owner, related = call.client, call.id
		case owner == call.client:
			related = ""
		default:
			return nil, ""
		}
	}
	for _, call := range s.cancelled {
		if couldCause(call) && time.Since(call.cancelledAt) < late {
			if call.client != owner {
				return nil, ""
			}
			related = ""
		}
	}
	return owner, related
}

// broadcast gives a notification to each session that wants it.
func (s *server) broadcast(m *rpc.Message) {
	for c := range s.clients {
		if c.session != nil && c.session.greeted && c.session.wants(m) {
			s.mu.Post(c.conn, m)
		}
	}
}
