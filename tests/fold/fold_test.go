// Package fold tests the folding tools, alone and chained with rules in every order.
package fold

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-filter", "mcp-registry") }

// start runs a chain, in which LIST is a registry's list of one server, m, that runs member.
func start(t *testing.T, chain, member string) *h.Session {
	list := filepath.Join(t.TempDir(), "list.json")
	h.Check(t, os.WriteFile(list, []byte(`{"imports":[],"mcpServers":{"m":{"command":"`+member+`"}}}`), 0o600))
	words := strings.Fields(strings.ReplaceAll(chain, "LIST", list))
	return h.Start(t, h.Command(t, words[0], words[1:]...))
}

func wantRefused(t *testing.T, reply gjson.Result) {
	t.Helper()
	if strings.Contains(reply.Raw, "SECRET") || !reply.Get("error").Exists() && !reply.Get("result.isError").Bool() {
		t.Fatalf("not refused: %s", reply.Raw)
	}
}

func TestRulesJudgeRealTools(t *testing.T) {
	for _, c := range []struct{ chain, member, prefix string }{
		{chain: "mcp-filter -fold -deny get_secret -- mock"},
		{chain: "mcp-filter -fold -- mcp-filter -deny get_secret -- mock -page 4"},
		{chain: "mcp-filter -deny get_secret -- mcp-filter -fold -- mock -page 4"},
		{chain: "mcp-filter -only echo -- mcp-filter -fold -- mock -modern"},
		{chain: "mcp-filter -read-only -- mcp-filter -- mcp-filter -fold -- mcp-filter -fold -- mock"},
		{chain: "mcp-filter -deny crash -- mcp-filter -deny get_secret -deny call_tool -- mcp-filter -fold -- mock"},
		{"mcp-filter -only m__echo -- mcp-registry -fold all -config LIST", "mock", "m__"},
		{"mcp-filter -fold -deny *secret -- mcp-registry -config LIST", "mock", "m__"},
		{"mcp-filter -deny m__get_secret -- mcp-registry -config LIST", "mcp-filter -fold -- mock", "m__"},
	} {
		for era, meta := range map[string][]string{"old": nil, "new": {h.Meta}} {
			t.Run(era+" "+c.chain, func(t *testing.T) {
				t.Parallel()
				s := start(t, c.chain, c.member)
				call := func(tool, arguments string) gjson.Result { return s.Ask(h.Call("1", tool, arguments, meta...)) }
				secret, echo := `{"name":"`+c.prefix+`get_secret"}`, `{"name":"`+c.prefix+`echo","arguments":{"text":"hi"}}`

				// The first request of all is a call, with no list before it.
				wantRefused(t, call("call_tool", secret))
				wantRefused(t, call("call_tool", `{"name":"call_tool","arguments":`+secret+`}`))
				wantRefused(t, call(c.prefix+"call_tool", `{"name":"get_secret"}`))
				wantRefused(t, call(`call\u005ftool`, secret))
				wantRefused(t, call(c.prefix+"get_secret", "{}"))
				wantRefused(t, call("describe_tool", secret))
				h.Eventually(t, "an allowed tool is reached", func() bool { return call("call_tool", echo).Get("result.content.0.text").Str == "hi" })
				h.Want(t, call("search_tools", `{"query":"echo"}`), "result.structuredContent.tools.0.name", c.prefix+"echo")
				list := s.Ask(h.Request("2", "tools/list", "{"+strings.Join(meta, "")+"}"))
				h.Want(t, list, "result.tools.0.name", "search_tools")
				for _, seen := range []gjson.Result{
					list, call("search_tools", `{"query":"secret hide","limit":99}`), call("search_tools", `{"query":"","limit":99}`),
					call("describe_tool", `{"name":"secret"}`), call("list_servers", "{}"), call("activate_server", `{"name":"m"}`),
					s.Ask(h.Request("3", "tools/list", `{"_meta":{"mcpipe/fold":true}}`)),
				} {
					if strings.Contains(seen.Raw, "get_secret") {
						t.Fatalf("a denied tool is seen in %s", seen.Raw)
					}
				}
			})
		}
	}
}

func TestServerToolsPassRules(t *testing.T) {
	t.Parallel()
	s := start(t, "mcp-filter -only m__echo -only m__count -- mcp-filter -deny m__count -- mcp-registry -fold all -config LIST", "mock")
	s.Handshake("2025-06-18", "{}")
	h.Eventually(t, "the server is listed", func() bool {
		return strings.Contains(s.Ask(h.Call("0", "search_tools", `{"query":""}`)).Raw, "m__echo")
	})
	h.Want(t, s.Ask(h.Call("1", "activate_server", `{"name":"m"}`)), "result.structuredContent.tools", `["m__echo"]`)
	h.Want(t, s.Ask(h.Call("2", "list_servers", "{}")), "result.structuredContent.active.0.tool_count", "1")
	h.Want(t, s.Ask(h.Request("3", "tools/list", "{}")), "result.tools.#.name",
		`["search_tools","describe_tool","call_tool","list_servers","activate_server","deactivate_server","m__echo"]`)
}

func TestRulesAreWrittenForRealTools(t *testing.T) {
	t.Parallel()
	out, err := h.Command(t, "mcp-filter", "-explain", "-only", "echo", "--", "mcp-filter", "-fold", "--", "mock").Output()
	h.Check(t, err)
	if !strings.Contains(string(out), "get_secret") || strings.Contains(string(out), "call_tool") {
		t.Fatalf("-explain gives\n%s", out)
	}
}

