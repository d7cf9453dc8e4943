//go:build real

package cfg_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

// The user of TestRealAdopt has a twin in all four clients, a server named "own" that
// differs in each, and a remote one. SERVER is server-everything, which can show its variables.
var scattered = map[string]string{
	".claude.json": `{"projects": {"PROJECT": {"hasTrustDialogAccepted": true}}, "mcpServers": {
  "twin": {"command": "SERVER", "env": {"TWIN_TOKEN": "${TWIN_TOKEN}"}},
  "own": {"command": "SERVER", "env": {"API_KEY": "${CLAUDE_TOKEN}"}},
  "remote": {"type": "http", "url": "REMOTE",
    "headers": {"Authorization": "Bearer ${MY_API_KEY}", "X-Key": "${MY_API_KEY}"}}
}}`,
	".codex/config.toml": `model = "m" # mine

[mcp_servers.twin]
command = "SERVER"
env_vars = ["TWIN_TOKEN"]

[mcp_servers.own]
command = "SERVER"

[mcp_servers.own.env]
API_KEY = "secret-of-codex" # typed
`,
	".gemini/settings.json": `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "mcpServers": {
    "twin": {"command": "SERVER", "env": {"TWIN_TOKEN": "$TWIN_TOKEN"}}, // mine
    "own": {"command": "SERVER", "env": {"API_KEY": "${GEMINI_TOKEN}"}}
  }
}`,
	".config/opencode/opencode.jsonc": `{
  "$schema": "https://opencode.ai/config.json",
  "provider": {"anthropic": {"options": {"baseURL": "MODEL/v1"}, "models": {"m": {}}}},
  "mcp": {
    "twin": {"type": "local", "command": ["SERVER"], "environment": {"TWIN_TOKEN": "{env:TWIN_TOKEN}"}},
    "own": {"type": "local", "command": ["SERVER"], "environment": {"API_KEY": "{file:token}"}},
  },
}`,
}

// answers has each tool to call, with what its result must hold.
var answers = [][2]string{
	{"twin__get-env", "secret-of-twin"}, {"own__get-env", "secret-of-claude"}, {"own-codex__get-env", "secret-of-codex"},
	{"own-gemini__get-env", "secret-of-gemini"}, {"own-opencode__get-env", "secret-of-opencode"},
	{"remote__echo", "the headers were right"},
}

// standIn plays a model on Anthropic's API and on Gemini's. It calls each tool of
// answers through the registry's call_tool, and copies to results what the client sends back.
func standIn(results io.Writer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		tool := regexp.MustCompile(`\w*mcpipe_+call_tool`).FindString(gjson.GetBytes(body, "tools").Raw)
		calls := answers
		if strings.Contains(string(body), `"tool_result"`) || strings.Contains(string(body), `"functionResponse"`) {
			_, _ = results.Write(body)
			calls = nil
		} else if tool == "" {
			calls = nil
		}
		w.Header().Set("Content-Type", "text/event-stream")
		if strings.Contains(r.URL.Path, "enerateContent") {
			parts := `{"text":"done"}`
			for _, call := range calls {
				parts += fmt.Sprintf(`,{"functionCall":{"name":%q,"args":{"name":%q}}}`, tool, call[0])
			}
			fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}]}`+"\n\n", parts)
			return
		}
		event := func(kind, members string, args ...any) {
			fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(members, args...))
		}
		block := func(index int, start, delta string) {
			event("content_block_start", `,"index":%d,"content_block":%s`, index, start)
			event("content_block_delta", `,"index":%d,"delta":%s`, index, delta)
			event("content_block_stop", `,"index":%d`, index)
		}
		event("message_start", `,"message":{"id":"m%d","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1}}`, len(body))
		block(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`)
		stop := "end_turn"
		for i, call := range calls {
			stop = "tool_use"
			block(i+1, fmt.Sprintf(`{"type":"tool_use","id":"call%d","name":%q,"input":{}}`, i, tool),
				fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, `{"name":"`+call[0]+`"}`))
		}
		event("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":1}`, stop)
		event("message_stop", "")
	}
}

func TestRealAdopt(t *testing.T) {
	if !harness.Offline(t) {
		return
	}
	var results harness.Buffer
	model := httptest.NewServer(standIn(&results))
	defer model.Close()
	u, _ := newUser(t, ".config/opencode/token", "secret-of-opencode\n")
	u.env = append(u.env, "TWIN_TOKEN=secret-of-twin", "CLAUDE_TOKEN=secret-of-claude", "GEMINI_TOKEN=secret-of-gemini",
		"ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY=none", "ENABLE_TOOL_SEARCH=false",
		"GOOGLE_GEMINI_BASE_URL="+model.URL, "GEMINI_API_KEY=none", "GEMINI_CLI_TRUST_WORKSPACE=true")
	fill := strings.NewReplacer("PROJECT", u.dir, "SERVER", harness.NPM(t, "mcp-server-everything"),
		"REMOTE", guardedServer(t), "MODEL", model.URL)
	for file, text := range scattered {
		u.write(filepath.Join(u.home, file), fill.Replace(text))
	}
	if out := u.run("mcp-cfg", "adopt"); strings.Contains(out, "stays") {
		t.Fatal("a server was left")
	}

	throughModel := func(client string, args ...string) func() string {
		return func() string {
			earlier := len(results.String())
			u.run(harness.NPM(t, client), args...)
			return results.String()[earlier:]
		}
	}
	for client, callAll := range map[string]func() string{
		"claude":   throughModel("claude", "-p", "go", "--allowedTools", "mcp__mcpipe"),
		"gemini":   throughModel("gemini", "-p", "go", "-m", "gemini-2.5-flash", "--yolo"),
		"opencode": throughModel("opencode", "run", "-m", "anthropic/m", "go"),
		"codex":    func() string { return callThroughCodex(u) },
	} {
		got := callAll()
		for _, answer := range answers {
			if !strings.Contains(got, answer[1]) {
				t.Errorf("through %s, %s did not answer with its secret: %.3000s", client, answer[0], got)
			}
		}
	}

	u.run("mcp-cfg", "undo")
	for file, text := range scattered {
		got, err := os.ReadFile(filepath.Join(u.home, file))
		harness.Check(t, err)
		have, want := string(got), fill.Replace(text)
		if file == ".claude.json" { // Claude Code writes it anew at each start
			have, want = gjson.Get(have, "mcpServers|@ugly").Raw, gjson.Get(want, "mcpServers|@ugly").Raw
		}
		if have != want {
			t.Errorf("%s is now:\n%s", file, have)
		}
	}
	if _, err := os.Stat(filepath.Join(u.home, ".mcporter")); err == nil {
		t.Error("the list is still there")
	}
}

func callThroughCodex(u user) (results string) {
	s := harness.Start(u.t, u.command(harness.NPM(u.t, "codex"), "app-server"))
	defer s.Finish()
	s.Ask(harness.Request("1", "initialize", `{"clientInfo":{"name":"test","version":"1"}}`))
	s.Send(`{"jsonrpc":"2.0","method":"initialized"}`)
	thread := s.Ask(harness.Request("2", "thread/start", "{}")).Get("result.thread.id").Raw
	for _, answer := range answers {
		results += s.Ask(harness.Request("3", "mcpServer/tool/call",
			`{"threadId":`+thread+`,"server":"mcpipe","tool":"call_tool","arguments":{"name":"`+answer[0]+`"}}`)).Raw
	}
	return results
}
