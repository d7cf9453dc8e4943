package http_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

const team = "ada a1\nada a2 # her laptop\nbob b\nnameless\n"

func TestCallersHaveNamesAndStateOfTheirOwn(t *testing.T) {
	t.Parallel()
	cmd := h.Command(t, "mcp-http", "-addr", "0", "-token-file", file(t, team), "--", "mock")
	cmd.Env = append(cmd.Env, "MCP_USER=operator", "MCP_GROUPS=admins")
	s := start(t, cmd)
	ada, nameless := s.bearing("a1").session(), s.bearing("nameless").session()
	same(t, "a name", ada.env("MCP_USER")+"/"+ada.env("MCP_GROUPS")+"/"+ada.env("MCPIPE_CALLER"), "ada//ada")
	same(t, "the name under her other token", ada.bearing("a2").env("MCP_USER"), "ada")
	ada.bearing("b").post(h.Initialized).status(404)
	ada.bearing("b").do("DELETE", "/mcp", "").status(404)
	same(t, "no name", nameless.env("MCP_USER")+nameless.env("MCP_GROUPS"), "")
	h.WantIn(t, nameless.env("MCPIPE_CALLER"), "token#")

	sole := serve(t, "-token-file", file(t, "sole"), "--", "mock").bearing("sole").session()
	same(t, "the caller of a sole token", sole.env("MCPIPE_CALLER"), "")
}

func TestRulesForEachCaller(t *testing.T) {
	t.Parallel()
	cmd := h.Command(t, "mcp-http", "-addr", "0", "-token-file", file(t, team), "-allow", "${MCP_USER}/rules.json", "--", "mock")
	cmd.Dir = folder(t, "ada/rules.json", `{"status":1}`)
	s := start(t, cmd)
	for token, tools := range map[string]string{"a1": `["status"]`, "b": "[]", "nameless": "[]"} {
		c := s.bearing(token)
		h.Want(t, c.session().post(h.Request("1", "tools/list", "{}")).answer(), "result.tools.#.name", tools)
		same(t, "whether a call ran", strings.Contains(c.stateless(h.Call("1", "get_secret", "{}", h.Meta)).answer().Raw, "SECRET"), false)
	}
	h.WantIn(t, s.bearing("a1").session().env("MCPIPE_PROTECT"), filepath.Join("ada", "rules.json"))
}

func TestRemovedTokensStopWorking(t *testing.T) {
	t.Parallel()
	tokens, pids := file(t, team), file(t, "")
	s := serve(t, "-token-file", tokens, "--", "mock", "-pid", pids)
	ada, bob := s.bearing("a1").session(), s.bearing("b").session()
	ada.call("count", "{}")
	adaStream := ada.get().status(200)
	bobStreams := []*response{
		bob.get().status(200),
		bob.post(h.Call("1", "hold", "{}", withProgress)),
		s.bearing("b").stateless(h.Request("1", "subscriptions/listen", `{"notifications":{},`+h.Meta+`}`)),
	}

	rewrite(t, tokens, "ada a2\na bad line\neve e\n")
	for _, stream := range append(bobStreams, adaStream) {
		_, err := stream.rest()
		h.Check(t, err)
	}
	bob.post(h.Initialized).status(401)
	ada.post(h.Initialized).status(401)
	h.Eventually(t, "only ada's server ran", func() bool { return len(running(t, pids)) == 1 })
	h.Want(t, ada.bearing("a2").call("count", "{}"), "content.0.text", "2")
	s.bearing("e").admitted()
	h.Eventually(t, "stderr named the bad line", func() bool { return strings.Contains(s.Stderr(), ":2: a token is") })

	rewrite(t, tokens, "")
	h.Eventually(t, "the last server ended", func() bool { return running(t, pids) == nil })
	s.bearing("e").post(h.Initialized).status(401)
	s.post(h.Initialized).status(401)
}

func TestNoCallerLocksOutAnother(t *testing.T) {
	t.Parallel()
	pids := file(t, "")
	s := serve(t, "-token-file", file(t, team), "-max-sessions", "4", "--", "mock", "-pid", pids)
	for _, token := range []string{"a1", "b"} {
		for range 2 {
			s.bearing(token).session().get().status(200)
		}
		if token == "a1" {
			s.bearing("a2").post(initialize("2025-11-25")).refused(429, "-max-per-caller")
			s.bearing("a2").stateless(h.Call("1", "echo", "{}", h.Meta)).refused(429, "-max-per-caller")
		}
	}
	late := s.bearing("nameless")
	late.session()
	late.post(initialize("2025-11-25")).refused(503, "-max-sessions") // it has its share now
	same(t, "the number of children", len(running(t, pids)), 4)
}

func TestStatelessServersCountAsSessions(t *testing.T) {
	t.Parallel()
	pids := file(t, "")
	s := serve(t, "-max-sessions", "2", "--", "mock", "-pid", pids)
	for i, want := range []string{"result", "result", "-max-sessions"} {
		own := strings.Replace(h.Meta, `Capabilities":{`, fmt.Sprintf(`Capabilities":{"experimental":{"n%d":{}},`, i), 1)
		h.WantIn(t, s.stateless(h.Call("1", "echo", "{}", strings.Replace(own, ",}", "}", 1))).answer().Raw, want)
	}
	s.post(initialize("2025-11-25")).refused(503, "-max-sessions")
	same(t, "the number of children", len(running(t, pids)), 2)

	s = serve(t, "-max-sessions", "1", "--", "mock")
	s.stateless(h.Request("1", "server/discover", "{"+h.Meta+"}")).refused(400, "")
	s.session() // to which a client of both eras falls back
}

func TestSharedSessions(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"-modern=false", "-modern=true"} {
		pids := file(t, "")
		s := serve(t, "-shared", "-token-file", file(t, team), "--", "mock", era, "-pid", pids)
		first, second, bob := s.bearing("a1").session(), s.bearing("a2").open("2025-03-26"), s.bearing("b").session()
		first.call("count", "{}")
		h.Want(t, second.call("count", "{}"), "content.0.text", "2")
		h.Want(t, bob.call("count", "{}"), "content.0.text", "1")

		held := first.post(h.Call(`"call"`, "hold", "{}", withProgress))
		h.Want(t, held.next(), "params.progressToken", "p")
		h.Want(t, second.call("release", "{}"), "content.0.text", "done") // under the same id
		h.Want(t, held.answer(), "result.content.0.text", "released")

		first.do("DELETE", "/mcp", "").status(200)
		h.Want(t, second.call("count", "{}"), "content.0.text", "3")
		second.do("DELETE", "/mcp", "").status(200)
		same(t, "the number of children", len(running(t, pids)), 1)
	}
}

func TestRate(t *testing.T) {
	t.Parallel()
	s := serve(t, "-rate", "0.001", "-token-file", file(t, team), "--", "mock")
	ada := s.bearing("a1").session()
	ada.call("count", "{}")
	r := ada.bearing("a2").post(h.Call("7", "count", "{}"))
	h.Want(t, r.refused(429, "-rate"), "id", "7")
	same(t, "the time to wait", r.Header.Get("Retry-After"), "1000")
	ada.post(h.Initialized).status(202)
	bob := s.bearing("b").open("2025-03-26")
	bob.post("["+h.Call("1", "count", "{}")+","+h.Call("2", "count", "{}")+"]").refused(429, "-rate")
	h.Want(t, bob.call("count", "{}"), "content.0.text", "1")
}
