package sse

import (
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestCopiesShareOneSignInAndOneRefresh(t *testing.T) {
	w := newWorld(t)
	var bridges []*h.Session
	for range 5 {
		bridges = append(bridges, w.bridge("-debug"))
	}
	w.await(t, "initialize", 5)
	w.visit(w.tab(1))
	for _, s := range bridges {
		wantAnswer(t, s)
	}
	w.revoke()
	for _, s := range bridges {
		s.Send(echo)
	}
	for _, s := range bridges {
		wantAnswer(t, s)
		equal(t, "a token in the log", strings.Contains(s.Stderr(), "SECRET"), false)
	}
	equal(t, "the number of tabs", len(w.tabs()), 1)
	w.wantHits(t, "/register", 1)
	w.wantHits(t, "refresh_token", 1)
	h.UnixOnly(t, "file modes")
	h.Check(t, filepath.Walk(filepath.Join(w.home, ".local"), func(path string, info fs.FileInfo, err error) error {
		equal(t, "what others may do with "+path, info.Mode().Perm()&0o077, 0)
		return err
	}))
}

func TestSignInSurvivesTheClientsTimerAndACrash(t *testing.T) {
	w := newWorld(t)
	s := w.bridge("-auth-timeout", "0.05")
	wantError(t, s.Next(), "mcp-sse login "+w.url)
	first := w.tab(1)
	h.Check(t, s.Cmd.Process.Kill())
	s.Wait()

	s = w.bridge("-auth-timeout", "0.05")
	wantError(t, s.Next(), "not finished")
	w.tab(2)
	h.WantIn(t, w.visit(first), "Signed in")
	h.Eventually(t, "a call got through", func() bool { return s.Ask(echo).Get("result").Exists() })
	w.wantHits(t, "/register", 1)
}

func callbackOf(t *testing.T, tab string) *url.URL {
	u, err := url.Parse(tab)
	h.Check(t, err)
	u, err = url.Parse(u.Query().Get("redirect_uri"))
	h.Check(t, err)
	return u
}

func TestBusyCallbackPort(t *testing.T) {
	w := newWorld(t)
	wantEnd(t, w.signIn())
	port := callbackOf(t, w.tab(1)).Port()
	squatter, err := net.Listen("tcp", "127.0.0.1:"+port)
	h.Check(t, err)
	defer squatter.Close()
	wantAnswer(t, w.bridge(port))

	w.change(func() { clear(w.access); clear(w.refresh); w.access["fixed"] = "" })
	wantAnswer(t, w.bridge(port, "-H", "Authorization: Bearer fixed"))
	wantError(t, w.bridge(port, "-H", "Authorization: Bearer wrong").Next(), "401")
	wantError(t, w.bridge(port).Next(), "free that port")
	w.signIn()
	w.wantHits(t, "/register", 2)
}

func (w *world) record() (path string, stored gjson.Result) {
	paths, err := filepath.Glob(filepath.Join(w.home, ".local/state/mcpipe/oauth/*.json"))
	h.Check(w.t, err)
	text, err := os.ReadFile(paths[0])
	h.Check(w.t, err)
	return paths[0], gjson.ParseBytes(text)
}

func TestTokenIsRefreshedBeforeItIsRefused(t *testing.T) {
	w := newWorld(t)
	w.change(func() { w.lifetime = "0.5" })
	s := w.signIn()
	for _, call := range []func(){func() { wantEcho(t, s); wantEnd(t, s) }, func() { wantAnswer(t, w.bridge()) }} {
		_, stored := w.record()
		h.Eventually(t, "the token expired", func() bool { return time.Now().After(stored.Get("data.grant.expiry").Time()) })
		before := len(w.seen(""))
		call()
		for _, v := range w.seen("")[before:] {
			equal(t, "use of the old token", v.header("Authorization") == "Bearer "+stored.Get("data.grant.bearer").Str, false)
		}
	}
	equal(t, "the number of tabs", len(w.tabs()), 1)
}

func TestStoreIsBoundToItsFormatAlone(t *testing.T) {
	w := newWorld(t)
	wantEnd(t, w.signIn())
	path, stored := w.record()
	version := strings.TrimPrefix(w.seen("")[0].header("User-Agent"), "mcp-sse/")
	equal(t, "the release in the store", strings.Contains(path+stored.Raw, version), false)
	h.Check(t, os.WriteFile(path, []byte(strings.Replace(stored.Raw, `"format":1`, `"format":2`, 1)), 0o600))
	wantError(t, w.bridge().Next(), "upgrade mcpipe")
}

func TestOutageKeepsTheSignIn(t *testing.T) {
	w := newWorld(t)
	s := w.signIn()
	w.change(func() { clear(w.access); w.refreshError = "temporarily_unavailable" })
	wantError(t, s.Ask(echo), "try again later")
	w.change(func() { w.refreshError = "" })
	wantEcho(t, s)
	equal(t, "the number of tabs", len(w.tabs()), 1)
}

func TestRevokedCredentialsAreDroppedAndDoNotLoop(t *testing.T) {
	w := newWorld(t)
	s := w.signIn()
	for i, refusal := range []string{"invalid_grant", "invalid_client"} {
		w.change(func() { clear(w.access); w.refreshError = refusal })
		s.Send(echo)
		w.visit(w.tab(2 + i))
		wantAnswer(t, s)
		w.wantHits(t, "/register", 1+i)
	}
	w.change(func() { clear(w.access); w.tokenError = "invalid_client" })
	s.Send(echo)
	h.WantIn(t, w.visit(w.tab(4)), "Sign-in failed")
	wantError(t, s.Next(), "invalid_client")
	wantError(t, s.Ask(echo), "mcp-sse login")
	equal(t, "the number of tabs", len(w.tabs()), 4)
}

func TestServerThatRefusesAllTokensGetsOneSignIn(t *testing.T) {
	w := newWorld(t)
	w.change(func() { w.refuseAll = true })
	s := w.bridge()
	w.visit(w.tab(1))
	wantError(t, s.Next(), "refuses the token")
	wantError(t, s.Ask(echo), "refuses the token")
	equal(t, "the number of tabs", len(w.tabs()), 1)
}

func TestScopes(t *testing.T) {
	t.Parallel()
	for i, c := range []struct{ user, challenge, supported, want string }{
		{"mine", "asked", "all", "mine"}, {"", "asked", "all", "asked"}, {"", "", "all", "all"}, {"", "", "", ""},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			w := newWorld(t)
			w.change(func() { w.challenge, w.supported = c.challenge, c.supported })
			s := w.signIn("--static-oauth-client-metadata", `{"scope":"`+c.user+`"}`, "--authorize-param", "prompt=a&b")
			w.change(func() {
				equal(t, "the scope", w.last.Get("scope"), c.want)
				equal(t, "the parameter", w.last.Get("prompt"), "a&b")
				w.callScope = "write"
			})
			s.Send(echo)
			w.visit(w.tab(2))
			wantAnswer(t, s)
			w.change(func() { equal(t, "the wider scope", w.last.Get("scope"), strings.TrimSpace(c.want+" write")) })
		})
	}
}

