//go:build real

package http_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func node(t *testing.T, script string, args ...string) *exec.Cmd {
	return h.Command(t, "node", append([]string{filepath.Join(h.Root(), "tests/http/testdata", script)}, args...)...)
}

func TestRealInspector(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	s := serve(t, "-modern", "--", h.NPM(t, "mcp-server-everything"))
	for _, how := range [][]string{{s.base + "/mcp"}, {s.base + "/sse"}, {s.base + "/mcp", "--protocol-era", "modern"}} {
		args := append(append([]string{"--cli"}, how...), "--method", "tools/call", "--tool-name", "echo", "--tool-arg", "message=hello")
		h.Want(t, gjson.Parse(output(t, h.Command(t, h.NPM(t, "mcp-inspector"), args...))), "content.0.text", "Echo: hello")
	}
}

func TestRealGoSDK(t *testing.T) {
	old, modern := serve(t, "--", "mock"), serve(t, "--", "mock", "-modern")
	for name, c := range map[string]struct {
		transport mcp.Transport
		revision  string
	}{
		"session":   {&mcp.StreamableClientTransport{Endpoint: old.base + "/mcp"}, "2025-11-25"},
		"sse":       {&mcp.SSEClientTransport{Endpoint: old.base + "/sse"}, "2025-11-25"},
		"stateless": {&mcp.StreamableClientTransport{Endpoint: modern.base + "/mcp"}, "2026-07-28"},
	} {
		t.Run(name, func(t *testing.T) {
			sdk := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
				},
			})
			session, err := sdk.Connect(t.Context(), c.transport, nil)
			h.Check(t, err)
			defer session.Close()
			same(t, "the revision", session.InitializeResult().ProtocolVersion, c.revision)
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask", Arguments: map[string]any{"message": "Who?"}})
			h.Check(t, err)
			h.WantIn(t, result.Content[0].(*mcp.TextContent).Text, "Ada")
		})
	}
}

func TestRealTypeScriptSDK(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	old, modern := serve(t, "--", "mock"), serve(t, "--", "mock", "-modern")
	for url, era := range map[string]string{old.base + "/mcp": "legacy", old.base + "/sse": "legacy", modern.base + "/mcp": "modern"} {
		got := gjson.Parse(output(t, node(t, "client.mjs", url)))
		h.Want(t, got, "era", era)
		h.Want(t, got, "progressed", "true")
		h.WantIn(t, got.Get("text").Str, "Ada")
	}
}

func TestRealPageInChromium(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	page, err := os.ReadFile("testdata/page.html")
	h.Check(t, err)
	reports := make(chan string, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if report, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			reports <- string(report)
		}
		_, _ = w.Write(page)
	}))
	defer site.Close()
	s := serve(t, "-origin", site.URL, "--", "mock")
	for origin, want := range map[string]string{
		site.URL: "session stateless sse",
		strings.Replace(site.URL, "127.0.0.1", "foreign.example", 1): "TypeError: Failed to fetch",
	} {
		browser := h.Command(t, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-port=0",
			"--host-resolver-rules=MAP foreign.example 127.0.0.1", origin+"/#"+s.base)
		h.Check(t, browser.Start())
		var got string
		select {
		case got = <-reports:
		case <-time.After(time.Minute):
		}
		h.Check(t, browser.Process.Signal(syscall.SIGTERM))
		_ = browser.Wait()
		same(t, "the page's report", got, want)
	}
}

// transcript returns what a client hears of server-everything, but for unbidden changes to lists, whose timing varies.
func transcript(t *testing.T, cmd *exec.Cmd) (lines []string) {
	s := h.Start(t, cmd)
	lines = append(lines, s.Handshake("2025-11-25", `{"sampling":{},"elicitation":{}}`).Raw)
	s.Until("method", "notifications/tools/list_changed") // it adds the tools that these capabilities allow
	for _, request := range []string{
		h.Request("1", "ping", "{}"),
		h.Request("2", "prompts/list", "{}"),
		h.Request("3", "resources/list", "{}"),
		h.Request("4", "no/such", "{}"),
		h.Request("5", "tools/list", "{}"),
		h.Call("6", "echo", `{"message":"é \u2028 <&>"}`),
		h.Call("7", "get-tiny-image", "{}"),
		h.Call("8", "trigger-long-running-operation", `{"duration":0.1,"steps":3}`, withProgress),
		h.Call("9", "trigger-sampling-request", `{"prompt":"hi"}`),
		h.Call("10", "trigger-elicitation-request", "{}"),
		h.Request("11", "resources/subscribe", `{"uri":"demo://resource/dynamic/text/1"}`),
	} {
		for s.Send(request); ; {
			m := s.Next()
			if !strings.HasSuffix(m.Get("method").Str, "list_changed") {
				lines = append(lines, m.Raw)
			}
			if !m.Get("method").Exists() {
				break
			}
			if m.Get("id").Exists() {
				s.Send(`{"jsonrpc":"2.0","id":` + m.Get("id").Raw + `,"result":{"action":"decline","role":"assistant","model":"m","content":` +
					map[bool]string{true: `{"type":"text","text":"yes"}`, false: "{}"}[m.Get("method").Str == "sampling/createMessage"] + `}}`)
			}
		}
	}
	return lines
}

func TestRealBothBridgesAreInvisible(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	everything := h.NPM(t, "mcp-server-everything")
	direct := transcript(t, h.Command(t, everything))
	for _, method := range []string{"notifications/progress", "sampling/createMessage", "elicitation/create", "notifications/message"} {
		h.WantIn(t, strings.Join(direct, "\n"), method)
	}
	s := serve(t, "-allow", file(t, `["*","prompt:*","resource:*"]`), "--", everything)
	for _, path := range []string{"/mcp", "/sse"} {
		if diff := cmp.Diff(direct, transcript(t, h.Command(t, "mcp-sse", s.base+path))); diff != "" {
			t.Errorf("through %s:\n%s", path, diff)
		}
	}
}

// TestRealOtherUser needs root, to become another user.
func TestRealOtherUser(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:0", "[::1]:0"} {
		s := serve(t, "-addr", addr, "--", "mock")
		s.admitted()
		curl := h.Command(t, "curl", "-sg", s.base+"/sse")
		curl.Dir, curl.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		h.WantIn(t, output(t, curl), "only the user who runs this server may connect")
	}
}

func residentKB(t *testing.T, pid int) int {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	h.Check(t, err)
	pages, err := strconv.Atoi(strings.Fields(string(text))[1])
	h.Check(t, err)
	return pages * os.Getpagesize() / 1024
}

func TestRealSoak(t *testing.T) {
	const clients, rounds, calls = 64, 4, 100000
	k := newSoak(t, clients)
	k.run(rounds, 200, 1000, 1) // a session keeps its last 128 streams, so growth before that is no leak
	var memory []int
	for round := range uint64(rounds) {
		k.run(round, calls/rounds/clients+1, 1000, 20)
		memory = append(memory, residentKB(t, k.Cmd.Process.Pid))
	}
	t.Logf("resident KB after each round: %v", memory)
	// A leak shows in every round, and a step of the collector's in one.
	least := math.MaxInt
	for i := range rounds - 1 {
		least = min(least, memory[i+1]-memory[i])
	}
	if perCall := least * 1024 / (calls / rounds); perCall > 64 {
		t.Errorf("in every round memory grew by %d bytes a call, or more", perCall)
	}
	k.finish(t)
}
