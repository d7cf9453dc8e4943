package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote/oauth"
)

const (
	// A stream is reopened after firstPause, and after twice as long each time
	// that brings nothing, unless the server has set the pause.
	firstPause = 100 * time.Millisecond
	longPause  = 5 * time.Second
	// maxFruitless is how many such tries are made for a call's stream.
	maxFruitless = 5
	// listenWait is how long the client's next message waits for the server's
	// own stream, on which what that message sets off would be told.
	listenWait = 250 * time.Millisecond
)

// A cursor is a place in a stream of events.
type cursor struct {
	lastID    string
	retry     time.Duration // as the server asks; 0 if it does not
	fruitless int           // openings in a row that brought no event
}

// pause waits until the stream is due to be reopened, and reports whether it still should be.
func (at *cursor) pause(ctx context.Context) bool {
	backoff := min(firstPause<<min(at.fruitless, 8), longPause)
	if at.fruitless++; at.retry > 0 && at.fruitless == 1 {
		backoff = 0
	}
	return sleep(ctx, max(backoff, at.retry))
}

// get opens a stream of events, from a place in it if there is one.
func (c *conn) get(ctx context.Context, at *cursor, background bool) (*http.Response, error) {
	header := c.session.Load().fields([]field{{"Accept", typeEvents}})
	if at.lastID != "" {
		header = append(header, field{mcp.HeaderLastEvent, at.lastID})
	}
	response, err := c.server.do(ctx, &request{method: http.MethodGet, url: c.server.url, header: header, background: background})
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode != http.StatusOK:
		return nil, c.server.refusal(response)
	case mediaType(response) != typeEvents:
		response.Body.Close()
		return nil, &refusal{status: http.StatusMethodNotAllowed, text: oauth.DisplayURL(c.server.url) + " offers no event stream"}
	}
	return response, nil
}

// relay passes on the messages of a stream until it ends, or x has its response.
func (c *conn) relay(events *eventReader, x *exchange) error {
	for x == nil || !x.answered {
		e, err := events.next()
		if err != nil {
			return err
		}
		switch m := e.message(c.server.config.Limit); {
		case x == nil && m != nil:
			c.receive(m, nil)
		case x == nil:
		case m != nil:
			x.download.deliver(func() { c.receive(m, x) })
		case e.name == "endpoint" && x.message.Method == mcp.Initialize:
			return errLegacyOnly
		default:
			x.download.reset()
		}
	}
	return nil
}

var errLegacyOnly = errors.New("the server answers a POST with the stream of HTTP+SSE; use -transport " + string(SSEOnly))

// read is [conn.relay] for one opening of a stream that can be reopened. One
// that has lasted was not in vain, as proxies cut streams that are quiet.
func (c *conn) read(body io.Reader, at *cursor, x *exchange) error {
	start, events := time.Now(), newEventReader(body, at, c.server.config.Limit)
	defer events.free()
	err := c.relay(events, x)
	if err != nil && time.Since(start) > longPause {
		at.fruitless = 0
	}
	return err
}

// readAnswers reads the stream that answers x, and resumes it if it ends too
// soon and its events are numbered.
func (c *conn) readAnswers(x *exchange, body io.ReadCloser) {
	var at cursor
	for {
		x.download.body = body
		err := c.read(&x.download, &at, x)
		x.download.reset()
		if err == nil || errors.Is(err, errLegacyOnly) || errors.Is(err, errEndless) {
			c.finish(x, err)
			discard(body)
			return
		}
		body.Close()
		if at.lastID != "" && x.version == "" {
			if body, err = c.resume(x, &at); err == nil {
				continue
			}
		}
		c.finish(x, fmt.Errorf("the stream from %s ended before the answer, and the call may have run: %s", oauth.DisplayURL(c.server.url), err.Error()))
		return
	}
}

// resume waits out an outage for as long as a new call would.
func (c *conn) resume(x *exchange, at *cursor) (io.ReadCloser, error) {
	err, patience := io.EOF, time.Now().Add(cmp.Or(c.server.config.ConnectTimeout, DefaultConnectTimeout))
	for (at.fruitless < maxFruitless || outage(err) && time.Now().Before(patience)) && at.pause(x.ctx) {
		var response *http.Response
		if response, err = c.get(x.ctx, at, false); err == nil {
			if at.retry > 0 { // the server has asked to be polled
				at.fruitless = 0
			}
			return response.Body, nil
		}
		if r, ok := errors.AsType[*refusal](err); ok && r.lasting() {
			break
		}
	}
	return nil, err
}

// lasting reports whether a stream is refused for good. A conflict is with the
// stream that this one replaces, which the server has yet to see closed.
func (r *refusal) lasting() bool {
	return r.status == http.StatusNotImplemented ||
		r.status < 500 && r.status != http.StatusConflict && r.status != http.StatusTooManyRequests
}

// begin takes the result of a handshake, and starts what lasts as long as the session.
func (c *conn) begin(result string) {
	c.session.Store(&session{id: c.session.Load().id, version: raw.String(result, "protocolVersion")})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing || c.begun {
		return
	}
	c.begun = true
	if interval := c.server.config.PingInterval; interval > 0 {
		c.running.Go(func() { c.ping(interval) })
	}
	if c.legacy.endpoint.Load() == nil {
		listening := make(chan struct{})
		opened := sync.OnceFunc(func() { close(listening) })
		time.AfterFunc(listenWait, opened)
		c.barrier = listening
		c.running.Go(func() { c.listen(opened) })
	}
}

// listen holds open the stream on which a server of the old era speaks unasked.
// It calls opened after each try.
func (c *conn) listen(opened func()) {
	var at cursor
	for worked := false; ; {
		response, err := c.get(c.ctx, &at, true)
		opened()
		r, refused := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			worked, err = true, c.read(response.Body, &at, nil)
			response.Body.Close()
			if errors.Is(err, errEndless) {
				diag.Printf("%v", err)
				at.lastID = "" // or it would be sent again
			}
		case !refused || !r.lasting():
		case worked && r.forgotten() && c.session.Load().id != "":
			c.lose(fmt.Errorf("the session has ended: %w", r))
			return
		case at.lastID != "": // the server no longer has that event
			at.lastID = ""
		case r.status == http.StatusBadRequest && at.fruitless < maxFruitless: // it may want the handshake finished first
		default:
			diag.Debugf("the server has no stream of its own: %v", err)
			return
		}
		if !at.pause(c.ctx) {
			return
		}
		diag.Debugf("reopening the server's stream after: %v", err)
	}
}

// ping keeps the session in use, and hangs up if it turns out to be gone.
func (c *conn) ping(interval time.Duration) {
	for sleep(c.ctx, interval) {
		if reply := c.self.Await(rpc.NewRequest(c.self.NewID(), mcp.Ping, "")); reply.Unsent {
			c.lose(reply.Err())
		}
	}
}
