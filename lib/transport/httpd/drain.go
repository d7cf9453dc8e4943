package httpd

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"mcpipe/lib/internal/diag"
)

const (
	drainPoll = 50 * time.Millisecond
	// shutdownTimeout is how long clients have to read the last messages.
	shutdownTimeout = 5 * time.Second
	// handoverDelay lets busy clients learn that their next request needs a new connection.
	handoverDelay = 250 * time.Millisecond
)

var errStopping = errors.New("the server is stopping")

// drain lets open calls finish, and ends all conversations.
//
// A listener of our own stays open meanwhile, because a call may need the
// client's answer to an elicitation. One of systemd's is closed at once, so that
// new connections wait in its queue for the next process, and none is refused.
func (s *Server) drain(web *http.Server, listener net.Listener) {
	s.leaving.Store(true)
	time.Sleep(s.opts.DrainDelay)
	if _, isInherited := listener.(inheritedListener); isInherited {
		listener.Close()
		time.Sleep(handoverDelay)
		web.SetKeepAlivesEnabled(false) // which closes the idle connections
	}
	s.draining.Store(true)
	if s.table.busy() {
		diag.Printf("waiting up to %v for open calls; a second signal ends them now", s.opts.Drain)
	}
	var cause error
	for deadline := time.Now().Add(s.opts.Drain); s.table.busy(); time.Sleep(drainPoll) {
		if time.Now().After(deadline) {
			cause = errStopping
			break
		}
	}
	waitForServers := s.table.close(cause)
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		web.Close()
	}
	waitForServers()
}

// checkOpen refuses new work during a drain.
func (s *Server) checkOpen(x *exchange) *refusal {
	if !s.draining.Load() {
		return nil
	}
	x.w.Header().Set("Connection", "close")
	return refusef(http.StatusServiceUnavailable, "%v; the request did not run", errStopping)
}
