package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

const (
	// A stream is reopened with exponential backoff while that brings no event,
	// unless the server has set the pause.
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// maxEmptyTries is how many such tries are made for a call's stream.
	maxEmptyTries = 5
	// listenWait is how long the client's next message waits for the stream of the
	// GET to open. A notification that the message causes would otherwise be lost.
	listenWait = 250 * time.Millisecond
)

// A cursor is a place in a stream of events.
type cursor struct {
	lastID     string
	retry      time.Duration // as the server asks; 0 if it does not
	emptyTries int           // openings in a row that brought no event
}

// pause waits until the stream is due to be reopened, and reports whether it still should be.
func (at *cursor) pause(ctx context.Context) bool {
	backoff := min(firstBackoff<<min(at.emptyTries, 8), maxBackoff)
	at.emptyTries++
	if at.retry > 0 && at.emptyTries == 1 {
		backoff = 0
	}
	return sleep(ctx, max(backoff, at.retry))
}

// get opens a stream of events, from a place in it if there is one.
func (c *conn) get(ctx context.Context, at *cursor, background bool) (*http.Response, error) {
	current := c.session.Load()
	header := current.fields([]field{{"Accept", typeEvents}})
	if at.lastID != "" {
		header = append(header, field{mcp.HeaderLastEvent, at.lastID})
	}
	response, err := c.server.do(ctx, &request{
		method: http.MethodGet, url: c.server.url, header: header, background: background, inSession: current.id != "",
	})
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode != http.StatusOK:
		return nil, c.server.refusal(response)
	case !mayBeEvents(response):
		response.Body.Close()
		return nil, &refusal{status: http.StatusMethodNotAllowed, text: c.server.name + " offers no event stream"}
	}
	return response, nil
}

// mayBeEvents reports whether the response to a GET is a stream of events, or an
// endless body that has no label of its own.
func mayBeEvents(response *http.Response) bool {
	unlabelled := slices.Contains([]string{"", "text/plain", "application/octet-stream"}, mediaType(response))
	return mediaType(response) == typeEvents || unlabelled && response.ContentLength < 0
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
			if e.name == "error" {
				x.noise = e.data
			}
			x.download.reset()
		}
	}
	return nil
}

var errLegacyOnly = errors.New("the server answers a POST with the stream of HTTP+SSE; use -transport sse-only")

// read is [conn.relay] for one opening of a stream that can be reopened. An opening
// that has lasted does not count as empty, since proxies cut streams that are quiet.
func (c *conn) read(body io.Reader, at *cursor, x *exchange) error {
	start, events := time.Now(), newEventReader(body, at, c.server.config.Limit)
	defer events.free()
	err := c.relay(events, x)
	if err != nil && time.Since(start) > maxBackoff {
		at.emptyTries = 0
	}
	return err
}

// readAnswers reads the stream that answers x, and resumes it if it ends too soon
// and its events are numbered. It leaves the last body in response, to be closed.
func (c *conn) readAnswers(x *exchange, response *http.Response) error {
	var at cursor
	for {
		x.download.body = response.Body
		err := c.read(&x.download, &at, x)
		x.download.reset()
		if err == nil || errors.Is(err, errLegacyOnly) || errors.Is(err, errEndless) {
			return err
		}
		response.Body.Close()
		if at.lastID != "" && x.version == "" {
			var body io.ReadCloser
			body, err = c.resume(x, &at)
			if err == nil {
				response.Body = body
				continue
			}
		}
		// The cause is not wrapped, since it must not mark the call as unsent.
		return fmt.Errorf("the stream from %s ended before the answer, and the call may have run: %s",
			c.server.name, err.Error())
	}
}

// resume waits out an outage for as long as a new call would.
func (c *conn) resume(x *exchange, at *cursor) (io.ReadCloser, error) {
	err, deadline := io.EOF, time.Now().Add(cmp.Or(c.server.config.ConnectTimeout, DefaultConnectTimeout))
	for (at.emptyTries < maxEmptyTries || outage(err) && time.Now().Before(deadline)) && at.pause(x.ctx) {
		var response *http.Response
		response, err = c.get(x.ctx, at, false)
		if err == nil {
			if at.retry > 0 { // the server has asked to be polled
				at.emptyTries = 0
			}
			return response.Body, nil
		}
		if r, ok := errors.AsType[*refusal](err); ok && r.permanent() {
			break
		}
	}
	return nil, err
}

// permanent reports whether a stream is refused for good. A conflict is with the
// stream that this one replaces, which the server has yet to see closed.
func (r *refusal) permanent() bool {
	return r.status == http.StatusNotImplemented ||
		r.status < 500 && r.status != http.StatusConflict && r.status != http.StatusTooManyRequests
}

// begin takes the revision that a handshake has settled, and starts what lasts as long as the session.
func (c *conn) begin(version string) {
	c.session.Store(&session{id: c.session.Load().id, version: version})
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
		c.resetStreamLost(true)
		c.running.Go(func() { c.listen(opened) })
	}
}

// listen holds open the stream on which a server of the old era speaks unasked.
// It calls opened after each try.
func (c *conn) listen(opened func()) {
	defer c.resetStreamLost(false)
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
		case !refused || !r.permanent():
		case worked && r.sessionLost() && c.session.Load().id != "":
			c.hangUp(fmt.Errorf("the session has ended: %w", r))
			return
		case at.lastID != "": // the server no longer has that event
			at.lastID = ""
		case r.status == http.StatusBadRequest && at.emptyTries < maxEmptyTries:
			// It may want the handshake finished first.
		default:
			diag.Debugf("the server has no stream of its own: %v", err)
			return
		}
		if worked && at.lastID == "" || at.emptyTries >= maxEmptyTries {
			c.resetStreamLost(true)
		}
		if !at.pause(c.ctx) {
			return
		}
		diag.Debugf("reopening the server's stream after: %v", err)
	}
}

// resetStreamLost wakes the calls that wait for an answer on the stream of the GET.
// Again says whether that is to be opened again.
func (c *conn) resetStreamLost(again bool) {
	var next *chan struct{}
	if again {
		next = new(make(chan struct{}))
	}
	lost := c.streamLost.Swap(next)
	if lost != nil {
		close(*lost)
	}
}

// ping keeps the session in use, and hangs up if it turns out to be gone.
func (c *conn) ping(interval time.Duration) {
	for sleep(c.ctx, interval) {
		reply := c.self.Await(rpc.NewRequest(c.self.NewID(), mcp.Ping, ""))
		if reply.Unsent {
			c.hangUp(reply.Err())
		}
	}
}
