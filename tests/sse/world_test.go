package sse

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	h "mcpipe/tests/harness"
)

// A world is a site that wants tokens, the strict issuer that gives them, and a
// user whose browser only notes its tabs.
type world struct {
	*site
	t          *testing.T
	base, home string
	browser    string

	mu sync.Mutex
	policy
	hits    map[string]int
	clients map[string]string     // to the redirect URI
	codes   map[string]url.Values // to the authorization request
	access  map[string]string     // to the scope
	refresh map[string]string     // likewise; each is good once
	last    url.Values            // authorization request
}

// A policy is what a test may change of a world.
type policy struct {
	lifetime             string           // of a token, in seconds, as JSON
	metadata             string           // more members of the issuer's
	override             func(visit) bool // sees each request first
	challenge, supported string           // scopes
	callScope            string           // that a call needs
	coy                  bool             // the refusal does not name that
	tokenError           string           // for every token request
	refreshError         string
	refuseAll            bool // the site takes no token
	page                 bool // the user must press a button
	iss                  string
	authorize            string // in place of the issuer's own endpoint
}

const offersPKCE = `"code_challenge_methods_supported":["S256"]`

func unstartedWorld(t *testing.T) *world {
	w := &world{
		t: t, home: t.TempDir(), policy: policy{lifetime: "3600", metadata: offersPKCE}, hits: map[string]int{}, clients: map[string]string{},
		codes: map[string]url.Values{}, access: map[string]string{}, refresh: map[string]string{},
	}
	w.browser = write(t, "#!/bin/sh\nprintf '%s\\n' \"$1\" >> \"$HOME/tabs\"\n")
	w.site = unstarted(t, w.serve)
	w.base = strings.TrimSuffix(w.url, "/mcp")
	return w
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := unstartedWorld(t)
	w.Start()
	return w
}

func (w *world) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) serve(v visit) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = v.ParseForm()
	if w.override != nil && w.override(v) {
		return true
	}
	w.hits[cmp.Or(v.Form.Get("grant_type"), v.URL.Path)]++
	switch v.URL.Path {
	case "/mcp":
		return w.guard(v)
	case "/.well-known/oauth-protected-resource/mcp":
		v.json(200, fmt.Sprintf(`{"resource":%q,"authorization_servers":[%q],"scopes_supported":[%q]}`, w.base+"/mcp", w.base+"/as", w.supported))
	case "/as/.well-known/openid-configuration":
		v.json(200, fmt.Sprintf(`{"issuer":"%[1]s/as","authorization_endpoint":%[2]q,"token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register",
			"device_authorization_endpoint":"%[1]s/device",%[3]s}`, w.base, cmp.Or(w.authorize, w.base+"/authorize"), w.metadata))
	case "/register":
		id := rand.Text()
		w.clients[id] = v.message.Get("redirect_uris.0").Str
		v.json(201, `{"client_id":"`+id+`"}`)
	case "/authorize":
		w.consent(v)
	case "/device":
		v.json(200, `{"device_code":"device","user_code":"WDJB-MJHT","verification_uri":"`+w.base+`/activate","interval":1,"expires_in":600}`)
	case "/token":
		w.issue(v)
	default:
		v.send(200, "text/html", "<p>Every path has a page here.")
	}
	return true
}

func (w *world) guard(v visit) bool {
	scope, known := w.access[strings.TrimPrefix(v.header("Authorization"), "Bearer ")]
	switch {
	case !known || w.refuseAll:
		v.ResponseWriter.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer scope=%q`, w.challenge))
		v.WriteHeader(http.StatusUnauthorized)
	case v.name() == "tools/call" && !strings.Contains(scope, w.callScope):
		v.ResponseWriter.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, w.callScope))
		if w.coy {
			v.ResponseWriter.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope"`)
		}
		v.WriteHeader(http.StatusForbidden)
	case v.answer() == "":
		v.WriteHeader(http.StatusAccepted)
	default:
		v.json(200, v.answer())
	}
	return true
}

