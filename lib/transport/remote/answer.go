package remote

// This file takes what a server sends, and finds the call that each answer is for.

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/lenient"
)

const (
	// lateWait is how long an answer that did not come where it should may take to
	// come by another way.
	lateWait = 2 * time.Second
	// proofWait is how much longer a server that has accepted a request has to show
	// that it answers on the stream of the GET.
	proofWait = 5 * time.Second
)

// readResponse reads the response to the POST of a request, and finishes x.
func (c *conn) readResponse(x *exchange, response *http.Response) {
	x.download = download{backPressure: c.pressure, ctx: x.ctx}
	var err error
	if isEventStream(response) {
		err = c.readAnswers(x, response)
		defer discard(response.Body)
	} else {
		err = c.readAnswer(x, response)
	}
	if !x.answered {
		err = fmt.Errorf("%w%s", err, c.server.excerpt(x.noise, response.Request))
		c.awaitElsewhere(x, response.StatusCode == http.StatusAccepted)
	}
	c.finish(x, err)
}

// readAnswer reads a response that is one message.
func (c *conn) readAnswer(x *exchange, response *http.Response) error {
	defer response.Body.Close()
	defer x.download.reset()
	m, err := x.download.message(response, c.server.config.Limit)
	if err != nil {
		return fmt.Errorf("cannot read the answer of %s: %w", c.server.name, err)
	}
	if m.Kind == rpc.Invalid {
		x.noise = m.Text
	}
	if m.Kind != rpc.Invalid || m.Fault.Code != rpc.CodeParse {
		x.download.deliver(func() { c.receive(m, x) })
	}
	if x.answered {
		return nil
	}
	return fmt.Errorf("%s answered %s with %d bytes of %q and no response to the request (is it an MCP endpoint?)",
		c.server.name, response.Status, len(m.Text), mediaType(response))
}

// awaitElsewhere returns when the answer to x has come by another way than its
// own, or no longer can. Some servers accept a request with 202, and answer it
// on the stream of the GET, as the Ruby SDK did until April 2026.
func (c *conn) awaitElsewhere(x *exchange, accepted bool) {
	streamLost := x.streamLost
	if streamLost == nil && c.calls.Len() <= 1 {
		return
	}
	if !sleep(x.ctx, lateWait) || streamLost == nil || x.noise != "" && !accepted {
		return
	}
	if accepted && !c.answersOnStream.Load() && x.message.Method != mcp.Ping {
		// A slow call and a lost one look the same. A ping shows where answers come.
		c.self.Ask(rpc.NewRequest(c.self.NewID(), mcp.Ping, ""), func(*rpc.Message) {})
		sleep(x.ctx, proofWait)
	}
	if c.answersOnStream.Load() {
		select {
		case <-*streamLost:
			sleep(x.ctx, lateWait)
		case <-x.ctx.Done():
		}
	}
}

// readReceipt reads the response to a POST of HTTP+SSE. That should say nothing,
// but some servers put the answer there.
func (c *conn) readReceipt(x *exchange, response *http.Response) {
	defer response.Body.Close()
	x.download = download{backPressure: c.pressure, ctx: x.ctx}
	defer x.download.reset()
	if isEventStream(response) {
		x.download.body = response.Body
		_ = c.read(&x.download, &cursor{}, x) // the session's stream may yet have the answer
		return
	}
	m, err := x.download.message(response, c.server.config.Limit)
	if err == nil && m.Kind == rpc.Response && !isAcknowledgement(m, x.message) {
		x.download.deliver(func() { c.receive(m, x) })
	}
}

// requiredMembers has a member that each result of a method must have.
var requiredMembers = map[string]string{
	mcp.Initialize: "protocolVersion", mcp.CallTool: "content", mcp.GetPrompt: "messages",
	mcp.ReadResource: "contents", mcp.Complete: "completion",
}

// isAcknowledgement reports whether reply only says that request has arrived.
// Some servers give that the form of a result, and then stream the real one.
func isAcknowledgement(reply, request *rpc.Message) bool {
	member := requiredMembers[request.Method]
	if list, ok := mcp.ListOf(request.Method); ok {
		member = list.Member
	}
	return reply.Error == "" && member != "" && reply.Member(member) == ""
}

// receive takes what the server has sent in response to x, or on a stream of its
// own if x is nil.
func (c *conn) receive(m *rpc.Message, x *exchange) {
	if isNoise(m) {
		diag.Debugf("passed over %d bytes from the server that are no message", len(m.Text))
		if x != nil {
			x.noise = m.Text
		}
		return
	}
	if x != nil && m.Kind == rpc.Invalid && m.ID == "" && m.Method == "" {
		named := *m
		named.ID = x.message.ID
		m = &named
	}
	if m.Kind == rpc.Response { // the usual case, spared a closure
		c.route(m, x)
		return
	}
	client := rpc.Funcs{OnSend: func(m *rpc.Message) { c.route(m, x) }}
	if err := lenient.Deliver(m, client, c); err != nil {
		diag.Printf("dropped what the server sent: %v", err)
	}
}

// isNoise reports whether m was not meant as JSON-RPC. It may be a heartbeat, or
// an API's own form of error.
func isNoise(m *rpc.Message) bool {
	return m.Kind == rpc.Invalid && m.ID == "" && m.Text != "" && len(m.Text) <= rpc.SalvageWindow &&
		!strings.Contains(m.Text, `"jsonrpc"`)
}

// route passes on a message that came in response to via, which may be nil.
func (c *conn) route(m *rpc.Message, via *exchange) {
	if m.Kind != rpc.Response {
		if via != nil {
			m = m.WithRelated(via.message.ID)
		}
		c.client.Send(m)
		return
	}
	call, open := c.calls.Take(m.ID)
	if !open {
		call, open = c.calls.Take(lenient.OtherType(m.ID))
	}
	if !open && via != nil && m.Error != "" && lenient.IsPlaceholder(m.ID) {
		m = m.WithID(via.message.ID)
		call, open = c.calls.Take(m.ID)
	}
	if !open {
		c.client.Send(m) // package lenient knows what to make of it
		return
	}
	c.settle(call.Value, m, via)
}

// settle ends x with its reply, or tries it again.
func (c *conn) settle(x *exchange, reply *rpc.Message, via *exchange) {
	switch {
	case x == via:
		x.answered = true
	case c.legacy.endpoint.Load() == nil:
		c.answersOnStream.CompareAndSwap(false, via == nil)
		x.cancel()
	case x.ctx.Err() == nil: // its POST is about to end, and would leave a connection to use again
		time.AfterFunc(lingerWait, x.cancel)
	}
	if again := c.retry(x, reply); again != nil {
		c.start(again)
		return
	}
	switch {
	case reply.Error != "":
	case x.message.Method == mcp.Initialize:
		c.begin(raw.String(reply.Result, "protocolVersion"))
	case x.message.Method == mcp.ListTools && x.version != "":
		reply = c.server.tools.learn(reply)
	}
	c.client.Send(reply)
}

// Forget ends the exchange of a call that has been given up. See [lenient.Forgetter].
func (c *conn) Forget(id rpc.ID) {
	call, open := c.calls.Take(id)
	if open {
		call.Value.cancel()
	}
}
