package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/time/rate"

	"mcpipe/lib/internal/diag"
)

const (
	// keysMaxAge bounds how long a key works after the issuer has withdrawn it.
	keysMaxAge = 5 * time.Minute
	// Anyone can send a token with an unknown key, so fetches are spaced out.
	fetchInterval = 2 * time.Second
	fetchBurst    = 3
	fetchTimeout  = 10 * time.Second
	maxDocument   = 1 << 20
)

// A keySet is what the issuer published at one time. It is immutable.
type keySet struct {
	keys    []jose.JSONWebKey
	fetched time.Time
}

// verifies reports whether one of the keys has signed a token. A nil set has no keys.
func (s *keySet) verifies(token *jwt.JSONWebToken) bool {
	id := token.Headers[0].KeyID
	return s != nil && slices.ContainsFunc(s.keys, func(key jose.JSONWebKey) bool {
		return (id == "" || key.KeyID == "" || id == key.KeyID) && token.Claims(key) == nil
	})
}

// A keyCache holds an issuer's public keys. It keeps the last ones for as long
// as the issuer is out of reach.
type keyCache struct {
	issuer  *url.URL
	set     atomic.Pointer[keySet]
	limiter *rate.Limiter

	mu       sync.Mutex
	fetching chan struct{} // closed when the latest fetch ends
	err      error         // of the latest fetch that has ended
}

func newKeyCache(issuer *url.URL) *keyCache {
	return &keyCache{issuer: issuer, limiter: rate.NewLimiter(rate.Every(fetchInterval), fetchBurst)}
}

// current returns the keys at hand, or nil. It never waits: old ones are replaced in the background.
func (c *keyCache) current() *keySet {
	set := c.set.Load()
	if set != nil && time.Since(set.fetched) > keysMaxAge {
		c.startFetch()
	}
	return set
}

// refresh returns the keys after a fetch, with the error of that fetch. If
// there have been too many of late, the last one stands.
func (c *keyCache) refresh(ctx context.Context) (*keySet, error) {
	select {
	case <-c.startFetch():
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.set.Load(), c.err
}

// startFetch starts a fetch if one is allowed, and returns a channel that is closed when none is under way.
func (c *keyCache) startFetch() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching != nil {
		select {
		case <-c.fetching:
		default:
			return c.fetching
		}
	}
	if c.limiter.Allow() {
		c.fetching = make(chan struct{})
		go c.runFetch()
	}
	return c.fetching
}

func (c *keyCache) runFetch() {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	set, err := fetchKeys(ctx, c.issuer)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(c.fetching)
	if err == nil {
		c.set.Store(set)
		c.err = nil
		return
	}
	err = fmt.Errorf("%w: %w", ErrNoKeys, err)
	if c.err == nil {
		diag.Printf("%v", err)
	}
	c.err = err
}

// fetchKeys reads the issuer's metadata, and then the keys that it points to.
func fetchKeys(ctx context.Context, issuer *url.URL) (*keySet, error) {
	const openID = "/.well-known/openid-configuration"
	var metadata struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	err := getJSON(ctx, issuer.JoinPath(openID).String(), &metadata)
	if err != nil { // it may be plain OAuth (RFC 8414)
		if getJSON(ctx, wellKnown(issuer, "/.well-known/oauth-authorization-server").String(), &metadata) != nil {
			return nil, err
		}
	}
	if metadata.Issuer != issuer.String() {
		return nil, fmt.Errorf("it calls itself %.200q, not %q; give that to -issuer", metadata.Issuer, issuer)
	}
	var published struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := getJSON(ctx, metadata.KeysURL, &published); err != nil {
		return nil, err
	}
	set := &keySet{fetched: time.Now()}
	for _, text := range published.Keys {
		// A key of a type that we do not know is passed over (RFC 7517, section 5).
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			set.keys = append(set.keys, key)
		}
	}
	if len(set.keys) == 0 {
		return nil, fmt.Errorf("%s lists no signing key", metadata.KeysURL)
	}
	return set, nil
}

// secureTransport refuses plain HTTP beyond loopback, also after a redirect.
type secureTransport struct{}

func (secureTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, err := parseSecureURL(r.URL.String()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(r)
}

func getJSON(ctx context.Context, address string, v any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: secureTransport{}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocument)).Decode(v); err != nil {
		return fmt.Errorf("%s: %w", address, err)
	}
	return nil
}

// wellKnown puts a well-known path between the host and the path of u (RFC 8615).
func wellKnown(u *url.URL, path string) *url.URL {
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: path + strings.TrimSuffix(u.Path, "/")}
}

func parseSecureURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(u.Hostname())) {
		return nil, fmt.Errorf("%.200q must be an https URL, unless it is on loopback", address)
	}
	return u, nil
}

// IsLoopback reports whether no DNS server can point name at another machine.
func IsLoopback(name string) bool {
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.IsLoopback()
}
