//go:build real && linux

package server_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mcpipe/lib/raw"
	h "mcpipe/tests/harness"
)

// inspect has the MCP Inspector start a confined server and call one tool. It returns the result.
func (u *user) inspect(server []string, tool string, arguments ...string) string {
	u.Helper()
	config := u.write("inspector.json", fmt.Sprintf(`{"mcpServers":{"s":{"command":%q,"args":%s}}}`,
		h.Program("mcp-exec"), raw.Marshal(append([]string{"-server"}, server...))))
	args := []string{"--cli", "--config", config, "--server", "s", "--method", "tools/call", "--tool-name", tool}
	for _, argument := range arguments {
		args = append(args, "--tool-arg", argument)
	}
	cmd := u.command(h.NPM(u, "mcp-inspector"), args...)
	cmd.Env = append(cmd.Env, "MCP_INSPECTOR_SECRET_STORE=memory") // and not the user's keychain
	cmd.Stderr = os.Stderr
	out, _ := cmd.Output() // a tool's error is a status too
	return gjson.GetBytes(out, "content.0.text").Str
}

func TestRealServersFromARealClient(t *testing.T) {
	u := newUser(t)
	h.WantIn(t, u.inspect([]string{"--", h.NPM(t, "mcp-server-everything")}, "get-sum", "a=2", "b=3"), "5")

	// The server itself would allow all of HOME.
	secret, notes := u.write("private/secret", "hush"), filepath.Dir(u.write("notes/a", ""))
	files := []string{"-write", notes, "--", h.NPM(t, "mcp-server-filesystem"), notes, u.home}
	h.WantIn(t, u.inspect(files, "write_file", "path="+notes+"/b", "content=a note"), "Successfully")
	if text, _ := os.ReadFile(notes + "/b"); string(text) != "a note" {
		t.Errorf("the note holds %q", text)
	}
	h.WantIn(t, u.inspect(files, "read_text_file", "path="+secret), "ENOENT")

	// It keeps its graph beside its own code, unless it is told another place.
	memory := []string{"--", h.NPM(t, "mcp-server-memory")}
	u.inspect(memory, "create_entities", `entities=[{"name":"Ada","entityType":"person","observations":[]}]`)
	h.WantIn(t, u.inspect(memory, "read_graph"), "Ada")
}

func TestRealPlaywright(t *testing.T) {
	u := newUser(t)
	allowed, _ := site(t, "<html><title>A local page</title></html>")
	other, connections := site(t, "hush")
	u.env = []string{"ALL_PROXY=http://127.0.0.1:" + other} // so a name that got through would be counted too
	chromium, err := exec.LookPath("chromium")
	h.Check(t, err)
	s := h.Start(t, u.server("-host", "localhost:"+allowed, "--",
		h.NPM(t, "playwright-mcp"), "--headless", "--no-sandbox", "--executable-path", chromium))
	s.Handshake("2025-06-18", "{}")
	open := func(url string) string { return s.Ask(h.Call("1", "browser_navigate", `{"url":"`+url+`"}`)).Raw }
	h.WantIn(t, open("http://localhost:"+allowed), "A local page")
	h.WantIn(t, open("http://localhost:"+other), "ERR_CONNECTION_REFUSED")
	h.WantIn(t, open("https://refused.invalid"), "ERR_TUNNEL_CONNECTION_FAILED")
	s.Finish()
	h.WantIn(t, s.Stderr(), "-host refused.invalid allows it")
	if connections.Load() > 0 {
		t.Error("a listener that was not named was reached")
	}
}

// serveAsExampleCom serves HTTPS on loopback, and gives the user a proxy that leads example.com there.
// The user's certificate variables trust it. It returns the server's own port.
func (u *user) serveAsExampleCom(handler http.HandlerFunc) (port string) {
	// httptest's own certificate is a CA's, which uv does not take from a server.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	h.Check(u, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "example.com"}, NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now(),
		DNSNames: []string{"example.com"}, IPAddresses: []net.IP{{127, 0, 0, 1}},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	h.Check(u, err)
	origin := httptest.NewUnstartedServer(handler)
	origin.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	origin.StartTLS()
	u.Cleanup(origin.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != "example.com:443" {
			u.Errorf("the user's proxy was asked for %s %s", r.Method, r.Host)
			return
		}
		server, err := net.Dial("tcp", origin.Listener.Addr().String())
		if err != nil {
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	}))
	u.Cleanup(proxy.Close)
	ca := u.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	u.env = append(u.env, "HTTPS_PROXY="+proxy.URL,
		"SSL_CERT_FILE="+ca, "CURL_CA_BUNDLE="+ca, "GIT_SSL_CAINFO="+ca, "NODE_EXTRA_CA_CERTS="+ca)
	return strings.TrimPrefix(origin.URL, "https://127.0.0.1:")
}

