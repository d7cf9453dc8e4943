package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote/oauth"
)

const (
	// acceptWait is how long a notification that is not yet accepted holds up
	// what follows it, and handshakeWait the same for the end of the handshake.
	acceptWait    = time.Second
	handshakeWait = 10 * time.Second
	// headStart keeps a cancellation from overtaking its request on another connection.
	headStart = 100 * time.Millisecond
	// lingerWait is how long a stream may stay open after its response. One that
	// ends by itself leaves a connection to use again.
	lingerWait = time.Second
)

const (
	typeJSON   = "application/json"
	typeEvents = "text/event-stream"
)

// An exchange is one message on its way, and for a request the wait for its response.
type exchange struct {
	message *rpc.Message
	version string // that it states, in the new era
	ctx     context.Context
	cancel  context.CancelFunc

	after     <-chan struct{} // closed when it may go; nil if it may at once
	accepted  chan struct{}   // of a notification: closed when the next may go
	withdraws *exchange       // of a cancellation
	release   func()          // of a large message: gives up its place among the uploads
	sent      atomic.Int64    // when it left, in Unix nanoseconds

	mended int  // how often it was refused and sent again
	relist bool // the server's tools must be listed before it goes

	// Only its worker touches the rest.
	download download
	answered bool // on its own stream
}

// claim returns the response that a message with no id is, on x's own stream.
func (x *exchange) claim(m *rpc.Message) *rpc.Message {
	if m.Kind == rpc.Response {
		return m.WithID(x.message.ID)
	}
	return &rpc.Message{ID: x.message.ID, Fault: m.Fault}
}

func (c *conn) run(x *exchange) {
	defer x.cancel()
	if x.after != nil {
		<-x.after
	}
	if x.accepted != nil {
		defer x.holdOthers()()
	}
	if x.withdraws != nil {
		defer x.withdraws.cancel()
		sleep(x.ctx, headStart-x.withdraws.age())
	}
	if x.message.Kind == rpc.Request {
		c.pace.yield(x)
	}
	response, err := c.post(x)
	c.pace.waiting.Add(-1)
	x.uploaded()
	if err != nil || x.message.Kind != rpc.Request || c.legacy.endpoint.Load() != nil {
		if err == nil {
			defer discard(response.Body)
		}
		c.finish(x, err)
		return
	}
	x.download = download{pace: &c.pace, ctx: x.ctx}
	if mediaType(response) == typeEvents {
		c.readAnswers(x, response.Body)
	} else {
		c.finish(x, c.readAnswer(x, response))
	}
}

// holdOthers starts the bounded time for which a notification holds up what
// follows it, and returns the function that ends that time early.
func (x *exchange) holdOthers() func() {
	wait := acceptWait
	if x.message.Method == mcp.Initialized {
		wait = handshakeWait
	}
	release := sync.OnceFunc(func() { close(x.accepted) })
	timer := time.AfterFunc(wait, release)
	return func() {
		timer.Stop()
		release()
	}
}

func (x *exchange) age() time.Duration {
	if sent := x.sent.Load(); sent != 0 {
		return time.Since(time.Unix(0, sent))
	}
	return 0
}

// finish ends x, with an error for its call if it failed and is still open.
func (c *conn) finish(x *exchange, err error) {
	defer c.sending.Done()
	switch m := x.message; {
	case err == nil || x.answered || x.ctx.Err() != nil:
	case m.Kind == rpc.Request:
		c.route(failure(m, err), x)
	case errors.As(err, new(unsent)):
		diag.Debugf("a message was not delivered: %v", err)
	default:
		diag.Printf("a message was not delivered: %v", err)
	}
}

// postFields returns the headers of every POST, with room for the usual others.
func postFields() []field {
	return append(make([]field, 0, 5), field{"Content-Type", typeJSON}, field{"Accept", typeJSON + ", " + typeEvents})
}

// post sends x by the transport that the server speaks, and returns a response of success.
func (c *conn) post(x *exchange) (*http.Response, error) {
	transport := c.server.config.Transport
	if transport == SSEOnly || transport == SSEFirst {
		if err := c.openLegacy(x.ctx); err != nil && (transport == SSEOnly || !errors.As(err, new(notLegacy))) {
			return nil, err
		}
	}
	response, err := c.postOnce(x)
	if r, ok := errors.AsType[*refusal](err); ok && transport == HTTPFirst && x.message.Method == mcp.Initialize &&
		r.wrongTransport() && c.legacy.endpoint.Load() == nil && !aboutVersion(r.body) {
		switch failed := c.openLegacy(x.ctx); {
		case failed == nil:
			return c.postOnce(x)
		case !errors.As(failed, new(notLegacy)):
			return nil, failed
		}
	}
	return response, err
}

func (c *conn) postOnce(x *exchange) (*http.Response, error) {
	r := &request{method: http.MethodPost, url: c.server.url, header: postFields(), body: x.message.Text}
	current, inSession := c.session.Load(), false
	switch endpoint := c.legacy.endpoint.Load(); {
	case endpoint != nil:
		r.url, r.header, inSession = endpoint, current.fields(r.header), true
	case x.version != "":
		c.modern.Store(true)
		r.header = c.modernFields(x, r.header)
	case x.message.Method == mcp.Initialize:
	case x.message.Kind == rpc.Notification && current.version == "" && c.modern.Load():
		r.header = append(r.header, field{mcp.HeaderVersion, mcp.Modern}, field{mcp.HeaderMethod, x.message.Method})
	default:
		r.header, inSession = current.fields(r.header), current.id != ""
	}
	x.sent.Store(time.Now().UnixNano())
	response, err := c.server.do(x.ctx, r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		refusal := c.server.refusal(response)
		if inSession && refusal.forgotten() {
			return nil, unsent{fmt.Errorf("the session has ended: %w", refusal)}
		}
		if refusal.turnedAway() {
			return nil, unsent{refusal}
		}
		return nil, refusal
	}
	if x.message.Method == mcp.Initialize && r.url == c.server.url {
		// The server may ask things before it answers, and the answers need the id.
		c.session.Store(&session{id: response.Header.Get(mcp.HeaderSession)})
	}
	return response, nil
}

func mediaType(response *http.Response) string {
	kind, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(kind))
}

// readAnswer reads a response that is one message.
func (c *conn) readAnswer(x *exchange, response *http.Response) error {
	defer response.Body.Close()
	defer x.download.reset()
	m, err := x.download.message(response, c.server.config.Limit)
	if err != nil {
		return fmt.Errorf("the answer of %s was cut off: %w", oauth.DisplayURL(c.server.url), err)
	}
	if m.Kind != rpc.Invalid || m.Fault.Code != rpc.CodeParse {
		x.download.deliver(func() { c.receive(m, x) })
	}
	if x.answered {
		return nil
	}
	return fmt.Errorf("%s answered %s with %d bytes of %q and no response to the request; check that it is an MCP endpoint",
		oauth.DisplayURL(c.server.url), response.Status, len(m.Text), mediaType(response))
}
