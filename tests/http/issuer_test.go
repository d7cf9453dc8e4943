package http_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	h "mcpipe/tests/harness"
)

const resource = "https://mcp.example/mcp"

// An issuer publishes one key, and signs tokens with no JOSE library.
type issuer struct {
	*httptest.Server
	key    atomic.Pointer[ed25519.PrivateKey]
	isDown atomic.Bool
}

var encode = base64.RawURLEncoding.EncodeToString

func newIssuer(t *testing.T) *issuer {
	i := &issuer{}
	i.rotate()
	i.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case i.isDown.Load():
			http.Error(w, "down", http.StatusBadGateway)
		case r.URL.Path == "/.well-known/oauth-authorization-server":
			fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":"%s/keys"}`, i.URL, i.URL)
		case r.URL.Path == "/keys":
			x := encode(i.key.Load().Public().(ed25519.PublicKey))
			fmt.Fprintf(w, `{"keys":[{"kty":"future"},{"kty":"OKP","crv":"Ed25519","x":%q}]}`, x)
		default:
			http.NotFound(w, r)
		}
	}))
	i.Start()
	t.Cleanup(i.Close)
	return i
}

func (i *issuer) rotate() {
	_, key, _ := ed25519.GenerateKey(nil)
	i.key.Store(&key)
}

type claims map[string]any

// token returns a good token of ada's, with some claims changed.
func (i *issuer) token(changes claims) string {
	all := claims{"iss": i.URL, "aud": resource, "sub": "ada", "scope": "openid mcp", "exp": time.Now().Unix() + 3600}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, _ := json.Marshal(all)
	signed := encode([]byte(`{"alg":"EdDSA","typ":"at+jwt"}`)) + "." + encode(payload)
	return signed + "." + encode(ed25519.Sign(*i.key.Load(), []byte(signed)))
}

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	i, record := newIssuer(t), file(t, "")
	s := serve(t, "-issuer", i.URL, "-resource", resource, "-scope", "mcp", "-token-file", file(t, "monitor m"),
		"--", "mock", "-record", record)
	const challenge = `resource_metadata="https://mcp.example/.well-known/oauth-protected-resource/mcp", scope="mcp"`
	same(t, "the challenge", s.post(h.Initialized).status(401).Header.Get("WWW-Authenticate"), `Bearer realm="mcp", `+challenge)
	for _, path := range []string{"", "/mcp"} {
		same(t, "the metadata", s.do("GET", "/.well-known/oauth-protected-resource"+path, "").status(200).answer().Raw,
			`{"resource":"`+resource+`","authorization_servers":["`+i.URL+`"],"scopes_supported":["mcp"],"bearer_methods_supported":["header"]}`)
	}
	s.bearing("m").admitted()

	good := strings.Split(i.token(nil), ".")
	for token, reason := range map[string]string{
		i.token(claims{"iss": "https://other.example"}):                   "issuer is",
		i.token(claims{"aud": "https://mcp.example/x"}):                   "audience is",
		i.token(claims{"aud": nil}):                                       "audience is",
		i.token(claims{"exp": time.Now().Unix() - 1}):                     "expired",
		i.token(claims{"exp": nil}):                                       "expired",
		i.token(claims{"nbf": time.Now().Unix() + 3000}):                  "not valid yet",
		i.token(claims{"sub": ""}):                                        "subject",
		encode([]byte(`{"alg":"none"}`)) + "." + good[1] + ".":            "not a JWT",
		encode([]byte(`{"alg":"HS256"}`)) + "." + good[1] + "." + good[2]: "not a JWT",
		good[0] + "." + encode([]byte(`{"sub":"root"}`)) + "." + good[2]:  "not signed",
	} {
		r := s.bearing(token).post(h.Initialized)
		r.refused(401, reason)
		h.WantIn(t, r.Header.Get("WWW-Authenticate"), `error="invalid_token", `+challenge)
	}
	r := s.bearing(i.token(claims{"scope": "mcp:read"})).post(h.Initialized).status(403)
	h.WantIn(t, r.Header.Get("WWW-Authenticate"), `error="insufficient_scope", `+challenge)
	s.bearing(i.token(claims{"scope": nil, "scp": []string{"mcp"}, "aud": []string{"x", resource}})).admitted()

	ada := s.bearing(i.token(claims{"groups": []string{"ops", "a,b"}})).session()
	same(t, "the caller", ada.env("MCP_USER")+" "+ada.env("MCP_GROUPS"), "ada a%2Cb,ops")
	ada.call("count", "{}")
	refreshed := ada.bearing(i.token(claims{"groups": []string{"a,b", "ops"}, "jti": "2"}))
	h.Want(t, refreshed.call("count", "{}"), "content.0.text", "2")
	ada.bearing(i.token(claims{"sub": "bob"})).post(h.Initialized).status(404)
	ada.bearing(i.token(nil)).post(h.Initialized).status(404) // she has left the groups
	same(t, "a name that climbs", s.bearing(i.token(claims{"sub": `../a\b`})).session().env("MCP_USER"), "%2E.%2Fa%5Cb")
	same(t, "whether a token was passed on", strings.Contains(read(t, record), good[0]), false)
}

func TestKeysRotateAndOutlastAnOutage(t *testing.T) {
	t.Parallel()
	i := newIssuer(t)
	s := serve(t, "-issuer", i.URL, "-resource", resource, "--", "mock")
	old := s.bearing(i.token(nil))
	old.admitted()
	i.rotate()
	s.bearing(i.token(nil)).admitted()
	old.post(h.Initialized).refused(401, "not signed")

	i.isDown.Store(true)
	s.bearing(i.token(claims{"sub": "bob"})).admitted()
	s.do("GET", "/readyz", "").status(200)

	fresh := serve(t, "-issuer", i.URL, "-resource", resource, "--", "mock")
	fresh.do("GET", "/readyz", "").status(503)
	fresh.bearing(i.token(nil)).post(h.Initialized).refused(503, "keys cannot be fetched")
	i.isDown.Store(false)
	h.Eventually(t, "the keys were fetched", func() bool { return fresh.do("GET", "/readyz", "").answer().Get("status").Str == "ok" })
}
