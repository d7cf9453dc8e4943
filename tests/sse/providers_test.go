package sse

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

const givenClient = `{"client_id":"given","client_secret":"secret"}`

// at returns an override that answers only the requests for one path.
func at(path string, answer func(visit)) func(visit) bool {
	return func(v visit) bool {
		if v.URL.Path == path {
			answer(v)
		}
		return v.URL.Path == path
	}
}

// visits returns the requests for one path.
func (w *world) visits(path string) (found []visit) {
	for _, v := range w.seen("") {
		if v.URL.Path == path {
			found = append(found, v)
		}
	}
	return found
}

func TestAGivenClientStaysWithItsIssuer(t *testing.T) {
	w := newWorld(t)
	other := unstartedWorld(t)
	other.Start()
	machine := []string{"-client-credentials", "-static-oauth-client-info", givenClient}
	wantAnswer(t, w.bridge(machine...))
	w.change(func() {
		clear(w.access)
		w.tokenError = "invalid_client" // so the grant is dropped
		w.override = at("/.well-known/oauth-protected-resource/mcp", func(v visit) {
			v.json(200, fmt.Sprintf(`{"resource":%q,"authorization_servers":["%s/as"]}`, w.url, other.base))
		})
	})
	for _, args := range [][]string{machine, machine, append(machine[1:], "-H", "X-Tenant: a")} {
		wantError(t, w.bridge(args...).Next(), "its credentials were not sent")
	}
	other.wantHits(t, "client_credentials", 0)
	w.bridge(append(machine, "-authorization-server", other.base+"/as")...).Next()
	other.wantHits(t, "client_credentials", 1)
}

// Entra ID names no PKCE method, breaks on prompt=consent, and wants a scope at a refresh.
func TestAnIssuerLikeEntraID(t *testing.T) {
	w := newWorld(t)
	w.change(func() {
		w.challenge = "api"
		w.metadata = `"scopes_supported":["offline_access"],"cloud_instance_name":"example.com"`
	})
	wantError(t, w.bridge().Next(), "-static-oauth-client-info")
	s := w.signIn(callbackPort(t), "-static-oauth-client-info", givenClient)
	w.revoke()
	wantEcho(t, s)
	w.change(func() {
		equal(t, "the prompt", w.last.Has("prompt"), false)
		equal(t, "the scope of the refresh", w.visits("/token")[1].Form.Get("scope"), "api offline_access")
		w.metadata = `"code_challenge_methods_supported":["plain"]`
		clear(w.access)
		clear(w.refresh)
	})
	wantError(t, s.Ask(echo), "PKCE")
}

func TestOfflineAccessAsksForConsentAndARefreshMayTakeNoScope(t *testing.T) {
	w := newWorld(t)
	w.change(func() {
		w.challenge, w.metadata = "api", offersPKCE+`,"scopes_supported":["offline_access"]`
		w.override = func(v visit) bool {
			refused := v.Form.Has("refresh_token") && v.Form.Has("scope")
			if refused {
				v.json(400, `{"error":"invalid_request"}`)
			}
			return refused
		}
	})
	s := w.signIn()
	h.WantIn(t, w.tab(1), "prompt=consent")
	w.revoke()
	wantEcho(t, s)
	equal(t, "the number of tabs", len(w.tabs()), 1)
	w.bridge("-authorize-param", "prompt=")
	equal(t, "a prompt in the tab", strings.Contains(w.tab(2), "prompt"), false)
}

func TestARegistrationOfNoneWithASecretAndLooseNumbers(t *testing.T) {
	for _, wanted := range []string{"shh", ""} {
		t.Run(wanted, func(t *testing.T) {
			w := newWorld(t)
			w.change(func() {
				w.lifetime = `"3599.5"`
				w.override = func(v visit) bool {
					switch {
					case v.URL.Path == "/register":
						v.send(201, "text/plain", `{"client_id":"given","client_secret":"shh","token_endpoint_auth_method":"none",
							"client_id_issued_at":1700000000.25,"client_secret_expires_at":1e18,"scope":[]}`)
					case v.URL.Path == "/token" && v.Form.Get("client_secret") != wanted:
						v.json(401, `{"error":"invalid_client"}`)
					default:
						return false
					}
					return true
				}
			})
			s := w.signIn()
			w.revoke()
			wantEcho(t, s)
			w.wantHits(t, "refresh_token", 1)
		})
	}
}

func TestLogoutRevokes(t *testing.T) {
	w := newWorld(t)
	logout := func(args ...string) string {
		s := w.run(append([]string{"logout", w.url}, args...)...)
		wantEnd(t, s)
		return s.Stderr()
	}
	wantEnd(t, w.signIn())
	h.WantIn(t, logout(), "offers no revocation")

	w.change(func() {
		w.metadata = offersPKCE + `,"revocation_endpoint":"` + w.base + `/revoke"`
		clear(w.refresh)
		w.override = at("/revoke", func(v visit) {
			if _, secret, _ := v.BasicAuth(); secret != "secret" {
				v.WriteHeader(http.StatusUnauthorized)
				return
			}
			delete(w.refresh, v.Form.Get("token"))
		})
	})
	wantEnd(t, w.signIn(callbackPort(t), "-static-oauth-client-info", givenClient))
	equal(t, "what logout says", logout("-static-oauth-client-info", givenClient), "mcp-sse: signed out of "+w.url+"\n")
	w.change(func() { equal(t, "the number of refresh tokens", len(w.refresh), 0) })
	wantEnd(t, w.signIn(callbackPort(t), "-static-oauth-client-info", givenClient))
	h.WantIn(t, logout(), "needs the client's secret")
}

func TestASignInsAddressInALogHasNoSecret(t *testing.T) {
	w := newWorld(t)
	w.change(func() { w.override = at("/hushpath/mcp", func(v visit) { w.guard(v) }) })
	s := w.run(w.base+"/hushpath/mcp", "-authorization-server", w.base+"/as")
	s.Send(echo)
	h.WantIn(t, w.tab(1), "hushpath")
	h.Eventually(t, "the address was printed", func() bool { return strings.Contains(s.Stderr(), "full URL") })
	equal(t, "the secret in the log", strings.Contains(s.Stderr(), "hush"), false)
	w.visit(regexp.MustCompile(`open (\S+)`).FindStringSubmatch(s.Stderr())[1])
	w.wantHits(t, "/authorize", 1)
}

func TestACallerIsToldHowToSignIn(t *testing.T) {
	w := newWorld(t)
	as := func(caller string, args ...string) *h.Session {
		return start(t, append(w.env(), "MCPIPE_CALLER="+caller), args...)
	}
	reply := as("ada", w.url).Ask(echo)
	wantError(t, reply, `operator to run 'MCPIPE_CALLER="ada" mcp-sse login `+w.url)
	h.Want(t, reply, "error.data.reason", "sign_in_required")
	equal(t, "the number of tabs", len(w.tabs()), 0)
	login := as("ada", "login", w.url)
	w.visit(w.tab(1))
	wantEnd(t, login)
	wantEcho(t, as("ada", w.url))

	// The code outlasts the process that the failed handshake ends.
	w.change(func() { w.tokenError = "authorization_pending" })
	s := as("bob", w.url, "-device-code")
	wantError(t, s.Ask(echo), "WDJB-MJHT")
	wantEnd(t, s)
	w.change(func() { w.tokenError = "" })
	wantEcho(t, as("bob", w.url, "-device-code"))
	w.wantHits(t, "/device", 1)
}