func TestForgedAnswersAreNotRedeemed(t *testing.T) {
	w := newWorld(t)
	s := w.bridge()
	h.WantIn(t, w.visit(callbackOf(t, w.tab(1)).String()+"?code=x&state=guess"), "Unknown sign-in")
	w.change(func() { w.iss = w.base + "/other" })
	w.visit(w.tab(1))
	wantError(t, s.Next(), "wrong issuer")
	w.wantHits(t, "authorization_code", 0)

	w.change(func() { w.authorize = "file://localhost/page" })
	wantError(t, w.bridge().Next(), "not an http or https URL")
	equal(t, "the number of tabs", len(w.tabs()), 1)
}

func TestLoginStatusLogout(t *testing.T) {
	w := newWorld(t)
	run := func(want int, args ...string) string {
		t.Helper()
		out, status := w.run(args...).Finish()
		equal(t, "the exit status", status, want)
		return strings.Join(out, "\n")
	}
	run(1, "status", w.url)

	// As over SSH: the browser cannot reach the callback, and the user pastes its address.
	login := w.run("login", w.url)
	request, _ := http.NewRequest(http.MethodGet, w.tab(1), nil)
	response, err := http.DefaultTransport.RoundTrip(request)
	h.Check(t, err)
	response.Body.Close()
	login.Send("oops", response.Header.Get("Location"))
	_, status := login.Wait()
	equal(t, "the exit status", status, 0)
	h.WantIn(t, login.Stderr(), w.tab(1))

	wantAnswer(t, w.bridge())
	table := run(0, "status")
	h.WantIn(t, table, w.url+"  "+w.base+"/as  signed in")
	equal(t, "a token in the table", strings.Contains(table, "SECRET"), false)
	run(0, "logout", w.url)
	run(1, "status", w.url)
	w.signIn()
}

func TestGivenClientAndIDToken(t *testing.T) {
	w := newWorld(t)
	s := w.bridge("--static-oauth-client-info", "@"+write(t, `{"client_id":"given","client_secret":"${HOME}"} // ours`),
		"--use-id-token", "--callback-path", "/back", "--host", "127.0.0.1", "--auth-success-url", w.base+"/done",
		callbackPort(t))
	equal(t, "the callback", callbackOf(t, w.tab(1)).Path, "/back")
	h.WantIn(t, w.visit(w.tab(1)), "Every path")
	wantAnswer(t, s)
	h.WantIn(t, w.seen("tools/call")[0].header("Authorization"), ".id")
	w.wantHits(t, "/register", 0)
	_, stored := w.record()
	equal(t, "the secret in the store", strings.Contains(stored.Raw, w.home), false)
}

