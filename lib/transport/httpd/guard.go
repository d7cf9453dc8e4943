package httpd

import (
	"context"
	"crypto/sha256"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
)

// A credential numbers the token that a caller bears. It is 0 if there are none.
type credential int

// A guard applies an [Access].
type guard struct {
	origins, hosts []string
	// Looking up a digest takes no longer for a token that is nearly right.
	tokens map[[sha256.Size]byte]credential
}

func newGuard(access Access) *guard {
	g := &guard{origins: access.Origins, hosts: access.Hosts, tokens: map[[sha256.Size]byte]credential{}}
	for i, token := range access.Tokens {
		g.tokens[sha256.Sum256([]byte(token))] = credential(i + 1)
	}
	return g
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
	if !g.admits(origin) {
		return refusef(http.StatusForbidden, "pages on %.200q may not use this server; admit them with -origin", origin)
	}
	h := x.w.Header()
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", mcp.HeaderSession+", WWW-Authenticate, Retry-After")
	h.Set("Vary", "Origin")
	return nil
}

func (g *guard) admits(origin string) bool {
	if slices.Contains(g.origins, origin) || slices.Contains(g.origins, anyOrigin) {
		return true
	}
	u, err := url.Parse(origin)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && isLoopback(u.Hostname())
}

// preflight answers a browser, which sends no token with it.
func preflight(x *exchange) {
	h := x.w.Header()
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h.Set("Access-Control-Allow-Headers", x.header("Access-Control-Request-Headers")) // tools name their own
	h.Set("Access-Control-Allow-Private-Network", "true")
	h.Set("Access-Control-Max-Age", "600")
	x.w.WriteHeader(http.StatusNoContent)
}

// identify sets the credential of a caller who may use the server. A token is
// proof enough. With none, the Host header tells a page that has had its own
// name pointed at this machine, and the socket tells another user.
func (g *guard) identify(x *exchange) *refusal {
	if len(g.tokens) > 0 {
		scheme, token, _ := strings.Cut(x.header("Authorization"), " ")
		x.credential = g.tokens[sha256.Sum256([]byte(strings.TrimSpace(token)))]
		if x.credential == 0 || !strings.EqualFold(scheme, "Bearer") {
			return refusef(http.StatusUnauthorized, "a valid token is required; send it as Authorization: Bearer TOKEN")
		}
		return nil
	}
	if host := hostName(x.r.Host); !isLoopback(host) && !slices.Contains(g.hosts, host) {
		return refusef(http.StatusForbidden, "this server is not called %.200q; admit that name with -allow-host, or use a token", host)
	}
	if err, ok := x.r.Context().Value(strangerKey{}).(error); ok {
		return refusef(http.StatusForbidden, "%v; to admit other users, give the server a token with -token-file", err)
	}
	return nil
}

// strangerKey marks the context of a connection that is not known to be our own user's.
type strangerKey struct{}

func (g *guard) connContext(ctx context.Context, conn net.Conn) context.Context {
	if len(g.tokens) == 0 {
		if err := checkUser(conn); err != nil {
			return context.WithValue(ctx, strangerKey{}, err)
		}
	}
	return ctx
}
