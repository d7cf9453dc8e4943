package http_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// admitted checks that a request gets past the guard, which starts no child.
func (c client) admitted() *response { c.t.Helper(); return c.post(h.Initialized).status(400) }

func TestDefaultsAreLoopback(t *testing.T) {
	t.Parallel()
	cmd := h.Command(t, "mcp-http", "--", "mock")
	cmd.Env = append(cmd.Env, "MCP_PORT=0")
	s := start(t, cmd)
	h.WantIn(t, s.base, "http://127.0.0.1:")
	for _, host := range []string{"localhost", "LOCALHOST:1", "[::1]:80", "127.0.0.1"} {
		s.with("Host", host).admitted()
	}
	for _, host := range []string{"evil.example", "localhost.evil.example", "127.0.0.1.evil.example"} {
		s.with("Host", host).post(h.Initialized).refused(403, "-allow-host")
	}
	for _, origin := range []string{"https://evil.example", "null", "http://localhost:5173", "http://localhost@evil.example"} {
		for _, method := range []string{"POST", "OPTIONS"} {
			r := s.with("Origin", origin).do(method, "/mcp", h.Initialized)
			r.refused(403, "-origin")
			same(t, "the origin allowed", r.Header.Get("Access-Control-Allow-Origin"), "")
		}
	}
	s.with("Origin", s.base).admitted()
	s.with("Sec-Fetch-Site", "cross-site").do("GET", "/sse", "").status(403)
	same(t, "a stranger's view of health", s.with("Host", "evil.example").health().Raw, `{"status":"ok"}`)
}

func TestOriginsAndHostsCanBeAdmitted(t *testing.T) {
	t.Parallel()
	s := serve(t, "-origin", "https://App.example:443/", "-origin", "http://localhost:5173",
		"-allow-host", "Gateway.example:8818", "--", "mock")
	s.with("Host", "gateway.example").admitted()
	for _, origin := range []string{"https://app.example", "http://localhost:5173"} {
		page := s.with("Origin", origin)
		r := page.with("Access-Control-Request-Headers", "mcp-param-x").do("OPTIONS", "/mcp", "").status(204)
		same(t, "the headers allowed", r.Header.Get("Access-Control-Allow-Headers"), "mcp-param-x")
		r = page.admitted()
		same(t, "the origin allowed", r.Header.Get("Access-Control-Allow-Origin"), origin)
		h.WantIn(t, r.Header.Get("Access-Control-Expose-Headers"), "Mcp-Session-Id")
	}
	s.with("Origin", "http://app.example").post(h.Initialized).status(403)
}

func TestTokens(t *testing.T) {
	t.Parallel()
	utf16 := "\xff\xfe" + strings.Join(strings.Split("# team\r\n\r\n first-secret \r\nsecond-secret\r\n", ""), "\x00") + "\x00"
	cmd := h.Command(t, "mcp-http", "-addr", "0", "-debug", "-token-file", file(t, utf16), "--", "mock")
	cmd.Env = append(cmd.Env, "MCP_HTTP_TOKEN=third-secret")
	s := start(t, cmd)
	for _, path := range []string{"/mcp", "/sse", "/message"} {
		for _, header := range []string{"", "Bearer", "Bearer first-secre", "Basic first-secret", "Bearer # team"} {
			r := s.with("Authorization", header).do("POST", path, h.Initialized).status(401)
			h.WantIn(t, r.Header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	s.do("GET", "/healthz", "").status(200)
	s.bearing("first-secret").with("Host", "host.docker.internal:8818").admitted()
	s.bearing("second-secret").with("Origin", "https://evil.example").post(h.Initialized).status(403)
	s.bearing("second-secret").with("Origin", "http://localhost:5173").admitted()
	s.bearing("second-secret").with("Origin", "http://localhost.evil.example").post(h.Initialized).status(403)
	c := s.bearing("third-secret").session()
	h.Want(t, c.call("status", `{"env":"MCP_HTTP_TOKEN"}`), "structuredContent.env", "")
	h.Want(t, c.call("run_command", "{}"), "content.0.text", "ran")
	same(t, "whether stderr has a token", strings.Contains(s.Stderr(), "-secre"), false)
}

func TestCodeIsWithheldWithNeitherRulesNorAToken(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock")
	c := s.session()
	h.Want(t, c.post(h.Request("1", "tools/list", "{}")).answer(), `result.tools.#(name="run_command")`, "")
	h.WantIn(t, c.post(h.Call("1", "run_command", "{}")).answer().Raw, "-allow")
	h.WantIn(t, s.stateless(h.Call("1", "run_command", "{}", h.Meta)).answer().Raw, "-allow")
	h.Eventually(t, "stderr said so", func() bool { return strings.Contains(s.Stderr(), "withholding run_command") })

	cmd := h.Command(t, "mcp-http", "-addr", "0", "--", "mock")
	cmd.Env = append(cmd.Env, "HTTP_TOOLS_CONFIG="+file(t, `{"run_command":1}`))
	c = start(t, cmd).session()
	h.Want(t, c.post(h.Request("1", "tools/list", "{}")).answer(), "result.tools.#.name", `["run_command"]`)
	h.Want(t, c.call("run_command", "{}"), "content.0.text", "ran")
}

// certificate returns a PEM certificate for 127.0.0.1, its key, and a transport that trusts it.
func certificate(t *testing.T) (cert, key string, transport *http.Transport) {
	t.Helper()
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	der, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	h.Check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
		&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key, transport := certificate(t)
	certFile, keyFile := file(t, "\uFEFF"+cert), file(t, key)
	s := serve(t, "-tls-cert", certFile, "-tls-key", keyFile, "--", "mock")
	s.web.Transport = transport
	c := s.session()
	r := c.post(h.Call("1", "hold", "{}", withProgress))
	same(t, "the protocol", r.Proto, "HTTP/2.0")
	r.next()
	c.call("release", "{}")
	h.Want(t, r.answer(), "result.content.0.text", "released")

	// A renewal writes two files, and the old pair serves until both are there.
	renewedKey, err := ecdsa.GenerateKey(elliptic.P256(), nil)
	h.Check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(77)}
	renewed, err := x509.CreateCertificate(rand.Reader, template, template, renewedKey.Public(), renewedKey)
	h.Check(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(renewedKey)
	h.Check(t, err)
	isRenewed := func() bool {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(s.base, "https://"), &tls.Config{InsecureSkipVerify: true})
		h.Check(t, err)
		defer conn.Close()
		return bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, renewed)
	}
	rewrite(t, certFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: renewed})))
	same(t, "whether half a renewal counts", isRenewed(), false)
	rewrite(t, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})))
	same(t, "whether the renewal counts", isRenewed(), true)
}
