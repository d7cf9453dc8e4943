package oauth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/raw"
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
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, documentLimit))
	if err != nil {
		return nil, err
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(body), "\uFEFF"))
	isObject := strings.HasPrefix(text, "{")
	// The libraries would cut it short in silence. That is fine for a web page where metadata might have been.
	if len(body) == documentLimit && (isObject || request.Method != http.MethodGet) {
		return nil, errors.New("the answer is not under the limit of 1 MiB")
	}
	if isObject && json.Valid([]byte(text)) {
		text = raw.EditMembers(text, standardMember)
		response.Header.Set("Content-Type", "application/json")
	}
	response.Body, response.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	return response, nil
}

// standardMember returns a member of an issuer's answer in the type that the RFCs
// give it. The libraries refuse the whole answer for one member of another type.
func standardMember(key, value string) string {
	switch key {
	case "expires_in", "interval", "client_id_issued_at", "client_secret_expires_at":
		seconds, err := strconv.ParseFloat(strings.Trim(value, `"`), 64)
		if err != nil || !(seconds >= 0 && seconds < year9999) {
			return "0" // which stands for none
		}
		return strconv.FormatFloat(math.Ceil(seconds), 'f', 0, 64)
	case "scope":
		var scopes []string
		if json.Unmarshal([]byte(value), &scopes) == nil {
			return raw.Quote(strings.Join(scopes, " "))
		}
	}
	return value
}

// year9999 is the Unix time beyond which a time cannot be stored as JSON.
const year9999 = 253370764800

// permit keeps credentials off plain http. It also keeps a distant server from
// sending us to this machine, or to an IP address on its private network.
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
	return fmt.Errorf("a distant server may not send its sign-in to %s; "+
		"if that is right, name it with -authorization-server", DisplayURL(u))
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
