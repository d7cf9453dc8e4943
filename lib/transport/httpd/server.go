// Package httpd is the front that serves clients over HTTP: Streamable HTTP of
// both eras at /mcp, and the transport of 2024-11-05 at /sse.
//
// Start with [Server.ServeHTTP]. A request passes the guard (guard.go), which
// names its caller, and then joins a conversation (table.go). A client of the old
// era has a session (session.go). Stateless requests have none, so all those of
// one caller share a pool (pool.go). Either way, a message for the client is
// pushed onto a stream (stream.go), which the request's goroutine writes out.
package httpd

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/httpd/auth"
)

// A Backend builds what serves one caller: the stages that each conversation
// has for itself, and the server behind them. The server gives report the cause
// of each failure, and nil when it works again.
type Backend func(caller auth.Caller, report func(error)) (stages rpc.Stage, server rpc.End, err error)

// Options configure a [Server]. Those up to Limit must be set.
type Options struct {
	Backend      Backend
	Multiplex    rpc.Stage     // lets many conversations share one server
	MaxSessions  int           // at one time; each server of stateless requests counts as one
	MaxPerCaller int           // the same, for each caller but the operator
	Idle         time.Duration // after which a conversation that no request uses ends
	Limit        int           // bytes in a message

	Access     Access
	TLS        *tls.Config   // nil for plain HTTP
	Shared     bool          // all sessions of a caller use one server
	SessionKey *SessionKey   // nil if sessions end with this process
	Rate       float64       // calls a second of each caller; 0 for any
	Log        *Log          // nil for none
	DrainDelay time.Duration // for which only the health checks show that the server is told to stop
	Drain      time.Duration // how long open calls may take after that
}

// The bounds on a client.
const (
	headerLimit    = 64 << 10
	requestTimeout = 10 * time.Second // for the headers and a small body
	smallBody      = 16 << 10
	stallTimeout   = 30 * time.Second // for one chunk of a larger body, or of a response
	chunkSize      = 256 << 10        // a message of more than one chunk is large
	keepAlive      = 2 * time.Minute  // of a connection between requests
)

// A Server is an [http.Handler] that joins clients to a [Backend].
type Server struct {
	opts    Options
	guard   *guard
	table   *table
	bodies  *bodyBudget
	monitor *monitor
	probe   *probe

	failure  atomic.Pointer[error] // why a server last failed, until it works again
	leaving  atomic.Bool           // the health checks say so
	draining atomic.Bool           // and new requests are refused
}

// New returns a Server.
func New(opts Options) *Server {
	s := &Server{
		opts:    opts,
		guard:   &guard{Access: opts.Access, rate: opts.Rate},
		bodies:  newBodyBudget(budgetFor(opts.Limit)),
		monitor: &monitor{metrics: newMetrics(), log: opts.Log},
		probe:   newProbe(opts),
	}
	s.table = newTable(opts, s.report)
	return s
}

// report tells the operator that a server has failed, or with nil, that it works again.
func (s *Server) report(cause error) {
	if cause == nil {
		s.failure.Store(nil)
		return
	}
	diag.Printf("%v", cause)
	s.failure.Store(&cause)
	s.monitor.metrics.restarts.Add(1)
	s.probe.invalidate()
}

// Serve serves clients until ctx ends, and then drains. When it returns, every
// conversation has ended.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	web := &http.Server{
		Handler:        s,
		TLSConfig:      s.opts.TLS,
		ConnContext:    s.guard.connContext,
		MaxHeaderBytes: headerLimit,
		ReadTimeout:    requestTimeout,
		IdleTimeout:    keepAlive,
		ErrorLog:       log.New(debugWriter{}, "", 0),
		HTTP2: &http.HTTP2Config{
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: connectionWindow,
		},
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx)) // a token can be revoked during the drain too
	defer stop()
	if tokens := s.guard.Tokens; tokens != nil {
		go tokens.Watch(running, s.table.endCaller)
	}
	if issuer := s.guard.Issuer; issuer != nil {
		go func() { _ = issuer.Ready(running) }() // it prints its own failure
	}
	failed := make(chan error, 1)
	go func() {
		if s.opts.TLS != nil {
			failed <- web.ServeTLS(listener, "", "")
		} else {
			failed <- web.Serve(listener)
		}
	}()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.drain(web, listener)
	s.probe.close()
	s.opts.Log.flush()
	return err
}

// debugWriter keeps what strangers can cause, such as failed handshakes, out of the usual diagnostics.
type debugWriter struct{}

func (debugWriter) Write(line []byte) (int, error) {
	diag.Debugf("%s", line)
	return len(line), nil
}

// ServeHTTP serves one request, and records how it ended.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := newExchange(w, r)
	defer s.table.release(x)
	defer s.bodies.shrink(x, 0)
	if s.leaving.Load() && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // so that the next request can reach our successor
	}
	switch refused := s.route(x); {
	case refused != nil:
		s.monitor.refusal(&x.origin, x.request, refused)
		x.refuse(refused)
	case !x.recorded:
		s.monitor.request(&x.origin, x.request, x.status)
	}
}

// route serves the public paths, and the others if the request passes the guard.
func (s *Server) route(x *exchange) *refusal {
	var serve func(*Server, *exchange) *refusal
	switch path := x.r.URL.Path; {
	case path == "/mcp", path == "/mcp/":
		serve = (*Server).streamable
	case path == "/sse":
		serve = (*Server).legacyStream
	case path == "/"+legacyEndpoint:
		serve = (*Server).legacyPost
	case path == "/metrics":
		serve = (*Server).serveMetrics
	case path == "/healthz":
		s.serveHealth(x)
		return nil
	case path == "/readyz":
		s.serveReadiness(x)
		return nil
	case s.guard.isMetadata(path):
		return s.guard.serveMetadata(x)
	default:
		return refusef(http.StatusNotFound,
			"nothing is at this path; the endpoint is /mcp, or /sse for clients of 2024-11-05")
	}
	if refused := s.guard.checkOrigin(x); refused != nil {
		return refused
	}
	if x.r.Method == http.MethodOptions {
		preflight(x)
		return nil
	}
	if refused := s.guard.identify(x); refused != nil {
		return refused
	}
	return serve(s, x)
}

func wrongMethod(x *exchange, allowed ...string) *refusal {
	list := strings.Join(allowed, ", ")
	x.w.Header().Set("Allow", list)
	return refusef(http.StatusMethodNotAllowed, "%.40s is not allowed here; use %s", x.r.Method, list)
}
