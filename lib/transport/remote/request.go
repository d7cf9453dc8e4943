package remote

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote/oauth"
)

const (
	maxRedirects = 10
	maxRenewals  = 3 // for one request: a refresh, a sign-in, and one for more scopes
)

// A request is an HTTP request to the server's origin, less its credentials.
type request struct {
	method string
	url    *url.URL
	header []field
	body   string
	// background is set if no call waits for it, so that it is not worth a browser.
	background bool
	inSession  bool // it names a session, which the server may have lost
}

// A field is a header, under its canonical name.
type field struct{ name, value string }

// do sends r, and sends it again if it is refused and better credentials can be had.
func (s *Server) do(ctx context.Context, r *request) (*http.Response, error) {
	response, err := s.authorize(ctx, r)
	return response, s.redactError(err)
}

func (s *Server) authorize(ctx context.Context, r *request) (*http.Response, error) {
	var refused *http.Header
	for renewals := 0; ; {
		header, err := s.headers.get(ctx, refused)
		if err != nil {
			return nil, err
		}
		auth, token := s.auth, ""
		if (*header)["Authorization"] != nil { // the user has said who to be
			auth = nil
		}
		if auth != nil {
			token = auth.Token(ctx)
		}
		response, err := s.follow(ctx, r, *header, token)
		if err != nil {
			return nil, err
		}
		challenge, challenged := oauth.ChallengeOf(response)
		if !challenged {
			if auth != nil {
				auth.Accepted(token)
			}
			return response, nil
		}
		refusal := s.refusal(response)
		switch {
		case r.inSession && refusal.status == http.StatusUnauthorized && refusal.sessionLost():
			// If the token is at fault after all, the next handshake is refused too.
			response.Body = io.NopCloser(strings.NewReader(refusal.body))
			return response, nil
		case refused == nil && s.headers.command.Line != "":
			refused = header
		case auth == nil:
			return nil, fmt.Errorf("%s; check the credentials that its headers give", refusal.Error())
		case renewals == maxRenewals:
			return nil, auth.Hint(refusal)
		default:
			renewals++
			if err := auth.Renew(ctx, token, challenge, !r.background); err != nil {
				return nil, fmt.Errorf("%s answered %d%s; %w", s.name, refusal.status, refusal.said, err)
			}
		}
	}
}

// follow sends r, and follows redirects within the origin. It keeps the method
// whatever the status, since a message means nothing as a GET.
func (s *Server) follow(ctx context.Context, r *request, header http.Header, token string) (*http.Response, error) {
	target := r.url
	for range maxRedirects {
		response, err := s.roundTrip(r.build(ctx, target, header, token))
		if err != nil {
			return nil, s.explain(err)
		}
		switch response.StatusCode {
		case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		default:
			return response, nil
		}
		response.Body.Close()
		target, err = s.resolve(target, response.Header.Get("Location"))
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s redirects over %d times", s.name, maxRedirects)
}

// resolve reads an address that the server gave, and refuses one of another origin.
// A server behind a proxy that does TLS may name itself with http. That is read as https.
func (s *Server) resolve(base *url.URL, address string) (*url.URL, error) {
	target, err := base.Parse(address)
	if err != nil || address == "" {
		return nil, fmt.Errorf("%s sends us on to an address that is no URL", s.name)
	}
	if target.Scheme == "http" && strings.EqualFold(target.Host, s.url.Host) {
		target.Scheme = s.url.Scheme
	}
	if !oauth.SameOrigin(target, s.url) {
		return nil, fmt.Errorf("%s sends us on to another origin, %s; if you trust that, use it as the URL",
			s.name, oauth.DisplayURL(target))
	}
	return target, nil
}

func (r *request) build(ctx context.Context, target *url.URL, user http.Header, token string) *http.Request {
	header := make(http.Header, len(user)+len(r.header)+1)
	maps.Copy(header, user)
	values := make([]string, len(r.header)) // one allocation for all
	for i, f := range r.header {
		values[i] = f.value
		header[f.name] = values[i : i+1 : i+1]
	}
	if token != "" {
		header["Authorization"] = []string{"Bearer " + token}
	}
	built := http.Request{Method: r.method, URL: target, Header: header}
	if host := user["Host"]; len(host) > 0 {
		built.Host = host[0]
	}
	if r.body != "" {
		// With GetBody, the transport itself tries again where it wrote nothing.
		built.GetBody, built.ContentLength = r.openBody, int64(len(r.body))
		built.Body, _ = r.openBody()
	}
	return built.WithContext(ctx)
}

func (r *request) openBody() (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(r.body)), nil
}

func (s *Server) roundTrip(request *http.Request) (*http.Response, error) {
	s.cookies.add(request)
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if diag.Debugging() {
		diag.Debugf("%s %s with %s: %s", request.Method, oauth.DisplayURL(request.URL),
			strings.Join(slices.Sorted(maps.Keys(request.Header)), ", "), response.Status)
	}
	if !s.config.NoCookies {
		s.cookies.keep(request.URL, response)
	}
	if s.config.BodyTimeout > 0 {
		response.Body = &timedBody{ReadCloser: response.Body, timeout: s.config.BodyTimeout}
	}
	return response, nil
}

// A timedBody fails a read that takes too long.
type timedBody struct {
	io.ReadCloser
	timeout time.Duration
}

func (b *timedBody) Read(p []byte) (int, error) {
	timer := time.AfterFunc(b.timeout, func() { b.Close() })
	n, err := b.ReadCloser.Read(p)
	if !timer.Stop() {
		err = fmt.Errorf("it was silent for %v; raise -body-timeout", b.timeout)
	}
	return n, err
}

// probe sends a request with no token, to learn what the server wants of a sign-in.
func (s *Server) probe(ctx context.Context) (*http.Response, error) {
	header, err := s.headers.get(ctx, nil)
	if err != nil {
		return nil, err
	}
	discover := rpc.NewRequest("0", mcp.Discover, mcp.Stamp("", "{}", ""))
	return s.follow(ctx, &request{
		method: http.MethodPost, url: s.url, body: discover.Text,
		header: append(postFields(), field{mcp.HeaderVersion, mcp.Modern}, field{mcp.HeaderMethod, mcp.Discover}),
	}, *header, "")
}

// A signInTransport carries the requests of a sign-in. Those to the server's own
// origin get the user's headers, which a gateway there may demand of all.
type signInTransport struct{ *Server }

func (t signInTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header["User-Agent"] = t.headers.fixed["User-Agent"]
	if user := t.headers.current.Load(); user != nil && oauth.SameOrigin(request.URL, t.url) {
		for name, values := range *user {
			if request.Header[name] == nil && name != "Authorization" {
				request.Header[name] = values
			}
		}
	}
	return t.transport.RoundTrip(request)
}
