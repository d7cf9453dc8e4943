package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

const (
	// acceptWait is how long a notification that is not yet accepted holds up
	// what follows it, and handshakeWait the same for the end of the handshake.
	acceptWait    = time.Second
	handshakeWait = 10 * time.Second
	// headStart keeps a cancellation from overtaking its request on another connection.
	headStart = 100 * time.Millisecond
)

// An exchange is one message on its way, and for a request the wait for its response.
type exchange struct {
	message *rpc.Message
	version string // that it states, in the new era
	ctx     context.Context
	cancel  context.CancelFunc

	after    <-chan struct{} // closed when it may go; nil if it may at once
	accepted chan struct{}   // of a notification: closed when the next may go
	cancels  *exchange       // of a cancellation
	release  func()          // of a large message: gives back its part of the upload budget
	sent     atomic.Int64    // when it left, in Unix nanoseconds

	retries int  // how often it was refused and sent again
	relist  bool // the server's tools must be listed before it goes

	// Only its worker touches the rest.
	download   download
	streamLost *chan struct{} // that of the conn, when x was sent
	answered   bool           // on its own stream
	noise      string         // the last text there that was no message
}

func (c *conn) run(x *exchange) {
	defer x.cancel()
	if x.after != nil {
		<-x.after
	}
	if x.accepted != nil {
		defer x.holdOthers()()
	}
	if x.cancels != nil {
		defer x.cancels.cancel()
		sleep(x.ctx, headStart-x.cancels.age())
	}
	if x.message.Kind == rpc.Request {
		c.pressure.awaitReader(x)
	}
	response, err := c.post(x)
	c.pressure.pending.Add(-1)
	x.uploaded()
	switch {
	case err != nil:
		c.finish(x, err)
	case x.message.Kind != rpc.Request:
		c.finish(x, nil)
		discard(response.Body)
	case c.legacy.endpoint.Load() != nil:
		c.finish(x, nil)
		c.readReceipt(x, response)
	default:
		c.readResponse(x, response)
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
		err := c.openLegacy(x.ctx)
		if err != nil && (transport == SSEOnly || !errors.As(err, new(notLegacy))) {
			return nil, err
		}
	}
	response, err := c.postOnce(x)
	r, refused := errors.AsType[*refusal](err)
	isFirstTry := transport == HTTPFirst && x.message.Method == mcp.Initialize && c.legacy.endpoint.Load() == nil
	if !refused || !isFirstTry || !r.wrongTransport() || aboutVersion(r.body) {
		return response, err
	}
	// The spec's "Transports, Backwards Compatibility" says to try HTTP+SSE now.
	switch failed := c.openLegacy(x.ctx); {
	case failed == nil:
		return c.postOnce(x)
	case !errors.As(failed, new(notLegacy)):
		return nil, failed
	}
	return nil, err
}

func (c *conn) postOnce(x *exchange) (*http.Response, error) {
	r := &request{method: http.MethodPost, url: c.server.url, header: postFields(), body: x.message.Text}
	current := c.session.Load()
	switch endpoint := c.legacy.endpoint.Load(); {
	case endpoint != nil:
		r.url, r.header, r.inSession = endpoint, current.fields(r.header), true
	case x.version != "":
		c.modern.Store(true)
		r.header = c.modernFields(x, r.header)
	case x.message.Method == mcp.Initialize:
	case x.message.Kind == rpc.Notification && current.version == "" && c.modern.Load():
		r.header = append(r.header, field{mcp.HeaderVersion, mcp.Modern}, field{mcp.HeaderMethod, x.message.Method})
	default:
		r.header, r.inSession = current.fields(r.header), current.id != ""
	}
	x.streamLost = c.streamLost.Load()
	x.sent.Store(time.Now().UnixNano())
	response, err := c.server.do(x.ctx, r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		refusal := c.server.refusal(response)
		if r.inSession && refusal.sessionLost() {
			return nil, unsent{fmt.Errorf("the session has ended: %w", refusal)}
		}
		if refusal.notTakenUp() {
			return nil, unsent{refusal}
		}
		return nil, refusal
	}
	if r.url == c.server.url && x.version == "" {
		c.noteSession(x, response)
	}
	return response, nil
}

// noteSession takes the session's id from the headers of a response. The server
// may send requests before the body of its handshake, and their answers need the id.
// Like the TypeScript SDK, it also takes an id that comes later.
func (c *conn) noteSession(x *exchange, response *http.Response) {
	id, current := response.Header.Get(mcp.HeaderSession), c.session.Load()
	switch {
	case x.message.Method == mcp.Initialize:
		c.session.Store(&session{id: id})
	case id != "" && id != current.id && current.version != "":
		c.session.CompareAndSwap(current, &session{id: id, version: current.version})
	}
}
