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
	h.UnixOnly(t, "sh to write the journal")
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

func TestATasksLineHasItsRealEnd(t *testing.T) {
	t.Parallel()
	log := file(t, "")
	s := open(t, "-audit", log, "--", "mock", "-define", file(t, `{"results":{
		"tasks/result":{"isError":true,"content":[],"structuredContent":{"exit_code":2,"refused_hosts":["a.test:443"]}},
		"tasks/get":{"taskId":"polled","status":"completed","result":{"content":[]}},
		"tasks/cancel":{}}}`))
	for _, task := range []string{"fetched", "told", "forgotten"} {
		s.Ask(h.Call("1", "result", `{"members":`+quote(`"task":{"taskId":"`+task+`","status":"working"}`)+`}`))
	}
	for _, task := range []string{"polled", "stopped"} {
		s.Ask(h.Call("1", "result", `{"members":`+quote(`"resultType":"task","taskId":"`+task+`","status":"working"`)+`}`))
	}
	if got := read(t, log); got != "" {
		t.Fatal("a running task has a line:", got)
	}
	s.Ask(h.Request("2", "tasks/result", `{"taskId":"fetched"}`))
	s.Ask(h.Request("2", "tasks/get", `{"taskId":"polled"}`))
	s.Ask(h.Request("2", "tasks/cancel", `{"taskId":"stopped"}`))
	s.Ask(h.Call("3", "print", `{"text":`+quote(
		`{"jsonrpc":"2.0","method":"notifications/tasks/status","params":{"taskId":"told","status":"failed"}}`+"\n"+
			`{"jsonrpc":"2.0","id":$ID,"result":{}}`+"\n")+`}`))
	s.Finish()
	h.Want(t, entries(t, log), "#(task)#.[task,outcome]",
		`[["fetched","error"],["polled","ok"],["told","error"],["forgotten","unfinished"],["stopped","cancelled"]]`)
	h.Want(t, entries(t, log), "0.[exit,refused_hosts]", `[2,["a.test:443"]]`)
}

func TestAnOldLogIsMadePrivate(t *testing.T) {
	h.UnixOnly(t, "file modes")
	t.Parallel()
	log, trace := file(t, ""), file(t, "")
	h.Check(t, os.Chmod(log, 0o666))
	h.Check(t, os.Chmod(trace, 0o644))
	finish(t, "-audit", log, "-trace", trace, "--", "mock")
	for _, path := range []string{log, trace} {
		info, err := os.Stat(path)
		h.Check(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("the mode is %v", info.Mode())
		}
	}
}
