package httpd

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/httpd/auth"
)

// serveHealth answers /healthz, which fails only when the server is told to stop.
func (s *Server) serveHealth(x *exchange) {
	var failure error
	if last := s.failure.Load(); last != nil {
		failure = *last
	}
	s.writeHealth(x, failure, http.StatusOK)
}

// serveReadiness answers /readyz, which also fails while no new client could be served.
func (s *Server) serveReadiness(x *exchange) {
	var failure error
	if issuer := s.guard.Issuer; issuer != nil {
		failure = issuer.Ready(x.r.Context())
	}
	if failure == nil && !s.leaving.Load() {
		_, slots := s.table.count()
		failure = s.probe.check(x.r.Context(), slots == 0)
	}
	s.writeHealth(x, failure, http.StatusServiceUnavailable)
}

// writeHealth answers anyone, since load balancers send no token. Only a caller
// who may use the server gets the details.
func (s *Server) writeHealth(x *exchange, failure error, statusIfFailing int) {
	x.recorded = true // these requests would fill the log
	var report struct {
		Status   string `json:"status"`
		Sessions *int   `json:"sessions,omitempty"`
		Error    string `json:"error,omitempty"`
	}
	var status int
	switch {
	case s.leaving.Load():
		status, report.Status = http.StatusServiceUnavailable, "draining"
	case failure != nil:
		status, report.Status = statusIfFailing, "failing"
	default:
		status, report.Status = http.StatusOK, "ok"
	}
	if s.guard.checkOrigin(x) == nil && s.guard.identify(x) == nil {
		sessions, _ := s.table.count()
		report.Sessions = &sessions
		if failure != nil {
			report.Error = failure.Error()
		}
	}
	x.writeJSON(status, raw.Marshal(report))
}

const (
	// How long the result of a probe stands.
	successLifetime = 30 * time.Second
	failureLifetime = time.Second
	probeTimeout    = time.Minute
)

// A probe finds out whether the backend works, by starting a server and shaking hands.
//
// Callers' own servers cannot tell that. One caller's may crash while all others
// work, and a replica that is not ready gets no request to prove itself with.
type probe struct {
	backend Backend
	caller  auth.Caller
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	pending chan struct{} // closed when the attempt that is under way has a result; nil if there is none
	ended   time.Time     // of the last attempt; zero if its result is in doubt
	err     error
}

func newProbe(opts Options) *probe {
	p := &probe{backend: opts.Backend, caller: auth.Caller{IsOperator: true}}
	if opts.Access.NeedsToken() {
		p.caller = auth.Caller{ID: "readyz", Name: "readyz"}
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// invalidate casts doubt on a success.
func (p *probe) invalidate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		p.ended = time.Time{}
	}
}

// check returns why the backend cannot work, or nil.
func (p *probe) check(ctx context.Context, isIdle bool) error {
	if pending := p.startIfStale(isIdle); pending != nil {
		select {
		case <-pending:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// startIfStale returns the attempt to wait for, or nil if the last result will do.
// While servers are running and none has failed, it starts no other, since some can run only once.
func (p *probe) startIfStale(isIdle bool) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	age := time.Since(p.ended)
	worked := p.err == nil && !p.ended.IsZero()
	isStale := worked && isIdle && age > successLifetime || !worked && age > failureLifetime
	if isStale && p.pending == nil && p.ctx.Err() == nil {
		p.pending = make(chan struct{})
		p.running.Go(p.run)
	}
	if worked {
		return nil
	}
	return p.pending
}

func (p *probe) run() {
	session, err := p.dial()
	// The probe has no sign-in of its own. A server that asks for one works.
	if refusal, ok := errors.AsType[*rpc.Error](err); ok && raw.String(refusal.Data, "reason") == "sign_in_required" {
		err = nil
	}
	p.mu.Lock()
	close(p.pending)
	p.pending, p.ended, p.err = nil, time.Now(), err
	p.mu.Unlock()
	if session != nil {
		session.End(nil)
	}
}

func (p *probe) dial() (*mcp.Session, error) {
	stages, server, err := p.backend(p.caller, func(error) {})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(p.ctx, probeTimeout, errors.New("the server does not answer its handshake"))
	defer cancel()
	return mcp.Dial(ctx, stages.To(server), mcp.Implementation{Name: "mcp-http-readyz", Version: "1"}, nil)
}

// close ends the attempt that is under way, and waits for its server.
func (p *probe) close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
}
