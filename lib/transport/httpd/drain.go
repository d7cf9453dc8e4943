package httpd

import (
	"context"
	"errors"
	"net/http"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/raw"
)

const (
	// A drain looks at the server once a tick.
	tick = 50 * time.Millisecond
	// lastWords is how long clients have to read the last messages.
	lastWords = 5 * time.Second
)

var errStopping = errors.New("the server is stopping")

// drain lets open calls finish, and ends all conversations. The listener stays
// open meanwhile, because a call may need the client's answer to a question.
func (s *Server) drain(web *http.Server) {
	s.leaving.Store(true)
	time.Sleep(s.opts.DrainDelay)
	s.draining.Store(true)
	if s.table.busy() {
		diag.Printf("waiting up to %v for open calls; a second signal ends them now", s.opts.Drain)
	}
	var cause error
	for deadline := time.Now().Add(s.opts.Drain); s.table.busy(); time.Sleep(tick) {
		if time.Now().After(deadline) {
			cause = errStopping
			break
		}
	}
	gone := s.table.close(cause)
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		web.Close()
	}
	gone()
}

// checkOpen refuses new work during a drain.
func (s *Server) checkOpen(x *exchange) *refusal {
	if !s.draining.Load() {
		return nil
	}
	x.w.Header().Set("Connection", "close")
	return refusef(http.StatusServiceUnavailable, "%v; the request did not run", errStopping)
}

// health answers anyone, as probes carry no token, but tells only a caller who
// may use the server what it is doing.
func (s *Server) health(x *exchange) {
	var report struct {
		Status   string `json:"status"`
		Sessions *int   `json:"sessions,omitempty"`
		Error    string `json:"error,omitempty"`
	}
	status, failure := http.StatusOK, s.failure.Load()
	switch {
	case s.leaving.Load():
		status, report.Status = http.StatusServiceUnavailable, "draining"
	case failure != nil:
		// Still 200: only a request starts the server again, so requests must keep coming.
		report.Status = "failing"
	default:
		report.Status = "ok"
	}
	if s.guard.checkOrigin(x) == nil && s.guard.identify(x) == nil {
		report.Sessions = new(s.table.countSessions())
		if failure != nil {
			report.Error = (*failure).Error()
		}
	}
	x.writeJSON(status, raw.Marshal(report))
}
