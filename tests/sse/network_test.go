package sse

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	h.Check(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func TestHeadersReachTheServerAndNoLog(t *testing.T) {
	t.Parallel()
	site := newSite(t, on("tools/call", func(v visit) {
		v.send(500, "text/plain", "no luck with "+v.header("Authorization")+v.header("X-File")+v.URL.RawQuery)
	}))
	file := write(t, "\uFEFF# a comment\r\n\r\n# another\rX-File: ${KEY}\r\n")
	s := start(t, []string{"AUTH=Bearer SECRET-one", "KEY=SECRET-two"}, site.url+"?key=SECRET-three",
		"--header", "Authorization:${AUTH}", "--header-file", file, "-H", "X-List: a, $b", "--debug")
	reply := s.Ask(echo)
	wantError(t, reply, "no luck")
	wantEnd(t, s)
	for _, v := range site.seen("") {
		equal(t, "the headers", v.header("Authorization")+"|"+v.header("X-File")+"|"+v.header("X-List"), "Bearer SECRET-one|SECRET-two|a, $b")
	}
	h.WantIn(t, s.Stderr(), "X-File")
	equal(t, "a secret in the output", strings.Contains(s.Stderr()+reply.Raw, "SECRET"), false)
}

func TestHeaderCommandRunsAgainAfterA401(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		stale := v.name() == "tools/call" && v.header("Authorization") != "run xx"
		if stale {
			v.WriteHeader(http.StatusUnauthorized)
		}
		return stale
	})
	script := write(t, `printf x >> runs; echo "{\"Authorization\": \"run $(cat runs)\"}"`)
	s := connect(t, site.url, "--header-command", "sh "+script)
	s.Send(h.Call("1", "echo", `{"n":1}`), h.Call("2", "echo", `{"n":1}`))
	h.Want(t, s.Next(), "result.structuredContent.n", "1")
	h.Want(t, s.Next(), "result.structuredContent.n", "1")
	wantError(t, start(t, nil, site.url, "--header-command", "exit 3").Ask(echo), "header command failed: exit status 3")
	wantError(t, start(t, nil, site.url, "--no-oauth").Ask(echo), "401")
}

func TestNothingFollowsToAnotherOrigin(t *testing.T) {
	t.Parallel()
	other := newSite(t, nil)
	redirect := func(v visit) bool {
		to := map[string]string{"/old": "/mcp", "/away": other.url}[v.URL.Path]
		if to != "" {
			http.Redirect(v.ResponseWriter, v.Request, to, http.StatusTemporaryRedirect)
		}
		return to != ""
	}
	site := newSite(t, redirect)
	wantEcho(t, connect(t, site.URL+"/old", "-H", "X-Key: k"))
	equal(t, "the header", site.seen("tools/call")[1].header("X-Key"), "k")
	for _, url := range []string{site.URL + "/away", newSite(t, legacy(other.url)).url} {
		wantError(t, start(t, nil, url, "-H", "X-Key: k").Ask(echo), "another origin, "+other.url)
	}
	other.wantSeen(t, "", 0)
}

func TestCookiesGoBack(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		http.SetCookie(v.ResponseWriter, &http.Cookie{Name: "node", Value: "7"})
		return false
	})
	s := connect(t, site.url)
	wantEcho(t, s)
	wantEnd(t, s)
	for _, v := range site.seen("")[1:] {
		equal(t, "the cookie of "+v.name(), v.header("Cookie"), "node=7")
	}
	wantEcho(t, connect(t, site.url, "--disable-cookies"))
	equal(t, "the cookie", site.seen("tools/call")[1].header("Cookie"), "")
}

func TestEmptyEnvironmentIsEnough(t *testing.T) {
	t.Parallel()
	cmd := h.Command(t, "mcp-sse", newSite(t, nil).url)
	cmd.Env = []string{}
	wantEcho(t, h.Start(t, cmd))
}

