package httpd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"mcpipe/lib/mcp"
	"mcpipe/lib/transport/httpd/auth"
)

// A guard applies an [Access], and the limit on each caller's rate.
type guard struct {
	Access
	rate     float64
	limiters sync.Map // of each caller's id to a *rate.Limiter
}

// checkOrigin keeps out the pages of other sites, and gives CORS to the rest.
func (g *guard) checkOrigin(x *exchange) *refusal {
	origin := x.header("Origin")
	if origin == "" {
		// A page's image or frame names no origin, yet could open a session at /sse.
		if site := x.header("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
			return refusef(http.StatusForbidden, "a page must state its origin; use fetch or EventSource")
		}
		return nil
	}
	if !g.admitsOrigin(origin, x.r.Host) {
		return refusef(http.StatusForbidden, "pages on %.200q may not use this server; admit them with -origin", origin)
	}
	h := x.w.Header()
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", mcp.HeaderSession+", WWW-Authenticate, Retry-After")
	h.Set("Vary", "Origin")
	return nil
}

// admitsOrigin trusts a page on loopback only if it will have to show a token,
// since any program or user can serve one. No page has our own origin, so a
// request that names it comes from a client that is no browser.
func (g *guard) admitsOrigin(origin, host string) bool {
	if slices.Contains(g.Origins, origin) || slices.Contains(g.Origins, anyOrigin) {
		return true
	}
	u, err := url.Parse(origin)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return false
	}
	return auth.IsLoopback(u.Hostname()) && (g.NeedsToken() || u.Host == host)
}

// preflight answers a browser, which sends no token with it.
func preflight(x *exchange) {
	h := x.w.Header()
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h.Set("Access-Control-Allow-Headers", x.header("Access-Control-Request-Headers")) // tools name their own
	h.Set("Access-Control-Allow-Private-Network", "true")
	h.Set("Access-Control-Max-Age", "600")
	x.writeStatus(http.StatusNoContent)
}

// localGrant is for the user who runs a server that takes no tokens.
var localGrant = &auth.Grant{Caller: auth.Caller{IsOperator: true}}

// identify sets the grant of a caller who may use the server.
//
// A token is proof enough. With none, the socket must be our own user's. The Host
// header must name this machine too, or a page could come by DNS rebinding.
func (g *guard) identify(x *exchange) *refusal {
	if g.NeedsToken() {
		return g.checkToken(x)
	}
	peer := x.r.Context().Value(peerKey{}).(localPeer)
	if host := hostName(x.r.Host); !peer.overUnix && !auth.IsLoopback(host) && !slices.Contains(g.Hosts, host) {
		return refusef(http.StatusForbidden,
			"this server is not called %.200q; admit that name with -allow-host, or use a token", host)
	}
	if err := peer.check(); err != nil {
		return refusef(http.StatusForbidden, "%v; to admit others, give the server a token with -token-file", err)
	}
	x.setGrant(localGrant)
	return nil
}

// A localPeer is the other end of a connection to a server that takes no tokens.
type localPeer struct {
	overUnix bool         // no browser can reach a Unix socket
	check    func() error // fails unless it is a program of our own user
}

type peerKey struct{}

var errOtherUser = errors.New("only the user who runs this server may connect")

func (g *guard) connContext(ctx context.Context, conn net.Conn) context.Context {
	if g.NeedsToken() {
		return ctx
	}
	_, overUnix := conn.LocalAddr().(*net.UnixAddr)
	check := sync.OnceValue(func() error { return checkPeer(conn) }) // not now, which would hold up Accept
	return context.WithValue(ctx, peerKey{}, localPeer{overUnix, check})
}

func (g *guard) checkToken(x *exchange) *refusal {
	scheme, token, _ := strings.Cut(x.header("Authorization"), " ")
	token = strings.TrimSpace(token)
	if token == "" || !strings.EqualFold(scheme, "Bearer") {
		return g.challenge(http.StatusUnauthorized, "", errNoToken)
	}
	grant, err := g.lookup(x.r.Context(), token)
	if grant != nil {
		x.setGrant(grant)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, auth.ErrScope):
		return g.challenge(http.StatusForbidden, "insufficient_scope", err)
	case errors.Is(err, auth.ErrNoKeys): // a 401 would make the client drop a token that may be good
		return refusef(http.StatusServiceUnavailable, "%v; try again", err)
	}
	return g.challenge(http.StatusUnauthorized, "invalid_token", err)
}

var errNoToken = errors.New("a valid token is required; send it as Authorization: Bearer TOKEN")

// lookup asks the issuer first, since it knows a JWT that it has seen at less cost than that of hashing it.
func (g *guard) lookup(ctx context.Context, token string) (*auth.Grant, error) {
	var grant *auth.Grant
	err := errNoToken
	if g.Issuer != nil {
		grant, err = g.Issuer.Verify(ctx, token)
	}
	if err != nil && g.Tokens != nil {
		if listed := g.Tokens.Lookup(token); listed != nil {
			return listed, nil
		}
	}
	return grant, err
}

// challenge returns a refusal that tells the client how to sign in (RFC 6750, section 3).
func (g *guard) challenge(status int, code string, cause error) *refusal {
	refused := refusef(status, "%v", cause)
	refused.challenge = `Bearer realm="mcp"`
	if code != "" {
		refused.challenge += fmt.Sprintf(", error=%q", code)
	}
	if g.Issuer == nil {
		return refused
	}
	refused.challenge += fmt.Sprintf(", resource_metadata=%q", g.Issuer.MetadataURL())
	if len(g.Issuer.Scopes) > 0 {
		refused.challenge += fmt.Sprintf(", scope=%q", strings.Join(g.Issuer.Scopes, " "))
	}
	return refused
}

// isMetadata reports whether path is one of the two at which clients look for the metadata.
func (g *guard) isMetadata(path string) bool {
	return g.Issuer != nil && (path == g.Issuer.MetadataURL().Path || path == auth.MetadataPath)
}

// serveMetadata answers anyone, since a client reads the metadata before it has a token.
func (g *guard) serveMetadata(x *exchange) *refusal {
	x.w.Header().Set("Access-Control-Allow-Origin", anyOrigin)
	switch x.r.Method {
	case http.MethodOptions:
		preflight(x)
	case http.MethodGet, http.MethodHead:
		x.writeJSON(http.StatusOK, g.Issuer.Metadata())
	default:
		return wrongMethod(x, http.MethodGet)
	}
	return nil
}

// checkRate refuses calls beyond the caller's rate. One second's worth may come at once.
func (g *guard) checkRate(x *exchange, calls int) *refusal {
	if g.rate == 0 {
		return nil
	}
	limiter, known := g.limiters.Load(x.grant.ID)
	if !known {
		limiter, _ = g.limiters.LoadOrStore(x.grant.ID, rate.NewLimiter(rate.Limit(g.rate), int(math.Ceil(g.rate))))
	}
	if limiter.(*rate.Limiter).AllowN(x.origin.start, calls) {
		return nil
	}
	refused := refusef(http.StatusTooManyRequests, "over the limit of %v calls a second; slow down, or raise -rate", g.rate)
	refused.retryAfter = int(math.Ceil(1 / g.rate))
	return refused
}
