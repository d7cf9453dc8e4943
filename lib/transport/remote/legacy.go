package remote

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// endpointWait is how long a stream may take to show that it is HTTP+SSE. The
// server may be one of Streamable HTTP, whose stream is silent.
const endpointWait = 3 * time.Second

// A legacyStream is the HTTP+SSE transport: one stream that names where to POST,
// carries all that the server says, and is the session.
type legacyStream struct {
	endpoint atomic.Pointer[url.URL] // nil unless this is the transport in use

	opening sync.Mutex
	verdict error // why the server has no such stream, once that is known
}

// notLegacy is the failure to find HTTP+SSE at a server that did answer.
type notLegacy struct{ error }

// openLegacy opens the stream, unless it is open or known not to be there.
func (c *conn) openLegacy(ctx context.Context) error {
	l := &c.legacy
	l.opening.Lock()
	defer l.opening.Unlock()
	if l.endpoint.Load() != nil || l.verdict != nil {
		return l.verdict
	}
	streamCtx, cancel := context.WithCancel(c.ctx)
	defer context.AfterFunc(ctx, cancel)()
	events, endpoint, err := c.findEndpoint(streamCtx, cancel)
	if err != nil {
		cancel()
		if errors.As(err, new(notLegacy)) && ctx.Err() == nil {
			l.verdict = err
		}
		return err
	}
	l.endpoint.Store(endpoint)
	c.running.Go(func() {
		defer cancel()
		err := c.relay(events, nil)
		c.hangUp(fmt.Errorf("the stream from %s ended, and with it the session: %w", c.server.name, err))
	})
	return nil
}

// findEndpoint opens a stream under ctx, which cancel ends, and reads its first event.
func (c *conn) findEndpoint(ctx context.Context, cancel func()) (*eventReader, *url.URL, error) {
	at := &cursor{}
	response, err := c.get(ctx, at, false)
	switch _, refused := err.(*refusal); { //nolint:errorlint // wrapped, it is about credentials
	case outage(err):
		return nil, nil, unsent{err}
	case refused:
		return nil, nil, notLegacy{fmt.Errorf("%w; try -transport %s", err, HTTPFirst)}
	case err != nil:
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { response.Body.Close() })
	wait := endpointWait
	if c.server.config.Transport == SSEOnly {
		wait = handshakeWait
	}
	defer time.AfterFunc(wait, cancel).Stop()
	for events := newEventReader(response.Body, at, c.server.config.Limit); ; {
		switch e, err := events.next(); {
		case err == nil && e.name == "endpoint":
			endpoint, err := c.server.resolve(response.Request.URL, strings.TrimSpace(e.data))
			return events, endpoint, err
		case err != nil: // other events may come first, such as a ping or a log message
			err = fmt.Errorf("the stream from %s names no endpoint; try -transport %s", c.server.name, HTTPFirst)
			return nil, nil, notLegacy{err}
		}
	}
}
