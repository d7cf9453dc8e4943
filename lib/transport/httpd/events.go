package httpd

import (
	"net/http"
	"strconv"
	"time"

	"mcpipe/lib/rpc"
)

const eventStream = "text/event-stream"

// heartbeat is the time between comments, which keep proxies and clients from
// giving up on a quiet stream. It is less than stallTimeout, which over HTTP/2
// ends a stream that is merely silent.
const heartbeat = 15 * time.Second

// await waits for the one answer to a POST, and returns it if it can go as
// plain JSON. It gives up, and reports that the response must be an event
// stream, when some other message comes first or the timeout passes.
func (x *exchange) await(s *stream, r reader, timeout time.Duration) (answer *rpc.Message, streaming bool) {
	var slow <-chan time.Time
	if x.acceptsEvents() {
		timer := time.NewTimer(timeout)
		defer timer.Stop()
		slow = timer.C
	}
	select {
	case <-r:
	case <-slow:
		return nil, true
	case <-x.r.Context().Done():
		x.err = x.r.Context().Err()
		return nil, false
	}
	m := s.peek()
	if m != nil && (m.Kind == rpc.Response || m.Kind == rpc.Batch) {
		return m, false
	}
	return nil, x.acceptsEvents()
}

// startEvents begins an event stream.
func (x *exchange) startEvents() {
	h := x.w.Header()
	h.Set("Content-Type", eventStream)
	h.Set("Cache-Control", "no-cache, no-transform")
	h.Set("X-Accel-Buffering", "no")
	x.writeStatus(http.StatusOK)
}

// relay writes the messages of s as events, and reports whether all of s was written.
// It stops early if another reader takes s, the client goes or its token is revoked.
func (x *exchange) relay(s *stream, r reader) bool {
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	control := http.NewResponseController(x.w)
	var batch []*rpc.Message
	for {
		messages, n, state := s.take(r, batch)
		for _, m := range messages {
			n++
			x.write(eventID(s.name, n) + "event: message\ndata: ")
			x.write(m.Text)
			x.write("\n\n")
		}
		clear(messages)
		batch = messages[:0]
		if state != streamOpen {
			return state == streamEnded && x.err == nil && x.r.Context().Err() == nil
		}
		if x.err != nil || control.Flush() != nil {
			return false
		}
		select {
		case <-r:
		case <-beat.C:
			x.write(": keep-alive\n\n")
		case <-x.grant.Revoked:
			return false
		case <-x.r.Context().Done():
			return false
		}
	}
}

// eventID returns the id field for message number n of the stream name, or ""
// if the stream has no name.
func eventID(name string, n int) string {
	if name == "" {
		return ""
	}
	return "id: " + name + "-" + strconv.Itoa(n) + "\n"
}
