package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// The bounds on each request of a sign-in.
const (
	requestTimeout = 30 * time.Second
	documentLimit  = 1 << 20
	maxRedirects   = 10
)

// A guard lets through only requests to addresses that [Client.permit] allows,
// and only answers under documentLimit.
type guard struct {
	client *Client
	next   http.RoundTripper
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	// With -allow-http the server's own metadata is as exposed as the server is.
	if request.Method != http.MethodGet || !SameOrigin(request.URL, g.client.server) {
		if err := g.client.permit(request.URL); err != nil {
			return nil, err
		}
	}
	response, err := g.next.RoundTrip(request)
	if err == nil {
		response.Body = &document{ReadCloser: response.Body}
	}
	return response, err
}

// A document is a body that fails at the size where the libraries would cut it short in silence.
type document struct {
	io.ReadCloser
	size int
}

func (d *document) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if d.size += n; d.size >= documentLimit {
		return 0, errors.New("the answer is not under the limit of 1 MiB")
	}
	return n, err
}

// permit keeps credentials off plain http, and a distant server from aiming us
// at the services of this machine or, by address, of its network.
func (c *Client) permit(u *url.URL) error {
	switch {
	case !IsSecure(u):
		return fmt.Errorf("a sign-in needs https, which %s is not", DisplayURL(u))
	case IsLoopback(c.server), !IsLoopback(u) && (!internal(u) || internal(c.server)):
		return nil
	}
	if chosen, err := url.Parse(cmp.Or(c.Issuer, c.TokenEndpoint)); err == nil && SameOrigin(u, chosen) {
		return nil
	}
	return fmt.Errorf("a distant server may not send its sign-in to %s; if that is right, name it with -authorization-server", DisplayURL(u))
}

// internal reports whether u has for its host an address that is not public.
func internal(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	shared := netip.MustParsePrefix("100.64.0.0/10") // RFC 6598
	return err == nil && (ip.IsPrivate() || !ip.IsGlobalUnicast() || shared.Contains(ip.Unmap()))
}

func checkRedirect(request *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case len(via) >= maxRedirects:
		return errors.New("too many redirects")
	case first.Method != http.MethodGet && (request.Method != first.Method || !SameOrigin(request.URL, first.URL)):
		return errors.New("credentials do not follow this redirect")
	}
	return nil
}
