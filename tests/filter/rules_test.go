package filter_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestNoSpellingGetsADeniedCallThrough(t *testing.T) {
	call := func(params string) string { return h.Request("1", "tools/call", params) }
	secret := h.Call("1", "get_secret", "{}")
	lines := []string{
		secret,
		call(`{"name":"get\u005fsecret"}`),
		call(`{"name":"GET_SECRET"}`),
		call(`{"name":"get_secret "}`),
		call(`{"name":"get_secret\u0000"}`),
		call(`{"name":"echo","name":"get_secret"}`),
		call(`{"name":"get_secret","name":"echo"}`),
		call(`{"name":"echo","Name":"get_secret"}`),
		call(`{"name":"echo","n\u0061me":"get_secret"}`),
		call(`{"NAME":"get_secret"}`),
		call(`{"name":["get_secret"]}`),
		call(`["get_secret"]`),
		call(`{"name":"echo"},"params":{"name":"get_secret"}`),
		call(`{"name":"echo"},"paramſ":{"name":"get_secret"}`),
		h.Request("1", `tools\/call`, `{"name":"get_secret"}`),
		h.Request("1", "Tools/Call", `{"name":"get_secret"}`),
		h.Request("1", `ping","method":"tools/call`, `{"name":"get_secret"}`),
		h.Request("1", `tools/call","method":"ping`, `{"name":"get_secret"}`),
		h.Request("1", `ping","METHOD":"tools/call`, `{"name":"get_secret"}`),
		"[" + secret + "]",
		"[[" + secret + "]]",
		h.Call("1", "echo", "{}") + secret,
	}
	for _, rules := range [][]string{{"-allow", file(t, `["echo"]`)}, {"-deny", "get_secret"}, {"-read-only"}} {
		record := file(t, "")
		s := open(t, append(rules, "--", "mock", "-record", record)...)
		for _, line := range lines {
			s.Send(line)
			h.WantIn(t, s.Next().Raw, `"error"`)
		}
		s.Send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"get_secret"}}`,
			`{"jsonrpc":"2.0","id":9,"result":{},"Method":"tools/call","params":{"name":"get_secret"}}`)
		h.Want(t, s.Ask(h.Call("2", "echo", `{"text":"still here"}`)), text, "still here")
		if got := read(t, record); strings.Contains(strings.ToLower(got), "secret") {
			t.Fatalf("under %v the server got\n%s", rules, got)
		}
	}
}

func TestAnEditBindsAtOnceAndABrokenOneDoesNot(t *testing.T) {
	rules := file(t, `{"echo":1,"count":0}`)
	s := start(t, "-allow", rules, "--", "mock")
	h.Want(t, s.Handshake("2025-06-18", "{}"), "result.capabilities.prompts.listChanged", "true")
	h.Want(t, s.Ask(h.Call("1", "count", "{}")), "error.code", "-32602")

	h.Check(t, os.WriteFile(rules, []byte(`{"echo":0,"count":1}`), 0o600))
	s.Until("method", "notifications/tools/list_changed")
	h.Want(t, s.Ask(h.Request("2", "tools/list", "{}")), "result.tools.#.name", `["count"]`)

	h.Check(t, os.WriteFile(rules, []byte(`{"echo":1,`), 0o600))
	h.Eventually(t, "it says so", func() bool { return strings.Contains(s.Stderr(), "keeping the last good rules") })
	h.Check(t, os.Remove(rules))
	h.Want(t, s.Ask(h.Call("3", "count", "{}")), text, "1")
	h.Want(t, s.Ask(h.Call("4", "echo", "{}")), "error.code", "-32602")
}

func TestAListenHearsOfAnEdit(t *testing.T) {
	rules := file(t, `["cat"]`)
	s := start(t, "-allow", rules, "--", "mock", "-modern")
	s.Send(h.Request(`"l"`, "subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+h.Meta+`}`))
	h.Want(t, s.Next(), "params.notifications.toolsListChanged", "true")
	h.Check(t, os.WriteFile(rules, []byte(`["echo"]`), 0o600))
	m := s.Next()
	h.Want(t, m, "method", "notifications/tools/list_changed")
	h.Want(t, m, `params._meta.io\.modelcontextprotocol/subscriptionId`, "l")
}

func TestReadOnlyFollowsTheServersList(t *testing.T) {
	for _, server := range [][]string{{"mock", "-page", "3"}, {"mock", "-modern"}} {
		s := open(t, append([]string{"-read-only", "--"}, server...)...)
		h.Want(t, s.Ask(h.Call("1", "status", "{}")), "result.structuredContent.held", "0")
		h.WantIn(t, s.Ask(h.Call("2", "count", "{}")).Get("error.message").Str, "-read-only")
		h.WantIn(t, s.Ask(h.Call("3", "unlisted", "{}")).Get("error.message").Str, "-read-only")
	}
}

func TestResourcesAndPromptsAreNoSideDoor(t *testing.T) {
	for _, rules := range [][]string{
		{"-deny", "prompt:secret", "-deny", "resource:mock://secret/*", "-deny", "resource:file:///secret/*"},
		{"-allow", file(t, `["touch", "prompt:greet", "resource:mock://open/*", "resource:file:///open/*"]`)},
	} {
		s := open(t, append(rules, "--", "mock")...)
		h.Want(t, s.Ask(h.Request("1", "prompts/list", "{}")), "result.prompts.#.name", `["greet"]`)
		h.Want(t, s.Ask(h.Request("1", "resources/list", "{}")), "result.resources.#.name", `["a"]`)
		h.Want(t, s.Ask(h.Request("1", "resources/templates/list", "{}")), "result.resourceTemplates.#.name", `["open"]`)
		h.Want(t, s.Ask(h.Request("1", "resources/read", `{"uri":"mock://open/x/y?z"}`)), "result.contents.#", "1")
		denied := []string{
			h.Request("1", "prompts/get", `{"name":"secret"}`),
			h.Request("1", "resources/subscribe", `{"uri":"mock://secret/b"}`),
			h.Request("1", "completion/complete", `{"ref":{"type":"ref/prompt","name":"secret"}}`),
			h.Request("1", "completion/complete", `{"ref":{"type":"ref/resource","uri":"mock://secret/{name}"}}`),
		}
		for _, uri := range []string{
			"mock://secret/b", "MOCK://SECRET/b", "mock://%73ecret/b", "file:///open/../secret/b", "file:///open/%2e%2e/secret/b",
			"file:///open/%2e%2e/secret/100%", `file:///open/..\\secret/b`, "file://localhost/secret/b", "file:/secret/b", "file:////secret/b",
		} {
			denied = append(denied, h.Request("1", "resources/read", `{"uri":"`+uri+`"}`))
		}
		for _, request := range denied {
			if reply := s.Ask(request); !strings.Contains(reply.Get("error.message").Str, "is denied") {
				t.Errorf("under %v, %s got %s", rules, request, reply.Raw)
			}
		}
	}
	s := start(t, "-deny", "resource:*secret*", "--", "mock", "-modern")
	s.Send(h.Request("1", "subscriptions/listen", `{"notifications":{"resourceSubscriptions":["mock://secret/b","mock://open/a"]},`+h.Meta+`}`))
	h.Want(t, s.Next(), "params.notifications.resourceSubscriptions", `["mock://open/a"]`)
}