func (w *world) consent(v visit) {
	w.last = v.URL.Query()
	redirect := v.Form.Get("redirect_uri")
	switch id := v.Form.Get("client_id"); {
	case id != "given" && w.clients[id] != redirect:
		v.send(400, "text/plain", "unknown client or redirect")
	case w.page && v.Method == http.MethodGet:
		v.send(200, "text/html", `<form method=post action="`+html.EscapeString(v.URL.String())+`"><button>Allow</button></form><script>document.querySelector("button").click()</script>`)
	default:
		code := rand.Text()
		w.codes[code] = v.Form
		query := url.Values{"code": {code}, "state": {v.Form.Get("state")}, "iss": {cmp.Or(w.iss, w.base+"/as")}}
		http.Redirect(v.ResponseWriter, v.Request, redirect+"?"+query.Encode(), http.StatusSeeOther)
	}
}

func (w *world) issue(v visit) {
	var scope, failure string
	good := false
	switch form := v.Form; form.Get("grant_type") {
	case "authorization_code":
		asked, sum := w.codes[form.Get("code")], sha256.Sum256([]byte(form.Get("code_verifier")))
		delete(w.codes, form.Get("code"))
		scope, good = asked.Get("scope"), asked.Get("code_challenge") == base64.RawURLEncoding.EncodeToString(sum[:])
	case "refresh_token":
		scope, good = w.refresh[form.Get("refresh_token")]
		if failure = w.refreshError; failure == "" {
			delete(w.refresh, form.Get("refresh_token"))
		}
	case "client_credentials":
		id, secret, _ := v.BasicAuth()
		good = id == "given" && secret == "secret"
	default:
		good = form.Get("device_code") == "device"
	}
	if !good || v.Form.Get("resource") != w.base+"/mcp" {
		failure = "invalid_grant"
	}
	if failure = cmp.Or(w.tokenError, failure); failure != "" {
		v.json(400, `{"error":"`+failure+`"}`)
		return
	}
	access, refresh := "SECRET"+rand.Text(), "SECRET"+rand.Text()
	idToken := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99999999999}`)) + ".id"
	w.access[access], w.access[idToken], w.refresh[refresh] = scope, scope, scope
	v.json(200, fmt.Sprintf(`{"access_token":%q,"id_token":%q,"token_type":"bearer","refresh_token":%q,"expires_in":%s}`, access, idToken, refresh, w.lifetime))
}

func (w *world) wantHits(t *testing.T, what string, n int) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	equal(t, "the number of "+what, w.hits[what], n)
}

func (w *world) env() []string {
	return []string{"HOME=" + w.home, "USERPROFILE=" + w.home, "BROWSER=sh " + w.browser}
}

// run starts mcp-sse as the user.
func (w *world) run(args ...string) *h.Session {
	return start(w.t, w.env(), args...)
}

// bridge starts mcp-sse, and sends it a call.
func (w *world) bridge(args ...string) *h.Session {
	s := w.run(slices.Concat([]string{w.url, "-auth-timeout", "60"}, args)...)
	s.Send(echo)
	return s
}

// callbackPort returns a port for a given client, which cannot move from a busy one.
// It is below those that the system gives to the other tests' connections.
func callbackPort(t *testing.T) string {
	for range 100 {
		port := strconv.Itoa(20000 + mathrand.IntN(10000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

func (w *world) tabs() []string {
	text, _ := os.ReadFile(filepath.Join(w.home, "tabs"))
	return strings.Fields(string(text))
}

// tab waits for the nth tab, and returns its address.
func (w *world) tab(n int) string {
	w.t.Helper()
	h.Eventually(w.t, "the browser opened", func() bool { return len(w.tabs()) >= n })
	return w.tabs()[n-1]
}

// visit follows an address to its end, and returns that page.
func (w *world) visit(address string) string {
	w.t.Helper()
	jar, _ := cookiejar.New(nil)
	response, err := (&http.Client{Jar: jar}).Get(address)
	h.Check(w.t, err)
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// signIn returns a bridge that has made a call, after the user's consent in a new tab.
func (w *world) signIn(args ...string) *h.Session {
	w.t.Helper()
	n := len(w.tabs())
	s := w.bridge(args...)
	h.WantIn(w.t, w.visit(w.tab(n+1)), "Signed in")
	wantAnswer(w.t, s)
	return s
}

func wantAnswer(t *testing.T, s *h.Session) {
	t.Helper()
	h.Want(t, s.Next(), "result.structuredContent.n", "1")
}

func (w *world) revoke() { w.change(func() { clear(w.access) }) }
