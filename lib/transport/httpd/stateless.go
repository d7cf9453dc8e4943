package httpd

import (
	"errors"
	"net/http"
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

var errClientGone = errors.New("the client closed the response")

// stateful lists the methods that the new era has dropped. A lenient server
// would let one caller change with them what all the others get.
var stateful = []string{mcp.Initialize, mcp.Ping, mcp.SetLevel, mcp.Subscribe, mcp.Unsubscribe}

// stateless serves a message of the new era.
func (s *Server) stateless(x *exchange, m *rpc.Message) *refusal {
	switch m.Kind {
	case rpc.Request:
	case rpc.Notification:
		// The era's only one is a cancellation, whose id could be any caller's.
		x.w.WriteHeader(http.StatusAccepted)
		return nil
	default:
		return refusef(http.StatusBadRequest, "in %s a client sends neither batches nor responses", mcp.Modern)
	}
	if no := checkStateless(x, m); no != nil {
		return no
	}
	c, no := s.table.usePool(x.credential)
	if no != nil {
		return no
	}
	defer s.table.release(c)
	x.outflow = c.outflow
	c.party.(*pool).serve(x, m)
	return nil
}

// checkStateless refuses what needs no server to judge.
func checkStateless(x *exchange, m *rpc.Message) *refusal {
	err := checkHeaders(x.r.Header, m)
	if err == nil {
		err = mcp.CheckModern(m)
	}
	switch {
	case err != nil:
		return &refusal{http.StatusBadRequest, err}
	case !certainToShare(m):
		return &refusal{http.StatusBadRequest, errAmbiguous}
	case slices.Contains(stateful, m.Method):
		return &refusal{http.StatusNotFound, rpc.Errorf(rpc.CodeMethodNotFound, "%s has no %s", mcp.Modern, m.Method)}
	case m.Method == mcp.Listen && !x.acceptsEvents():
		return refusef(http.StatusNotAcceptable, "%s needs Accept: %s", m.Method, eventStream)
	}
	return nil
}

// serve passes on a request and writes the response, whose closing cancels it.
func (p *pool) serve(x *exchange, m *rpc.Message) {
	stream, r := newStream()
	c := &caller{stream: stream, events: x.acceptsEvents()}
	request, err := p.open(m, c)
	if x.id = c.id; err != nil { // from here on nothing refers to m
		stream.end(request.Fail(err).WithID(c.id))
	} else if err := p.schemas.check(x.r.Context(), x.r.Header, request); err != nil {
		p.settle(request.Fail(err))
	} else {
		p.server.Send(request)
		defer p.cancel(request.ID, errClientGone)
	}
	switch answer, streaming := x.await(stream, r, heartbeat); {
	case streaming:
		x.startEvents()
		x.relay(stream, r)
	case answer != nil:
		x.writeJSON(statusOf(request, answer.Err()), answer.Text)
	}
}

// statusOf returns the HTTP status of the answer to request.
func statusOf(request *rpc.Message, err *rpc.Error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case mcp.IsModernError(err), err.Code == rpc.CodeParse, err.Code == rpc.CodeInvalidRequest:
		return http.StatusBadRequest
	case err.Code == rpc.CodeInternal:
		return http.StatusOK
	case request.Method == mcp.Discover:
		// An old server has refused the probe. A 404 would tell the client that it is a new one.
		return http.StatusBadRequest
	case err.Code == rpc.CodeMethodNotFound:
		return http.StatusNotFound
	}
	return http.StatusOK
}
