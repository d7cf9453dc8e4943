// Package http_test uses mcp-http from outside, with a client that shares no code with it.
package http_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// programs are those that the tests run.
var programs = []string{"mcp-http"}

func TestMain(m *testing.M) { h.Main(m, programs...) }

func TestScripts(t *testing.T) { h.Scripts(t, "testdata") }

// A server is a running mcp-http.
type server struct {
	*h.Session
	client
}

// serve starts mcp-http on a free port.
func serve(t *testing.T, args ...string) *server {
	t.Helper()
	return start(t, h.Command(t, "mcp-http", append([]string{"-addr", "127.0.0.1:0"}, args...)...))
}

func start(t *testing.T, cmd *exec.Cmd) *server {
	t.Helper()
	s := &server{Session: h.Start(t, cmd)}
	var found []string
	h.Eventually(t, "mcp-http printed its URL", func() bool {
		found = regexp.MustCompile(`listening on (\S+?)(/mcp)?\n`).FindStringSubmatch(s.Stderr())
		return found != nil
	})
	s.client = client{t: t, base: found[1], web: &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}}
	return s
}

// A client makes requests with some headers. Its methods return changed copies.
type client struct {
	t       *testing.T
	base    string
	web     *http.Client
	headers []string // names and values; a later one wins, and "" removes
}

func (c client) with(headers ...string) client {
	c.headers = slices.Concat(c.headers, headers)
	return c
}

func (c client) bearing(token string) client { return c.with("Authorization", "Bearer "+token) }

func (c client) try(ctx context.Context, method, path, body string) (*response, error) {
	r, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	headers := append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, c.headers...)
	for pair := range slices.Chunk(headers, 2) {
		if r.Header.Set(pair[0], pair[1]); pair[1] == "" {
			r.Header.Del(pair[0])
		}
	}
	r.Host = r.Header.Get("Host")
	got, err := c.web.Do(r)
	if err != nil {
		return nil, err
	}
	return &response{Response: got, t: c.t, lines: bufio.NewReader(got.Body)}, nil
}

func (c client) do(method, path, body string) *response {
	c.t.Helper()
	r, err := c.try(c.t.Context(), method, path, body)
	h.Check(c.t, err)
	return r
}

func (c client) post(body string) *response { c.t.Helper(); return c.do("POST", "/mcp", body) }
func (c client) get() *response             { c.t.Helper(); return c.do("GET", "/mcp", "") }
func (c client) health() gjson.Result       { c.t.Helper(); return c.do("GET", "/healthz", "").answer() }

// call returns the result of a tool in a session.
func (c client) call(tool, arguments string) gjson.Result {
	c.t.Helper()
	return c.post(h.Call(`"call"`, tool, arguments)).status(200).answer().Get("result")
}

func initialize(revision string) string {
	return h.Request("0", "initialize", `{"protocolVersion":"`+revision+`","capabilities":{"elicitation":{}},"clientInfo":{"name":"test","version":"1"}}`)
}

// open returns a client in a new session.
func (c client) open(revision string) client {
	c.t.Helper()
	r := c.post(initialize(revision)).status(200)
	h.Want(c.t, r.answer(), "result.protocolVersion", revision)
	c = c.with("Mcp-Session-Id", r.Header.Get("Mcp-Session-Id"), "Mcp-Protocol-Version", revision)
	c.post(h.Initialized).status(202)
	return c
}

func (c client) session() client { c.t.Helper(); return c.open("2025-11-25") }

// describing returns a client with the headers of a stateless request.
func (c client) describing(request string) client {
	return c.with("Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", gjson.Get(request, "method").Str, "Mcp-Name", gjson.Get(request, "params.name").Str)
}

func (c client) stateless(request string) *response {
	c.t.Helper()
	return c.describing(request).post(request)
}

// statelessCall returns the result of a tool with no session.
func (c client) statelessCall(tool, arguments string) gjson.Result {
	c.t.Helper()
	return c.stateless(h.Call("1", tool, arguments, h.Meta)).status(200).answer().Get("result")
}

// meta returns [h.Meta] with more members.
func meta(members string) string { return strings.TrimSuffix(h.Meta, "}") + "," + members + "}" }

// A response is a JSON body or an event stream.
type response struct {
	*http.Response
	t      *testing.T
	lines  *bufio.Reader
	lastID string
}

func (r *response) status(want int) *response {
	r.t.Helper()
	if r.StatusCode != want {
		body, _ := r.lines.ReadString('\n')
		r.t.Fatalf("status %d, want %d: %.500s", r.StatusCode, want, body)
	}
	return r
}

// refused checks the status, and that the error's text has part.
func (r *response) refused(status int, part string) gjson.Result {
	r.t.Helper()
	m := r.status(status).answer()
	h.WantIn(r.t, m.Get("error.message").Str, part)
	return m
}

// event returns the data of the next event, which may be empty, or the JSON body.
func (r *response) event() (string, error) {
	if r.Header.Get("Content-Type") != "text/event-stream" {
		body, err := io.ReadAll(r.lines)
		if err == nil && len(body) == 0 {
			err = io.EOF
		}
		return string(body), err
	}
	for id := r.lastID; ; {
		line, err := r.lines.ReadString('\n')
		if err != nil {
			return "", err
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); field {
		case "id":
			id = value
		case "data":
			r.lastID = id
			return value, nil
		}
	}
}

// next returns the next message.
func (r *response) next() gjson.Result {
	r.t.Helper()
	for {
		data, err := r.event()
		if h.Check(r.t, err); data != "" {
			return gjson.Parse(data)
		}
	}
}

// rest returns all messages up to the end.
func (r *response) rest() (messages []gjson.Result, err error) {
	defer r.Body.Close()
	for {
		data, err := r.event()
		switch {
		case err == io.EOF: //nolint:errorlint // a cut stream's error may wrap it
			return messages, nil
		case err != nil:
			return messages, err
		case data != "":
			messages = append(messages, gjson.Parse(data))
		}
	}
}

// answer returns the last message.
func (r *response) answer() gjson.Result {
	r.t.Helper()
	messages, err := r.rest()
	if err != nil || len(messages) == 0 {
		r.t.Fatalf("no answer came: %v", err)
	}
	return messages[len(messages)-1]
}

// ends checks that no more messages come.
func (r *response) ends() {
	r.t.Helper()
	if messages, err := r.rest(); err != nil || len(messages) > 0 {
		r.t.Fatalf("the stream went on: %v, %v", messages, err)
	}
}

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	h.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// folder returns a new folder with these files: names and texts.
func folder(t *testing.T, files ...string) string {
	dir := h.Scratch(t)
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		h.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		h.Check(t, os.WriteFile(path, []byte(files[i+1]), 0o700))
	}
	return dir
}

func rewrite(t *testing.T, path, text string) {
	t.Helper()
	h.Check(t, os.WriteFile(path, []byte(text), 0o600))
}

// env returns a variable of the mock server in a session.
func (c client) env(name string) string {
	c.t.Helper()
	return c.call("status", `{"env":"`+name+`"}`).Get("structuredContent.env").Str
}

// running returns the processes in a file of mock -pid that still run.
func running(t *testing.T, pidFile string) (pids []int) {
	t.Helper()
	text, err := os.ReadFile(pidFile)
	h.Check(t, err)
	for field := range strings.FieldsSeq(string(text)) {
		if pid, _ := strconv.Atoi(field); h.Running(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}
