package registry

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// These are the faults that users of other aggregators have reported.

func TestWholeGroupEnds(t *testing.T) {
	h.UnixOnly(t, "shell that forks")
	const wrapper = `"a":{"command":["sh","-c","sleep 900 & echo $! >>forked; exec mock"]}`
	t.Run("deactivated", func(t *testing.T) {
		u := newHome(t, wrapper)
		c := u.old()
		c.want("a__count", "{}", "1")
		h.Want(t, c.call("deactivate_server", `{"name":"a"}`), "result.structuredContent.name", "a")
		u.wantEnded("forked")
		c.want("call_tool", `{"name":"a__count"}`, "1")
	})
	t.Run("input closed", func(t *testing.T) {
		u := newHome(t, wrapper+`,"b":{"command":"mock -stubborn -pid forked"}`)
		cmd := u.command("mcp-registry")
		cmd.Env = append(cmd.Env, "MCPIPE_GRACE=50ms")
		c := client{Session: h.Start(t, cmd), t: t}
		c.want("a__count", "{}", "1")
		c.want("b__count", "{}", "1")
		if _, status := c.Finish(); status != 0 {
			t.Errorf("exit status %d", status)
		}
		u.wantEnded("forked")
	})
}

func TestRacingFirstCallsStartOnce(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock -pid starts"}`)
	c := u.old()
	for i := range 20 {
		c.Send(h.Call(strconv.Itoa(i), "a__count", "{}"), h.Call(strconv.Itoa(100+i), "call_tool", `{"name":"a__count"}`))
	}
	counts := map[string]bool{}
	for range 40 {
		counts[c.Next().Get("result.content.0.text").Str] = true
	}
	if starts := u.pids("starts"); len(counts) != 40 || !counts["40"] || len(starts) != 1 {
		t.Fatalf("the counts are %v, from the processes %v", counts, starts)
	}
}

func TestDeactivateWhileStarting(t *testing.T) {
	u := newHome(t, `"a":{"command":["sh","-c","echo $$ >>starts; exec sleep 900"]}`)
	c := u.old()
	c.Send(h.Call("1", "a__echo", "{}"))
	h.Eventually(t, "it starts", func() bool { return len(u.pids("starts")) == 1 })
	c.Send(h.Call("2", "deactivate_server", `{"name":"a"}`))
	h.WantIn(t, c.Until("id", "1").Get("error.message").Str, "stopped")
	c.Until("id", "2")
	h.Want(t, c.server("a"), "health", "ready")
	if starts := u.pids("starts"); len(starts) != 1 || h.Running(starts[0]) {
		t.Fatalf("left behind: %v", starts)
	}
}

