package filter_test

import (
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func entries(t *testing.T, log string) gjson.Result {
	t.Helper()
	return gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(read(t, log)), "\n", ",") + "]")
}

func TestNoCallRunsUnrecorded(t *testing.T) {
	for _, rules := range [][]string{nil, {"-read-only"}} {
		log, record := file(t, ""), file(t, "")
		s := open(t, append(rules, "-audit", log, "--", "mock", "-record", record)...)
		s.Send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"get_secret"}}`)
		for _, request := range []string{
			h.Request("1", "tools/call", `{"name":"echo","name":"get_secret"}`),
			h.Request("1", `ping","Method":"tools/call`, `{"name":"get_secret"}`),
		} {
			h.Want(t, s.Ask(request), "error.code", "-32600")
		}
		s.Ask(h.Request("1", " tools/call", `{"name":"echo"}`))
		h.Want(t, entries(t, log), "#.[tool,verdict]", `[["get_secret","deny"],["echo","deny"],["get_secret","deny"],["echo","allow"]]`)
		if got := read(t, record); strings.Contains(got, "secret") {
			t.Fatalf("under %v the server got\n%s", rules, got)
		}
	}
}

func TestTheRecordSaysWhatBecameOfACall(t *testing.T) {
	log, rules := file(t, ""), file(t, `["hold","ask"]`)
	s := start(t, "-allow", rules, "-audit", log, "--", "mock", "-modern")
	s.Ask(h.Call("1", "ask", "{}", h.Meta))
	s.Send(h.Call("2", "hold", "{}", h.Meta))
	s.Ask(h.Request("3", "tools/list", "{"+h.Meta+"}"))
	h.Check(t, os.WriteFile(rules, []byte(`[]`), 0o600))
	h.Want(t, s.Ask(h.Request("3", "tools/list", "{"+h.Meta+"}")), "result.tools", "[]")
	s.Send(cancel("2"))
	s.Finish()
	open(t, "-timeout", "10ms", "-audit", log, "--", "mock").Ask(h.Call("1", "hold", "{}"))
	h.Want(t, entries(t, log), "#.[verdict,outcome]", `[["allow","input_required"],["allow","cancelled"],["allow","timeout"]]`)
	h.WantIn(t, entries(t, log).Get("1.rule").Str, `"hold" in`)
}

func TestACallIsRecordedThoughWeAreKilled(t *testing.T) {
	log := file(t, "")
	s := open(t, "-audit", log, "--", "mock")
	s.Send(h.Call("1", "hold", `{"first":1}`), h.Call("2", "hold", `{"`+strings.Repeat("%s\\\\", 300)+`":1}`), h.Call("3", "hold", `{"third":1}`), cancel("1"))
	s.Ask(h.Call("4", "echo", `{"text":"so the others have begun"}`))
	h.Check(t, s.Cmd.Process.Kill())
	h.Eventually(t, "the open calls have their lines", func() bool { return strings.Count(read(t, log), "\n") == 4 })
	h.Want(t, entries(t, log), "#.[tool,outcome]", `[["hold","cancelled"],["echo","ok"],["hold","killed"],["hold","killed"]]`)
	h.Want(t, entries(t, log), "2.arguments.0", strings.Repeat(`%s\`, 300))
	h.Want(t, entries(t, log), "3.arguments", `["third"]`)
}