func TestNoCallRunsWhileTheAuditCannotBeWritten(t *testing.T) {
	log := file(t, "")
	s := open(t, "-audit", log, "--", "mock")
	h.Check(t, os.Remove(log))
	h.Check(t, os.Mkdir(log, 0o700))
	h.WantIn(t, s.Ask(h.Call("1", "count", "{}")).Get("error.message").Str, "audit log cannot be written")
	h.Check(t, os.Remove(log))
	h.Want(t, s.Ask(h.Call("2", "count", "{}")), text, "1")
	h.WantIn(t, read(t, log), `"tool":"count"`)
}

func TestWritersShareAnAuditLog(t *testing.T) {
	if os.Getenv("WINELOADER") != "" {
		t.Skip("Wine appends in two steps, where Windows does in one")
	}
	log := file(t, "")
	var sessions []*h.Session
	for range 3 {
		sessions = append(sessions, open(t, "-audit", log, "--", "mock"))
	}
	for i := range 100 {
		for _, s := range sessions {
			s.Send(h.Call(strconv.Itoa(i), "echo", `{"`+strings.Repeat("n", 5000)+`":1}`))
		}
	}
	for _, s := range sessions {
		s.Finish()
	}
	lines := strings.Split(strings.TrimSpace(read(t, log)), "\n")
	if len(lines) != 300 || slices.ContainsFunc(lines, func(line string) bool { return !gjson.Valid(line) }) {
		t.Fatalf("%d lines, or one is broken", len(lines))
	}
}

// scripted is a server whose arguments are its results for tools/list and tools/call.
const scripted = `while read -r line; do
	id=${line#*'"id":'} result=
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
	*'"hang"'*) ;;
	*tools/list*) result=$1 ;;
	*tools/call*) result=$2 ;;
	esac
	[ -z "$result" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},\"result\":$result}"
done`

func TestAListIsPrunedUnderAnyID(t *testing.T) {
	const list = `{"tools":[{"name":"a"},{"name":"secret"}]}`
	s := open(t, "-deny", "secret", "--", "sh", "-c", scripted, "sh", list, list)
	s.Send(h.Request("1", "tools/list", `{"cursor":"hang"}`), cancel("1"))
	h.Want(t, s.Ask(h.Request("1", "tools/list", "{}")), "result.tools.#.name", `["a"]`)
	// So does the late answer to a cancelled list come, when its id is used again.
	h.Want(t, s.Ask(h.Call("1", "a", "{}")), "result.tools.#.name", `["a"]`)
}

func TestReadOnlyTakesAnEmptyCursorThatLeadsNowhereForTheEnd(t *testing.T) {
	s := open(t, "-read-only", "--", "sh", "-c", scripted, "sh", `{"tools":[{"name":"a","annotations":{"readOnlyHint":true}}],"nextCursor":""}`, `{"ran":1}`)
	h.Want(t, s.Ask(h.Call("1", "a", "{}")), "result.ran", "1")
}

func TestRulesNestedTooDeepAreRefused(t *testing.T) {
	s := start(t, "-allow", file(t, strings.Repeat("[", 999999)), "--", "mock")
	if _, status := s.Wait(); status != 1 {
		t.Fatal("exit status", status)
	}
	h.WantIn(t, s.Stderr(), "column 10001")
	open(t, "-allow", file(t, `["\"`+strings.Repeat("{", 2000)+`"] /* `+strings.Repeat("[", 2000)+` */ // `+strings.Repeat("[", 2000)), "--", "mock")
}

func TestAKindThatTheFileClosesIsPointedOut(t *testing.T) {
	s := open(t, "-allow", file(t, `["echo","prompt:greet"]`), "--", "mock")
	h.Want(t, s.Ask(h.Request("1", "prompts/list", "{}")), "result.prompts.#", "1")
	h.Want(t, s.Ask(h.Request("2", "resources/list", "{}")), "result.resources.#", "0")
	s.Finish()
	h.WantIn(t, s.Stderr(), `"resource:*" in it allows them all`)
	if strings.Contains(s.Stderr(), "prompt") {
		t.Fatal(s.Stderr())
	}
}
