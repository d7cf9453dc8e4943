// Package httpd is the front that serves clients over HTTP: Streamable HTTP of
// both eras at /mcp, and the transport of 2024-11-05 at /sse.
//
// Each client of the old era has a session, with a conversation of its own.
// Stateless requests have none, so all that bear one credential share a pool.
// Either way, what is bound for the client is pushed onto a stream, which the
// goroutine of an HTTP request reads and writes out.
package httpd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
)

// Options configure a [Server]. MaxSessions, Idle and Limit must be set.
type Options struct {
	Access      Access
	TLS         *tls.Config   // nil for plain HTTP
	MaxSessions int           // at one time
	Idle        time.Duration // after which a conversation that no request uses ends
	DrainDelay  time.Duration // for which only /healthz shows that the server is told to stop
	Drain       time.Duration // how long open calls may take after that
	Limit       int           // bytes in a message
}

// The bounds on a client.
const (
	headerLimit    = 64 << 10
	requestTimeout = 10 * time.Second // for the headers and a small body
	smallBody      = 16 << 10
	stallTimeout   = 30 * time.Second // for one piece of a larger body, or of a response
	piece          = 256 << 10
	keepAlive      = 2 * time.Minute // of a connection between requests
)

// A Server is an [http.Handler] that joins clients to an [rpc.End].
type Server struct {
	opts   Options
	guard  *guard
	table  *table
	bodies intake

	failure  atomic.Pointer[error] // why the end last failed, until it works again
	leaving  atomic.Bool           // /healthz says so
	draining atomic.Bool           // and new requests are refused
}

// New returns a Server that opens end for each session and each pool.
func New(end rpc.End, opts Options) *Server {
	return &Server{opts: opts, guard: newGuard(opts.Access), table: newTable(end, opts), bodies: newIntake(roomFor(opts.Limit))}
}

// Report tells /healthz and the user that the end has failed, or with nil, that it works again.
func (s *Server) Report(cause error) {
	if cause == nil {
		s.failure.Store(nil)
		return
	}
	diag.Printf("%v", cause)
	s.failure.Store(&cause)
}

// ErrExposed is the refusal to listen beyond loopback with no token.
var ErrExposed = errors.New("other machines could connect, so a token is required")

// Listen returns a listener on addr for [Server.Serve].
func (s *Server) Listen(addr string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && len(s.opts.Access.Tokens) == 0 {
		return nil, fmt.Errorf("on %s %w", addr, ErrExposed)
	}
	if resolved.IP.To4() != nil { // else 0.0.0.0 would take in IPv6 as well
		return net.Listen("tcp4", resolved.String())
	}
	return net.Listen("tcp", resolved.String())
}

// URL returns the address to give to clients of listener.
func (s *Server) URL(listener net.Listener) string {
	if s.opts.TLS != nil {
		return "https://" + listener.Addr().String() + "/mcp"
	}
	return "http://" + listener.Addr().String() + "/mcp"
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
		HTTP2:          &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: connectionWindow},
		ErrorLog:       log.New(debugLog{}, "", 0),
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
	s.drain(web)
	return err
}

// debugLog keeps what strangers can cause, such as failed handshakes, out of the usual log.
type debugLog struct{}

func (debugLog) Write(line []byte) (int, error) {
	diag.Debugf("%s", line)
	return len(line), nil
}

// ServeHTTP routes a request that passes the guard.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{w: w, r: r}
	defer s.bodies.keep(x, 0)
	var serve func(*Server, *exchange) *refusal
	switch r.URL.Path {
	case "/mcp", "/mcp/":
		serve = (*Server).streamable
	case "/sse":
		serve = (*Server).legacyStream
	case "/" + legacyEndpoint:
		serve = (*Server).legacyPost
	case "/healthz":
		s.health(x)
		return
	default:
		x.refuse(refusef(http.StatusNotFound, "nothing is at this path; the endpoint is /mcp, or /sse for clients of 2024-11-05"))
		return
	}
	no := s.guard.checkOrigin(x)
	if no == nil && r.Method == http.MethodOptions {
		preflight(x)
		return
	}
	if no == nil {
		no = s.guard.identify(x)
	}
	if no == nil {
		no = serve(s, x)
	}
	if no != nil {
		x.refuse(no)
	}
}

func wrongMethod(x *exchange, allowed ...string) *refusal {
	list := strings.Join(allowed, ", ")
	x.w.Header().Set("Allow", list)
	return refusef(http.StatusMethodNotAllowed, "%s is not allowed here; use %s", x.r.Method, list)
}