func TestSkipsItself(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock"},
		"script":{"command":["sh","-c","echo $$ >>starts; exec mcp-registry"]},
		"other":{"command":"mcp-registry -config other.json"}`)
	u.write("../.cursor/mcp.json", `{"mcpServers":{"mcpipe":{"command":"mcp-filter","args":["-deny","x","--","/opt/bin/mcp-registry"]}}}`)
	u.write("other.json", `{"imports":[],"mcpServers":{"b":{"command":"mock"},"back":{"command":"mcp-registry -config mcporter.json"}}}`)
	c := u.old()
	c.want("other__b__count", "{}", "1")
	for _, name := range []string{"mcpipe", "script"} {
		h.Eventually(t, name+" is skipped", func() bool { return strings.Contains(c.server(name).Get("reason").Str, "itself") })
	}
	h.Eventually(t, "it says so", func() bool {
		return strings.Contains(c.Stderr(), "skipping mcpipe") && strings.Contains(c.Stderr(), "back: it is this registry itself")
	})
	if starts := u.pids("starts"); len(starts) != 1 {
		t.Fatalf("the script ran as %v", starts)
	}
}

func TestStuckServerStallsNoOther(t *testing.T) {
	u := newHome(t, `"good":{"command":"mock"},"stuck":{"command":["sh","-c","sleep 900"]},"missing":{"command":"no-such-program"},
		"dies":{"command":["sh","-c","echo Error: no key >&2; exit 4"]},"bad":{"command":7,"args":"x"}`)
	c := u.old()
	c.Send(h.Call("1", "stuck__x", "{}"))
	c.want("good__count", "{}", "1")
	c.wantListed("good__count", true)
	h.Want(t, c.server("stuck"), "health", "starting")
	for name, reason := range map[string]string{"missing": "command not found", "dies": "exit status 4; it said: Error: no key", "bad": "must be a list"} {
		h.WantIn(t, c.call(name+"__x", "{}").Get("error.message").Str, reason)
		h.WantIn(t, c.text("call_tool", `{"name":"`+name+`__x"}`), reason)
		h.Want(t, c.server(name), "health", "failed")
		h.WantIn(t, c.server(name).Get("reason").Str, reason)
	}
}

func TestDeafServerStallsNoOther(t *testing.T) {
	h.UnixOnly(t, "SIGSTOP")
	u := newHome(t, `"good":{"command":"mock"},"deaf":{"command":"mock -pid deaf"}`)
	c := u.old("-max-message", "2M")
	c.want("deaf__count", "{}", "1")
	h.Check(t, exec.Command("sh", "-c", "kill -STOP "+strconv.Itoa(u.pids("deaf")[0])).Run())
	large := `{"text":"` + strings.Repeat("x", 500_000) + `"}`
	for i := range 12 {
		c.Send(h.Call(strconv.Itoa(i), "deaf__count", large))
	}
	h.WantIn(t, c.Until("id", "11").Get("error.message").Str, "deaf: the server is not reading")
	c.want("good__count", "{}", "1")
	h.Check(t, exec.Command("sh", "-c", "kill -CONT "+strconv.Itoa(u.pids("deaf")[0])).Run())
	for i := range 5 {
		h.Want(t, c.Until("id", strconv.Itoa(i)), "result.content.0.text", strconv.Itoa(i+2))
	}
}

func TestLateServerArrives(t *testing.T) {
	u := newHome(t, `"late":{"command":["sh","-c","until test -e go; do sleep 0.05; done; exec mock"]}`)
	c := u.old()
	c.wantListed("late__echo", false)
	u.write("go", "")
	c.Until("method", "notifications/tools/list_changed")
	c.wantListed("late__echo", true)
}

func TestSharedNames(t *testing.T) {
	long := strings.Repeat("long", 20)
	c := newHome(t, `"a_b":{"command":"mock"},"a.b":{"command":"mock"},"a__b":{"command":"mock"},"搜索":{"command":"mock"},"`+long+`":{"command":"mock"}`).
		warm().old("-fold", "none")
	counters := 0
	for _, name := range c.ask("tools/list").Get("result.tools.#.name").Array() {
		if len(name.Str) > 53 || strings.Trim(name.Str, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
			t.Errorf("some client refuses the name %s", name.Str)
		}
		if strings.HasSuffix(name.Str, "__count") {
			c.want(name.Str, "{}", "1")
			counters++
		}
	}
	if c.want("a_b__count", "{}", "2"); counters != 5 {
		t.Fatalf("%d servers are reached", counters)
	}
}

func TestActivation(t *testing.T) {
	u := newHome(t, `"small":{"command":"mock"},"large":{"command":"mock -tools 9"},"marked":{"command":"mock","heavy":true}`)
	u.write("heavy/available/shelf.json", `{"mcpServers":{"shelved":{"command":"mock"}}}`)
	c := u.warm().old()
	for tool, listed := range map[string]bool{"small__echo": true, "large__echo": false, "marked__echo": false, "shelved__echo": false} {
		c.wantListed(tool, listed)
		c.want("call_tool", `{"name":"`+tool+`","arguments":{"text":"hi"}}`, "hi")
	}
	c.Send(h.Call("1", "activate_server", `{"name":"large"}`))
	c.Until("method", "notifications/tools/list_changed")
	reply := c.Until("id", "1")
	h.WantIn(t, reply.Get("result.structuredContent.message").Str, "call_tool")
	h.Want(t, reply, "result.structuredContent.tools.0", "large__echo")
	c.wantListed("large__echo", true)
	c.wantListed("small__echo", true)
	c.call("deactivate_server", `{"name":"small"}`)
	c.wantListed("small__echo", false)
	h.WantIn(t, c.text("activate_server", `{"name":"nope"}`), "the servers are: large, marked, shelved, small")

	u.old().wantListed("large__echo", false)
	u.old("-budget", "99").wantListed("large__echo", true)
	u.old("-fold", "none").wantListed("marked__echo", true)
	if list := u.old("-fold", "all").ask("tools/list"); list.Get("result.tools.#").Int() != 6 || len(list.Raw)/4 >= 1000 {
		t.Fatalf("fully folded, the list is %s", list.Raw)
	}
}

func TestToolChangesGetThrough(t *testing.T) {
	eras(t, `"a":{"command":"MOCK"}`, func(_ *testing.T, u home, c client) {
		c.wantListed("a__added", false)
		if c.meta != nil {
			c.Send(c.request(`"l"`, "subscriptions/listen", `"notifications":{"toolsListChanged":true}`))
			c.Until("method", "notifications/subscriptions/acknowledged")
		}
		c.Send(h.Call("1", "a__add_tool", "{}", c.meta...))
		c.Until("method", "notifications/tools/list_changed")
		c.wantListed("a__added", true)
		c.want("a__added", "{}", "here")
		c.Finish()
		if c.meta == nil {
			u.old().wantListed("a__added", true)
		} else {
			u.modern().wantListed("a__added", true)
		}
	})
}

func TestResultsPassUnchanged(t *testing.T) {
	const members = `"content":[{"type":"image", "data":"AAEC","mimeType":"image/png"}],"structuredContent":{"n":9007199254740993},"x":1`
	c := newHome(t, `"a":{"command":"mock"}`).old()
	h.Want(t, c.call("call_tool", `{"name":"a__result","arguments":{"members":`+strconv.Quote(members)+`}}`), "result", "{"+members+"}")
}

func TestLimitsAreSettable(t *testing.T) {
	u := newHome(t, `"a":{"command":"mock"}`).warm()
	h.WantIn(t, u.old("-timeout", "50ms").call("call_tool", `{"name":"a__hold"}`).Raw, "-timeout")
	c := u.old("-max-output", "100")
	h.WantIn(t, c.text("call_tool", `{"name":"a__hold","timeout_ms":50}`), "timeout_ms")
	if reply := c.call("a__blob", `{"bytes":9000}`).Raw; len(reply) > 1000 || !strings.Contains(reply, "xxx") {
		t.Fatalf("not cut: %s", reply)
	}
}