func TestRealClientsReachAnAllowedHost(t *testing.T) {
	u := newUser(t)
	const page = "0123456789012345678901234567890123456789\trefs/heads/welcome\n" // which git takes too
	port := u.serveAsExampleCom(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	fetch := filepath.Join(t.TempDir(), "fetch")
	h.Check(t, exec.Command("go", "build", "-o", fetch, "./fetch").Run())
	for _, client := range [][]string{
		{"curl", "-sS"},
		{"git", "ls-remote"},
		{fetch},
		{"node", "-e", "fetch(process.argv[1]).then(r => r.text()).then(console.log)"},
		{"node", "-e", "require('https').get(process.argv[1], r => r.pipe(process.stdout))"},
		{"python3", "-c", "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())"},
	} {
		get := func(allowed, host string) []string {
			return slices.Concat([]string{"-host", allowed, "--"}, client, []string{"https://" + host + "/r"})
		}
		u.want("refs/heads/welcome", get("example.com", "example.com")...)
		u.want("refs/heads/welcome", get("localhost:"+port, "127.0.0.1:"+port)...)
		u.want("-host example.com allows it", get("other.invalid", "example.com")...)
	}
}

// tryLauncher runs a package through npx or uvx. The package prints "greetings".
func (u *user) tryLauncher(variable string, command ...string) {
	offline := slices.Concat([]string{"-env", variable, "--"}, command)
	u.want("greetings", append([]string{"-host", "example.com"}, offline...)...)
	u.want("greetings", offline...)
	u.want("greetings", append([]string{"-host", "api.invalid"}, offline...)...)

	// The user's own cache serves too, and stays as it is.
	h.Check(u, os.RemoveAll(filepath.Join(u.home, ".local", "state")))
	u.want("The package is not cached", offline...)
	cmd := u.command(command[0], command[1:]...)
	cmd.Env = append(cmd.Env, variable)
	out, _ := cmd.CombinedOutput()
	h.WantIn(u, string(out), "greetings")
	u.want("greetings", offline...)
}

func TestRealNpx(t *testing.T) {
	u := newUser(t)
	const manifest = `{"name":"greeter","version":"1.0.0","bin":{"greeter":"main.js"},
		"dist":{"tarball":"https://example.com/greeter.tgz"}}`
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for name, text := range map[string]string{
		"package/package.json": manifest, "package/main.js": "#!/usr/bin/env node\nconsole.log('greetings')",
	} {
		h.Check(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(text))}))
		fmt.Fprint(files, text)
	}
	files.Close()
	zipped.Close()
	u.serveAsExampleCom(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/greeter.tgz" {
			_, _ = w.Write(archive.Bytes())
			return
		}
		if r.URL.Path != "/greeter" { // such as npm's audit
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"name":"greeter","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":%s}}`, manifest)
	})
	u.tryLauncher("npm_config_registry=https://example.com/", "npx", "-y", "greeter")
}

func TestRealUvx(t *testing.T) {
	u := newUser(t)
	var wheel bytes.Buffer
	files := zip.NewWriter(&wheel)
	const info = "greeter-1.0.dist-info/"
	for name, text := range map[string]string{
		"greeter.py":              "def main(): print('greetings')\n",
		info + "METADATA":         "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": "[console_scripts]\ngreeter = greeter:main\n",
		info + "RECORD":           "",
	} {
		file, err := files.Create(name)
		h.Check(t, err)
		fmt.Fprint(file, text)
	}
	files.Close()
	u.serveAsExampleCom(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".whl") {
			_, _ = w.Write(wheel.Bytes())
			return
		}
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, `<a href="/greeter-1.0-py3-none-any.whl">greeter-1.0-py3-none-any.whl</a>`)
	})
	u.tryLauncher("UV_DEFAULT_INDEX=https://example.com/simple", "uvx", "--python", "/usr/bin/python3", "greeter")
}
