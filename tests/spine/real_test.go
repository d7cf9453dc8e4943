//go:build real

package spine_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// mainJob returns the chain of the README, with a second command that the rules hide.
func mainJob(t *testing.T) []string {
	return []string{h.Program("mcp-filter"), "-allow", write(t, t.TempDir(), "tools.json", `{"jq":1}`), "--", "mcp-exec", "jq", "wc"}
}

func configFor(t *testing.T, dir, name string) string {
	chain := mainJob(t)
	args, err := json.Marshal(chain[1:])
	h.Check(t, err)
	return write(t, dir, name, `{"mcpServers":{"jq":{"command":"`+chain[0]+`","args":`+string(args)+`}}}`)
}

func TestRealSDKClientRunsJQ(t *testing.T) {
	if got := sdkCall(t, mainJob(t), "jq", `{"filter":".a[1]","raw_output":true,"stdin":"{\"a\":[1,\"two\"]}"}`); got != "two\n" {
		t.Fatalf("got %q", got)
	}
}

func TestRealInspectorRunsJQ(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	config := configFor(t, t.TempDir(), "mcp.json")
	for _, era := range []string{"legacy", "modern"} {
		inspect := func(args ...string) gjson.Result {
			out, err := h.Command(t, h.NPM(t, "mcp-inspector"),
				append([]string{"--cli", "--config", config, "--server", "jq", "--protocol-era", era}, args...)...).Output()
			h.Check(t, err)
			return gjson.ParseBytes(out)
		}
		h.Want(t, inspect("--method", "tools/list"), "tools.#.name|@ugly", `["jq"]`)
		h.Want(t, inspect("--method", "tools/call", "--tool-name", "jq", "--tool-arg", "filter=6*7", "--tool-arg", "null_input=true"), "structuredContent.stdout", "42\n")
	}
}

// TestRealClaudeCodeListsJQ reads the tools off the request that it makes to a stand-in for its model.
func TestRealClaudeCodeListsJQ(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	var requests h.Buffer
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&requests, r.Body)
		http.Error(w, `{"type":"error","error":{"type":"invalid_request_error","message":"no model here"}}`, http.StatusBadRequest)
	}))
	defer model.Close()
	cmd := h.Command(t, h.NPM(t, "claude"), "-p", "hello", "--strict-mcp-config", "--mcp-config", configFor(t, t.TempDir(), "mcp.json"))
	cmd.Env = append(cmd.Env, "ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=none", "ENABLE_TOOL_SEARCH=false")
	out, _ := cmd.CombinedOutput() // it fails, for want of a model
	if seen := requests.String(); !strings.Contains(seen, `"mcp__jq__jq"`) || !strings.Contains(seen, "raw_output") || strings.Contains(seen, "mcp__jq__wc") {
		t.Fatalf("the model was not offered jq alone; the client said %s", out)
	}
}

func TestRealCodexListsJQ(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	home, chain := t.TempDir(), mainJob(t)
	write(t, home, "config.toml", "[mcp_servers.jq]\ncommand = '"+chain[0]+"'\nargs = ['"+strings.Join(chain[1:], "', '")+"']\n")
	cmd := h.Command(t, h.NPM(t, "codex"), "app-server")
	cmd.Env = append(cmd.Env, "CODEX_HOME="+home)
	s := h.Start(t, cmd)
	defer s.Finish()
	s.Ask(h.Request("1", "initialize", `{"clientInfo":{"name":"test","version":"1"}}`))
	s.Send(`{"jsonrpc":"2.0","method":"initialized"}`)
	h.Want(t, s.Ask(h.Request("2", "mcpServerStatus/list", "{}")), "result.data.#.tools.@keys", `[["jq"]]`)
}

// TestRealEverythingPassesInFull holds one conversation directly and through the filter.
func TestRealEverythingPassesInFull(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	server := h.NPM(t, "mcp-server-everything")
	direct := converse(t, h.Start(t, h.Command(t, server)))
	filtered := converse(t, h.Start(t, h.Command(t, "mcp-filter", "-deny", "prompt:args-*", "--", server)))
	if diff := cmp.Diff(direct, filtered); diff != "" {
		t.Fatal(diff)
	}
	for _, part := range []string{`"progress":2`, "sampled text", "Ada", "file:///work"} {
		h.WantIn(t, strings.Join(filtered, "\n"), part)
	}
}

// converse returns the responses and progress of a session that uses all that a client can offer.
func converse(t *testing.T, s *h.Session) (lines []string) {
	answers := map[string]string{
		"roots/list":             `{"roots":[{"uri":"file:///work"}]}`,
		"sampling/createMessage": `{"role":"assistant","model":"m","content":{"type":"text","text":"sampled text"}}`,
		"elicitation/create":     `{"action":"accept","content":{"name":"Ada"}}`,
	}
	await := func(done func(gjson.Result) bool) {
		for m := s.Next(); ; m = s.Next() {
			switch method := m.Get("method").Str; {
			case answers[method] != "":
				s.Send(`{"jsonrpc":"2.0","id":` + m.Get("id").Raw + `,"result":` + answers[method] + `}`)
			case method == "" || m.Get("params.progressToken").Str == "kept":
				lines = append(lines, m.Raw)
			}
			if done(m) {
				return
			}
		}
	}
	s.Handshake("2025-11-25", `{"roots":{},"sampling":{},"elicitation":{}}`)
	await(func(m gjson.Result) bool { return m.Get("method").Str == "roots/list" })
	s.Send(h.Call(`"gone"`, "trigger-long-running-operation", `{"duration":0.2,"steps":1}`),
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"gone"}}`)
	for _, request := range []string{
		h.Request("1", "tools/list", "{}"),
		h.Call("1", "trigger-long-running-operation", `{"duration":0.4,"steps":2}`, `"_meta":{"progressToken":"kept"}`),
		h.Call("1", "trigger-sampling-request", `{"prompt":"p"}`),
		h.Call("1", "trigger-elicitation-request", "{}"),
		h.Call("1", "get-roots-list", "{}"),
		h.Call("1", "get-tiny-image", "{}"),
	} {
		s.Send(request)
		await(func(m gjson.Result) bool { return m.Get("id").Raw == "1" && !m.Get("method").Exists() })
	}
	if slices.ContainsFunc(lines, func(line string) bool { return gjson.Get(line, "id").Str == "gone" }) {
		t.Error("a cancelled call was answered")
	}
	return lines
}

// TestRealServersOfTheNewEra reaches the TypeScript SDK's server, which fixes its era at the first message, from both eras.
func TestRealServersOfTheNewEra(t *testing.T) {
	script := filepath.Join(h.Root(), "tests", "spine", "testdata", "server.mjs")
	for _, legacy := range []string{"serve", "reject"} {
		old := h.Start(t, h.Command(t, "mcp-filter", "--", "node", script, legacy))
		old.Handshake("2024-11-05", "{}")
		h.Want(t, old.Ask(h.Call("1", "hello", "{}")), "result", `{"content":[{"type":"text","text":"hi"}]}`)

		modern := h.Start(t, h.Command(t, "mcp-filter", "--", "sh", "-c", `sleep 0.5; exec node "$@"`, "sh", script, legacy))
		h.Want(t, modern.Ask(h.Call("1", "hello", "{}", h.Meta)), "result.[resultType,content.0.text]", `["complete","hi"]`)
	}
}
