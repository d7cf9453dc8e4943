package sse

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-sse", "./tests/sse/driver") }

func TestScripts(t *testing.T) { h.Scripts(t, "testdata") }

const revision = "2025-11-25"

// A visit is one request to a site.
type visit struct {
	*http.Request
	http.ResponseWriter
	message gjson.Result
}

// name is the message's method, or for a request with no message the HTTP method.
func (v visit) name() string {
	if v.message.Get("method").Exists() {
		return v.message.Get("method").Str
	}
	return v.Method
}

func (v visit) header(name string) string { return v.Request.Header.Get(name) }

func (v visit) response(result string) string {
	return `{"jsonrpc":"2.0","id":` + v.message.Get("id").Raw + `,"result":` + result + `}`
}

func (v visit) send(status int, contentType, body string) {
	v.ResponseWriter.Header().Set("Content-Type", contentType)
	v.WriteHeader(status)
	_, _ = io.WriteString(v.ResponseWriter, body)
}

func (v visit) json(status int, body string) { v.send(status, "application/json", body) }

// stream writes text to an event stream, at once.
func (v visit) stream(text string) {
	v.ResponseWriter.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(v.ResponseWriter, text)
	v.ResponseWriter.(http.Flusher).Flush()
}

func (v visit) hold() { <-v.Context().Done() }

// A site is a plain Streamable HTTP server of the old era, which a test bends.
type site struct {
	*httptest.Server
	url string
	// bend sees each request first, and reports whether it has answered.
	bend func(visit) bool

	mu      sync.Mutex
	visits  []visit
	session int // the only one that is known
}

func newSite(t *testing.T, bend func(visit) bool) *site {
	s := unstarted(t, bend)
	s.Start()
	return s
}

func unstarted(t *testing.T, bend func(visit) bool) *site {
	s := &site{bend: bend}
	s.Server = httptest.NewUnstartedServer(s)
	s.url = "http://" + s.Listener.Addr().String() + "/mcp"
	t.Cleanup(s.stop)
	return s
}

func (s *site) stop() {
	s.Config.Close()
	s.Close()
}

// restart serves at the same address again, with no session known.
func (s *site) restart(t *testing.T) {
	listener, err := net.Listen("tcp", s.Listener.Addr().String())
	h.Check(t, err)
	s.forget()
	server := &http.Server{Handler: s}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func (s *site) forget() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session++
	return strconv.Itoa(s.session)
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(strings.NewReader(string(body)))
	v := visit{r, w, gjson.ParseBytes(body)}
	s.mu.Lock()
	s.visits = append(s.visits, v)
	known := v.header("Mcp-Session-Id") == strconv.Itoa(s.session)
	s.mu.Unlock()
	switch {
	case s.bend != nil && s.bend(v):
	case r.URL.Path != "/mcp":
		w.WriteHeader(http.StatusNotFound)
	case v.name() == "initialize":
		w.Header().Set("Mcp-Session-Id", s.forget())
		v.json(http.StatusOK, v.answer())
	case !known:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case v.answer() == "":
		w.WriteHeader(http.StatusAccepted)
	default:
		v.json(http.StatusOK, v.answer())
	}
}

// answer returns the usual response, or "" if none is due. A call returns its arguments.
func (v visit) answer() string {
	switch {
	case !v.message.Get("id").Exists() || !v.message.Get("method").Exists():
		return ""
	case v.name() == "initialize":
		return v.response(`{"protocolVersion":` + v.message.Get("params.protocolVersion").Raw + `,"capabilities":{"tools":{}},"serverInfo":{"name":"site","version":"1"}}`)
	case v.name() == "tools/list":
		return v.response(`{"tools":[{"name":"echo","inputSchema":{"type":"object"}},{"name":"deleteAll","inputSchema":{"type":"object"}}]}`)
	case v.name() == "tools/call":
		return v.response(`{"content":[],"structuredContent":` + v.message.Get("params.arguments").Raw + `}`)
	}
	return v.response("{}")
}

// seen returns the visits of this name, or all for "".
func (s *site) seen(name string) []visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []visit
	for _, v := range s.visits {
		if name == "" || v.name() == name {
			found = append(found, v)
		}
	}
	return found
}

func (s *site) wantSeen(t *testing.T, name string, n int) {
	t.Helper()
	equal(t, "the number of "+name, len(s.seen(name)), n)
}

func (s *site) await(t *testing.T, name string, n int) {
	t.Helper()
	h.Eventually(t, fmt.Sprintf("the site saw %d of %s", n, name), func() bool { return len(s.seen(name)) >= n })
}

// on returns a bend that answers only the requests of one name.
func on(name string, answer func(visit)) func(visit) bool {
	return func(v visit) bool {
		if v.name() == name {
			answer(v)
		}
		return v.name() == name
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %.500v, want %.500v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// start runs mcp-sse with more variables, and no handshake yet.
func start(t *testing.T, env []string, args ...string) *h.Session {
	cmd := h.Command(t, "mcp-sse", args...)
	cmd.Env = append(cmd.Env, env...)
	return h.Start(t, cmd)
}

func connect(t *testing.T, args ...string) *h.Session {
	t.Helper()
	s := start(t, nil, args...)
	s.Handshake(revision, "{}")
	return s
}

var echo = h.Call(`"echo"`, "echo", `{"n":1}`)

func wantEcho(t *testing.T, s *h.Session) {
	t.Helper()
	h.Want(t, s.Ask(echo), "result.structuredContent.n", "1")
}

func wantError(t *testing.T, reply gjson.Result, part string) {
	t.Helper()
	h.WantIn(t, reply.Get("error.message").Str, part)
}

// wantEnd closes the input, and wants nothing more said.
func wantEnd(t *testing.T, s *h.Session) {
	t.Helper()
	rest, status := s.Finish()
	equal(t, "the rest of the output", strings.Join(rest, "\n"), "")
	equal(t, "the exit status", status, 0)
}
