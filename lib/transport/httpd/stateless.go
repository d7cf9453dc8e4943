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
		x.writeStatus(http.StatusAccepted)
		return nil
	default:
		return refusef(http.StatusBadRequest, "in %s a client sends neither batches nor responses", mcp.Modern)
	}
	if refused := checkStateless(x, m); refused != nil {
		return refused
	}
	x.isListener = m.Method == mcp.Listen
	c, refused := s.table.useOrOpen(x, key{callerID: x.grant.ID, groups: x.grant.Groups}, func(c *conversation) party {
		return newPool(c, s.monitor)
	})
	if refused != nil {
		return refused
	}
	return c.party.(*pool).serve(x, m)
}

// checkStateless refuses what needs no server to judge.
func checkStateless(x *exchange, m *rpc.Message) *refusal {
	err := checkHeaders(x.r.Header, m)
	if err == nil {
		err = mcp.CheckModern(m)
	}
	switch {
	case err != nil:
		return &refusal{status: http.StatusBadRequest, err: err}
	case !isUnambiguousToShare(m):
		return &refusal{status: http.StatusBadRequest, err: errAmbiguous}
	case slices.Contains(stateful, m.Method):
		err = rpc.Errorf(rpc.CodeMethodNotFound, "%s has no %s", mcp.Modern, m.Method)
		return &refusal{status: http.StatusNotFound, err: err}
	case m.Method == mcp.Listen && !x.acceptsEvents():
		return refusef(http.StatusNotAcceptable, "%s needs Accept: %s", m.Method, eventStream)
	}
	return nil
}

// serve passes on a request and writes the response, whose closing cancels it.
func (p *pool) serve(x *exchange, m *rpc.Message) *refusal {
	stream, r := newStream()
	call, err := p.open(x, m, stream)
	if err != nil {
		return refusef(http.StatusServiceUnavailable, "%v; the request did not run", err)
	}
	defer call.Close(errClientGone)
	x.recorded, x.request = true, nil
	if err := p.schemas.check(x.r.Context(), x.r.Header, m); err != nil {
		call.finish(m.Fail(err), nil)
	} else {
		call.server.Send(m)
	}
	switch answer, streaming := x.await(stream, r, heartbeat); {
	case streaming:
		x.startEvents()
		x.relay(stream, r)
	case answer != nil:
		x.writeJSON(call.record.status, answer.Text)
	}
	return nil
}

// statusOf returns the HTTP status of the answer to a request.
func statusOf(method string, err *rpc.Error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case mcp.IsModernError(err), err.Code == rpc.CodeParse, err.Code == rpc.CodeInvalidRequest:
		return http.StatusBadRequest
	case err.Code == rpc.CodeInternal:
		return http.StatusOK
	case method == mcp.Discover:
		// An old server has refused the probe. A 404 would tell the client that it is a new one.
		return http.StatusBadRequest
	case err.Code == rpc.CodeMethodNotFound:
		return http.StatusNotFound
	}
	return http.StatusOK
}
