// Package remote is the end that reaches a server over HTTP: Streamable HTTP in
// both eras, and the HTTP+SSE transport that came before it.
//
// It belongs behind two stages. The reconnect stage sends again what did not
// reach the server. The era stage holds a client's messages until its handshake
// is answered.
//
// Start with [New] and [Server.Open]. A message goes out through conn.go,
// exchange.go and request.go. What comes back goes through stream.go and answer.go.
package remote

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote/oauth"
)

// A Transport says which of the two transports to try, and in which order.
type Transport string

// The empty Transport is HTTPFirst.
const (
	HTTPFirst Transport = "http-first"
	SSEFirst  Transport = "sse-first"
	HTTPOnly  Transport = "http-only"
	SSEOnly   Transport = "sse-only"
)

// Config describes a server and the way to it. Only URL is required.
type Config struct {
	URL       string
	Transport Transport
	// AllowHTTP admits plain http beyond loopback.
	AllowHTTP bool
	// Version, if set, is the one revision that the server is offered.
	Version string
	// Limit is the size of the largest message; 0 is [rpc.DefaultLimit].
	Limit int

	UserAgent string
	// Header goes with every request to the server's origin, and nowhere else.
	Header http.Header
	// HeaderCommand, if its Line is set, prints more headers.
	HeaderCommand HeaderCommand
	// OAuth says how to sign in after a 401. If it is nil, a 401 is an error.
	OAuth     *oauth.Config
	NoCookies bool

	Network
	// BodyTimeout, if not zero, is the longest silence within a response.
	BodyTimeout time.Duration
	// PingInterval, if not zero, keeps a session of the old era in use.
	PingInterval time.Duration
}

// A Server is a remote server, with what its conversations share: connections,
// cookies and credentials. It is safe for concurrent use.
type Server struct {
	config    Config
	url       *url.URL // with no user
	typed     *url.URL // with it
	name      string   // the URL as it may be printed
	transport *transport
	headers   headers
	cookies   cookies
	tools     toolHeaders
	auth      *oauth.Client // nil if there is to be no sign-in
}

// New checks config and returns its server. Nothing is sent yet.
func New(config Config) (*Server, error) {
	u, err := parseURL(config.URL, config.AllowHTTP)
	if err != nil {
		return nil, err
	}
	config.Transport = cmp.Or(config.Transport, HTTPFirst)
	switch config.Transport {
	case HTTPFirst, SSEFirst, HTTPOnly, SSEOnly:
	default:
		return nil, fmt.Errorf("unknown transport %q; use %s, %s, %s or %s",
			config.Transport, HTTPFirst, SSEFirst, HTTPOnly, SSEOnly)
	}
	if _, err := time.Parse(time.DateOnly, config.Version); err != nil && config.Version != "" {
		return nil, fmt.Errorf("%q is not a protocol version; those are dates, such as 2025-06-18", config.Version)
	}
	config.Limit = cmp.Or(config.Limit, rpc.DefaultLimit)
	s := &Server{config: config, url: u, typed: new(*u), name: oauth.DisplayURL(u)}
	s.transport, err = config.transport()
	if err != nil {
		return nil, err
	}
	fixed := http.Header{"User-Agent": {cmp.Or(config.UserAgent, "mcpipe")}}
	if u.User != nil {
		password, _ := u.User.Password()
		credentials := []byte(u.User.Username() + ":" + password)
		fixed.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString(credentials))
		u.User = nil
	}
	maps.Copy(fixed, canonical(config.Header))
	if err := s.headers.init(fixed, config.HeaderCommand, u); err != nil {
		return nil, err
	}
	if config.OAuth != nil {
		signIn := *config.OAuth
		signIn.Header, signIn.HeaderCommand = config.Header, config.HeaderCommand.Line
		s.auth, err = oauth.New(u, signIn, signInTransport{s})
	}
	return s, err
}

// parseURL never quotes text, which may hold a secret.
func parseURL(text string, allowHTTP bool) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the server's address must be a URL such as https://example.com/mcp")
	case !oauth.IsSecure(u) && !allowHTTP:
		return nil, fmt.Errorf("%s is plain http, which others on the network can read; use https, or -allow-http",
			oauth.DisplayURL(u))
	}
	u.Fragment = ""
	return u, nil
}

// URL returns the server's address, which must not be changed.
func (s *Server) URL() *url.URL { return s.url }

// Reporter returns a Report function for the reconnect stage. It tells the user
// once that the server is lost, and once that it is back.
func Reporter() func(error) {
	var lost atomic.Bool
	return func(err error) {
		switch was := lost.Swap(err != nil); {
		case err != nil && !was:
			diag.Printf("%v", err)
		case err == nil && was:
			diag.Printf("connected to the server again")
		}
	}
}

// Login signs in now, whether or not there is a sign-in already, and tells the user.
func (s *Server) Login(ctx context.Context) error {
	if s.auth == nil {
		return errors.New("OAuth is turned off for this server")
	}
	response, err := s.probe(ctx)
	if err != nil {
		return s.redactError(err)
	}
	response.Body.Close()
	challenge, challenged := oauth.ChallengeOf(response)
	if err := s.auth.Login(ctx, challenge, challenged); err != nil {
		return s.redactError(err)
	}
	diag.Printf("signed in to %s", s.name)
	return nil
}

// Logout revokes and forgets every sign-in to the server's URL, and tells the user.
func (s *Server) Logout(ctx context.Context) error {
	auth, err := oauth.New(s.url, *cmp.Or(s.config.OAuth, &oauth.Config{}), signInTransport{s})
	if err != nil {
		return err
	}
	found, err := auth.Logout(ctx)
	if found {
		diag.Printf("signed out of %s", s.name)
	} else if err == nil {
		diag.Printf("there was no sign-in to %s", s.name)
	}
	return err
}