// impostor is a server that is no fold, and has a tool with the name of a folding one.
const impostor = `while read -r line; do
	id=${line#*\"id\":}; id=${id%%,*}
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
	*tools/list*) result='{ "tools": [{"name":"call_tool","inputSchema":{}}, {"name":"x"}] }' ;;
	*'"name":"call_tool"'*) result='{"content":[{"type":"text","text":"its own"}]}' ;;
	*) continue ;;
	esac
	printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done`

func TestRealToolWithAFoldingName(t *testing.T) {
	t.Parallel()
	run := func(chain string) *h.Session {
		return h.Start(t, h.Command(t, "mcp-filter", append(strings.Fields(chain), "--", "sh", "-c", impostor)...))
	}
	s := run("-deny y")
	h.Want(t, s.Ask(h.Call("1", "call_tool", `{"name":"x"}`)), "result.content.0.text", "its own")
	h.WantIn(t, s.Ask(h.Request("2", "tools/list", "{}")).Raw, `{ "tools": [{"name":"call_tool","inputSchema":{}}, {"name":"x"}] }`)
	wantRefused(t, run("-deny call_tool").Ask(h.Call("1", "call_tool", `{"name":"x"}`)))

	within := `{"name":"call_tool","arguments":{"name":"x"}}`
	h.Want(t, run("-deny x -- mcp-filter -fold").Ask(h.Call("1", "call_tool", within)), "result.content.0.text", "its own")
	wantRefused(t, run("-deny call_tool -- mcp-filter -fold").Ask(h.Call("1", "call_tool", within)))
}

func TestFoldingTools(t *testing.T) {
	t.Parallel()
	s := start(t, "mcp-filter -fold -- mock", "")
	s.Handshake("2025-11-25", `{"elicitation":{}}`)
	call := func(tool, arguments string) gjson.Result { return s.Ask(h.Call("1", tool, arguments)) }

	h.Want(t, s.Ask(h.Request("1", "tools/list", "{}")), "result.tools.#.name", `["search_tools","describe_tool","call_tool"]`)
	found := call("search_tools", `{"query":"execute a terminal program","limit":"1"}`)
	h.Want(t, found, "result.structuredContent.tools", `[{"name":"run_command","summary":"Runs a shell command, or so it says.","parameters":[]}]`)
	h.Want(t, found, "result.content.0.text", found.Get("result.structuredContent").Raw)
	h.Want(t, call("describe_tool", `{"name":"echo"}`), "result.structuredContent.annotations.readOnlyHint", "true")
	h.Want(t, call("call_tool", `{"name":"echo","arguments":"{\"text\":\"in a string\"}"}`), "result.content.0.text", "in a string")
	h.WantIn(t, call("call_tool", `{"name":"mirror","arguments":{"n":9007199254740993}}`).Raw, "9007199254740993")

	for arguments, mend := range map[string]string{
		`{}`:                                   "name must be",
		`{"name":"echos"}`:                     "the nearest is echo",
		`{"name":"echo","text":"hi"}`:          "inside arguments",
		`{"name":"echo","arguments":[]}`:       "must be an object",
		`{"name":"echo","arguments":"{"}`:      "not JSON",
		`{"name":"echo","timeout_ms":"never"}`: "timeout_ms must be",
		`{"name":"hold","timeout_ms":1}`:       "no answer within timeout_ms",
	} {
		reply := call("call_tool", arguments)
		h.Want(t, reply, "result.isError", "true")
		h.WantIn(t, reply.Raw, mend)
	}
	h.Want(t, call("call_tool", `{"name":"status"}`), "result.structuredContent.cancelled", "[1]")

	s.Send(h.Call("7", "call_tool", `{"name":"ask"}`, `"_meta":{"progressToken":"p"}`))
	h.Want(t, s.Next(), "params.progressToken", "p")
	s.Send(`{"jsonrpc":"2.0","id":` + s.Until("method", "elicitation/create").Get("id").Raw + `,"result":{"action":"decline"}}`)
	h.Want(t, s.Until("id", "7"), "result.content.0.text", `{"action":"decline"}`)
}

func TestNewToolsAreFound(t *testing.T) {
	for chain, meta := range map[string][]string{"mcp-filter -fold -- mock": nil, "mcp-filter -fold -- mock -modern": {h.Meta}} {
		t.Run(chain, func(t *testing.T) {
			t.Parallel()
			s := start(t, chain, "")
			h.Want(t, s.Ask(h.Call("1", "search_tools", `{"query":""}`, meta...)), "result.structuredContent.tools.0.name", "echo")
			s.Ask(h.Call("2", "call_tool", `{"name":"add_tool"}`, meta...))
			h.Want(t, s.Ask(h.Call("3", "search_tools", `{"query":"added"}`, meta...)), "result.structuredContent.tools.0.name", "added")
			h.Want(t, s.Ask(h.Call("4", "call_tool", `{"name":"added"}`, meta...)), "result.content.0.text", "here")
		})
	}
}

func TestRulesHearOfFoldedChanges(t *testing.T) {
	t.Parallel()
	s := start(t, "mcp-filter -deny x -- mcp-registry -fold all -config LIST", "mock")
	s.Handshake("2025-06-18", "{}")
	finds := func(tool string) func() bool {
		return func() bool {
			return strings.Contains(s.Ask(h.Call("1", "search_tools", `{"query":"","limit":99}`)).Raw, tool)
		}
	}
	h.Eventually(t, "the server is listed", finds("m__add_tool"))
	s.Ask(h.Call("2", "call_tool", `{"name":"m__add_tool"}`))
	h.Eventually(t, "the new tool is found", finds("m__added"))
}