func TestFlowsWithNoBrowser(t *testing.T) {
	w := newWorld(t)
	s := w.bridge("--device-code", "--silent")
	wantAnswer(t, s)
	wantEnd(t, s)
	h.WantIn(t, s.Stderr(), "WDJB-MJHT")

	machine := []string{"--client-credentials", "--token-endpoint", w.base + "/token", "--resource", w.url, "--static-oauth-client-info"}
	s = w.bridge(append(machine, `{"client_id":"given","client_secret":"secret"}`)...)
	wantAnswer(t, s)
	w.revoke()
	wantEcho(t, s)
	w.wantHits(t, "client_credentials", 2)
	wantError(t, w.bridge(append(machine, `{"client_id":"other","client_secret":"wrong"}`)...).Next(), "invalid_grant")
	equal(t, "the number of tabs", len(w.tabs()), 0)
}

func TestLoginGetsPastAForgottenClient(t *testing.T) {
	w := newWorld(t)
	wantEnd(t, w.signIn())
	w.change(func() { clear(w.access); clear(w.refresh); clear(w.clients) })
	s := w.bridge()
	h.WantIn(t, w.visit(w.tab(2)), "unknown client")
	h.Check(t, s.Cmd.Process.Kill())
	s.Wait()

	login := w.run("login", w.url)
	h.WantIn(t, w.visit(w.tab(3)), "Signed in")
	wantEnd(t, login)
	wantAnswer(t, w.bridge())

	login = w.run("login", newSite(t, nil).url)
	login.Finish()
	h.WantIn(t, login.Stderr(), "asks for no sign-in")
}

func TestEachTenantHasItsOwnSignIn(t *testing.T) {
	w := newWorld(t)
	tenants := [][]string{nil, {"-H", "X-Tenant: a"}, {"-H", "X-Tenant: b"}, {"-header-command", "echo X-Tenant: c"}}
	tokens := map[string]bool{}
	for i, args := range tenants {
		wantEnd(t, w.signIn(args...))
		tokens[w.seen("tools/call")[i].header("Authorization")] = true
	}
	equal(t, "the number of tokens", len(tokens), len(tenants))
	wantAnswer(t, w.bridge("-H", "x-tenant:a"))
	wantError(t, w.bridge("-H", "X-Tenant: d", "-auth-timeout", "0.05").Next(), "with the same headers")
}

func TestResourceCanBeLeftOutAsWithMCPRemote(t *testing.T) {
	for _, args := range [][]string{{"--resource", ""}, {"--resource", "https://a.example", "--disable-resource-parameter"}} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t)
			w.bridge(args...)
			equal(t, "a resource in the tab", strings.Contains(w.tab(1), "resource="), false)
		})
	}
}

func TestLogoutReachesACopyThatIsRunning(t *testing.T) {
	w := newWorld(t)
	wantEnd(t, w.signIn())
	s := w.bridge("-auth-timeout", "0.05")
	wantAnswer(t, s)
	wantEnd(t, w.run("logout", w.url))
	h.Eventually(t, "a call was refused", func() bool { return s.Ask(echo).Get("error").Exists() })
}

func TestStepUpThatNamesNoScopeAsksForAllThatAreListed(t *testing.T) {
	w := newWorld(t)
	w.change(func() { w.challenge, w.supported = "read", "write" })
	s := w.signIn()
	w.change(func() { w.callScope, w.coy = "write", true })
	s.Send(echo)
	w.visit(w.tab(2))
	wantAnswer(t, s)
	w.change(func() { w.callScope = "admin" })
	wantError(t, s.Ask(echo), `it asked for the scope "read write"`)
}

// The file has the format and the name that the first release gave it.
func TestSignInOfTheFirstReleaseOpens(t *testing.T) {
	t.Parallel()
	home, proxy := t.TempDir(), newSite(t, nil)
	h.Check(t, os.CopyFS(filepath.Join(home, ".local/state/mcpipe/oauth"), os.DirFS(filepath.Join(h.Root(), "tests/sse/testdata/oauth1"))))
	wantEcho(t, start(t, append(h.Env(home), "HTTP_PROXY="+proxy.URL), "http://mcp.invalid/mcp", "-allow-http", "-H", "X-Tenant: a"))
	equal(t, "the token", proxy.seen("tools/call")[0].header("Authorization"), "Bearer stored")
}