// secure starts a site with TLS and HTTP/2, and returns a file of its certificate and key.
func secure(t *testing.T, s *site) string {
	s.EnableHTTP2 = true
	s.StartTLS()
	s.url = s.URL + "/mcp"
	key, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	h.Check(t, err)
	return write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	site := unstarted(t, nil)
	site.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	file := secure(t, site)
	wantError(t, start(t, nil, site.url).Ask(echo), "-ca-file")
	wantEcho(t, start(t, []string{"NODE_EXTRA_CA_CERTS=" + file}, site.url))
	wantEcho(t, start(t, nil, site.url, "-ca-file", file, "-client-cert", file))
	for i, v := range site.seen("tools/call") {
		equal(t, "the number of client certificates", len(v.TLS.PeerCertificates), i)
		equal(t, "the HTTP version", v.ProtoMajor, 2)
	}
}

// The test certificate is also for example.com, which only the proxy ever reaches for.
func TestProxyCarriesCallsAndSignIn(t *testing.T) {
	t.Parallel()
	w := unstartedWorld(t)
	w.base = "https://example.com"
	file := secure(t, w.site)
	proxy := newSite(t, on("CONNECT", func(v visit) {
		server, err := net.Dial("tcp", w.Listener.Addr().String())
		if err != nil {
			return
		}
		defer server.Close()
		client, _, _ := v.ResponseWriter.(http.Hijacker).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))
	wantEcho(t, start(t, []string{"HTTPS_PROXY=" + proxy.URL}, w.base+"/mcp", "-ca-file", file,
		"--client-credentials", "--static-oauth-client-info", `{"client_id":"given","client_secret":"secret"}`))
	equal(t, "the proxy's target", proxy.seen("CONNECT")[0].Host, "example.com:443")
	w.wantHits(t, "client_credentials", 1)
}

func TestHeaderCommandThatIsCutShortLeavesNoProcess(t *testing.T) {
	h.UnixOnly(t, "TERM signal to ignore")
	t.Parallel()
	site := newSite(t, nil)
	for _, timeout := range []string{"1", "600"} {
		file := write(t, "")
		s := start(t, nil, site.url, "-header-command", `trap '' TERM; sleep 100 & echo $! > `+file+`; wait`, "-header-command-timeout", timeout, "-debug")
		s.Send(echo)
		pid := 0
		h.Eventually(t, "the command started", func() bool {
			text, _ := os.ReadFile(file)
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pid > 0 && strings.Contains(s.Stderr(), "started sh as process")
		})
		if timeout == "1" {
			wantError(t, s.Next(), "-header-command-timeout")
		} else {
			h.Check(t, s.Cmd.Process.Kill())
		}
		h.Eventually(t, "its child ended", func() bool { return !h.Running(pid) })
	}
}

func TestHeaderCommandsOutputIsBounded(t *testing.T) {
	t.Parallel()
	script := write(t, "cat '"+write(t, strings.Repeat("#\n", 1<<20))+"'")
	wantError(t, start(t, nil, newSite(t, nil).url, "-header-command", "sh "+script).Ask(echo), "over 1 MiB")
}

func TestServerThatWantsAFixedTokenIsNotBlamedOnOAuth(t *testing.T) {
	t.Parallel()
	site := newSite(t, on("initialize", func(v visit) { v.WriteHeader(http.StatusUnauthorized) }))
	reply := start(t, nil, " "+site.url+"\n").Ask(echo)
	wantError(t, reply, "answered 401; the server offers no OAuth sign-in; give its token in a header")
	equal(t, "advice to log in", strings.Contains(reply.Raw, "login"), false)
}

func TestVersionThatTheServerLacksIsBlamedOnItsOption(t *testing.T) {
	t.Parallel()
	wantError(t, start(t, nil, newSite(t, nil).url, "-protocol-version", "2026-07-28").Ask(echo), "leave out -protocol-version")
}
