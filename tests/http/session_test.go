package http_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/r3labs/sse/v2"
	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

const withProgress = `"_meta":{"progressToken":"p"}`

func TestMessagesKeepTheirBytes(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	request := `{"params":{"name":"mirror", "arguments":{"n":12345678901234567890,"s":"\u00e9<"}},"x":1.0,"id":9007199254740993,"method":"tools/call","jsonrpc":"2.0"}`
	r := c.post(request).status(200)
	same(t, "the content type", r.Header.Get("Content-Type"), "application/json")
	answer := r.answer()
	h.Want(t, answer, "result.content.0.text", request)
	same(t, "the id", answer.Get("id").Raw, "9007199254740993")
	h.Want(t, c.post("\uFEFF{\r\n\"jsonrpc\":\"2.0\",\r\n\"id\":1,\"method\":\"ping\"}\r\n").answer(), "result", "{}")
}

func TestEachSessionHasItsOwnChild(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock") // which exits on a second initialize
	a, b := s.session(), s.session()
	a.call("count", "{}")
	h.Want(t, a.call("count", "{}"), "content.0.text", "2")
	h.Want(t, b.call("count", "{}"), "content.0.text", "1")
}

func TestUnknownAndMissingSessions(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock")
	ended := s.session()
	ended.do("DELETE", "/mcp", "").status(200)
	for _, method := range []string{"POST", "GET", "DELETE"} {
		ping := h.Request("1", "ping", "{}")
		s.with("Mcp-Session-Id", "invented").do(method, "/mcp", ping).refused(404, "session not found")
		ended.do(method, "/mcp", ping).refused(404, "session not found")
		s.do(method, "/mcp", ping).refused(400, "Mcp-Session-Id is missing")
	}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	h.Want(t, c.post(`{"jsonrpc":`).status(400).answer(), "error.code", "-32700")
	h.Want(t, c.post(`{"id":7,"method":"ping"}`).status(400).answer(), "id", "7")
	c.post(strings.Repeat("[", 1<<20)).refused(400, "nested deeper")
	c.post("").status(400)
	c.with("Content-Type", "text/plain").post(h.Initialized).refused(415, "application/json")
	c.with("Mcp-Protocol-Version", "1999-01-01").post(h.Initialized).refused(400, "1999-01-01")
	c.do("PUT", "/mcp", "").refused(405, "POST")
	c.do("GET", "/", "").refused(404, "/mcp")
	h.Want(t, c.call("echo", `{"text":"alive"}`), "content.0.text", "alive")
}

func TestChildrenDoNotPileUp(t *testing.T) {
	t.Parallel()
	pids := file(t, "")
	s := serve(t, "-max-sessions", "3", "--", "mock", "-pid", pids)
	first := s.session()
	for i := 1; i < 100; i++ {
		if r := s.post(initialize("2025-11-25")); i < 3 {
			r.status(200).answer()
		} else {
			r.refused(503, "-max-sessions")
		}
	}
	same(t, "the number of children", len(running(t, pids)), 3)
	first.do("DELETE", "/mcp", "").status(200)
	s.session()
}

func TestIdleSessionsExpire(t *testing.T) {
	t.Parallel()
	pids := file(t, "")
	s := serve(t, "-idle", "50ms", "--", "mock", "-pid", pids)
	id := s.post(initialize("2025-11-25")).status(200).Header.Get("Mcp-Session-Id")
	h.Eventually(t, "the session ended", func() bool { return s.health().Get("sessions").Int() == 0 })
	same(t, "the number of children", len(running(t, pids)), 0)
	s.with("Mcp-Session-Id", id).post(h.Initialized).status(404)
}

func TestWrappedStubbornChildEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*server, client){
		"DELETE":  func(_ *server, c client) { c.do("DELETE", "/mcp", "") },
		"SIGKILL": func(s *server, _ client) { _ = s.Cmd.Process.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pids := file(t, "")
			s := serve(t, "--", "sh", "-c", `mock -stubborn -pid "$0"; :`, pids)
			c := s.session()
			same(t, "the number of children", len(running(t, pids)), 1)
			end(s, c)
			h.Eventually(t, "the child ended", func() bool { return running(t, pids) == nil })
		})
	}
}

func TestDeadChildIsReplaced(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock")
	c := s.session()
	held := c.post(h.Call("1", "hold", "{}", withProgress))
	held.next()
	c.post(h.Call("2", "crash", "{}")).refused(200, "exit status 3")
	held.refused(200, "exit status 3")
	h.Eventually(t, "health showed it", func() bool { return s.health().Get("status").Str == "failing" })
	h.WantIn(t, s.health().Get("error").Str, "exit status 3")
	h.Want(t, c.call("echo", `{"text":"back"}`), "content.0.text", "back")
	h.Want(t, s.health(), "status", "ok")
	s.session()
}

func TestChildThatExitsAtOnce(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "sh", "-c", `echo "no good: $*" >&2; exit 7`, "sh", "-addr", "--help")
	r := s.post(initialize("2025-11-25"))
	same(t, "the session id", r.Header.Get("Mcp-Session-Id"), "")
	r.refused(200, "exit status 7")
	h.Eventually(t, "stderr told why, and the place was freed", func() bool {
		return strings.Contains(s.Stderr(), "no good: -addr --help") && strings.Contains(s.Stderr(), "exit status 7") && s.health().Get("sessions").Int() == 0
	})
}

func TestLargeMessages(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	text := strings.Repeat("y", 300<<10)
	h.Want(t, c.call("echo", `{"text":"`+text+`"}`), "content.0.text", text)
	same(t, "the size", len(c.call("blob", `{"bytes":20000000}`).Get("content.0.text").Str), 20000000)

	c = serve(t, "-max-message", "100K", "--", "mock").session()
	h.Want(t, c.post(h.Call("5", "echo", `{"text":"`+text[:110<<10]+`"}`)).refused(413, "-max-message"), "id", "5")
	c.post(h.Call("6", "blob", `{"bytes":200000}`)).refused(200, "-max-message")
	h.Want(t, c.call("count", "{}"), "content.0.text", "1")
}

func TestQuestionsAndProgressTravelWithTheirCall(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	c.get().status(200)
	r := c.post(h.Call("1", "ask", "{}", withProgress))
	h.Want(t, r.next(), "params.progressToken", "p")
	question := r.next()
	h.Want(t, question, "method", "elicitation/create")
	c.post(`{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,"result":{"action":"decline"}}`).status(202)
	h.Want(t, r.next(), "params.progress", "2")
	h.Want(t, r.answer(), "result.content.0.text", `{"action":"decline"}`)
}

func TestBrokenAnswerFailsItsQuestion(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	r := c.post(h.Call("1", "ask", "{}"))
	c.post(`{"id":` + r.next().Get("id").Raw + `,"result":{}}`).status(400)
	h.WantIn(t, r.answer().Get("result.content.0.text").Str, "not a JSON-RPC message")
}

func TestCancel(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	r := c.post(h.Call("41", "hold", "{}", withProgress))
	r.next()
	c.post(h.Call("41", "echo", "{}")).refused(200, "still open")
	c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":41}}`).status(202)
	r.ends()
	h.Want(t, c.call("status", "{}"), "structuredContent.cancelled", "[41]")
}

func TestBatch(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").open("2025-03-26")
	answers := c.post("[" + h.Request("1", "ping", "{}") + "," + h.Initialized + ",3," + h.Call("2", "echo", `{"text":"b"}`) + "]").answer()
	h.Want(t, answers, "#", "3")
	h.Want(t, answers, "#(id=2).result.content.0.text", "b")
	c.post("[" + h.Initialized + "]").status(202)
}

func TestCutCallIsResumed(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	cut := c.post(h.Call("1", "hold", "{}", withProgress))
	_, err := cut.event()
	h.Check(t, err)
	cut.Body.Close()
	c.call("release", "{}")
	for range 2 { // what was written may not have arrived
		again := c.with("Last-Event-ID", cut.lastID).get().status(200)
		h.Want(t, again.next(), "method", "notifications/progress")
		h.Want(t, again.next(), "result.content.0.text", "released")
		again.ends()
	}
	c.with("Last-Event-ID", "77-1").get().refused(400, "no longer held")
}

func TestSilentCallBecomesResumable(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	cut := c.post(h.Call("1", "hold", "{}"))
	_, err := cut.event()
	h.Check(t, err)
	cut.Body.Close()
	c.call("release", "{}")
	h.Want(t, c.with("Last-Event-ID", cut.lastID).get().answer(), "result.content.0.text", "released")
}

func TestReturningClientTakesOverTheGetStream(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	touch := func(uri string) {
		c.post(h.Request("1", "resources/subscribe", `{"uri":"`+uri+`"}`)).answer()
		c.with("Accept", "application/json").call("touch", `{"uri":"`+uri+`"}`)
	}
	touch("a") // waits for the stream
	old := c.get().status(200)
	h.Want(t, old.next(), "params.uri", "a")
	afterA := old.lastID
	second := c.get().status(200)
	old.ends()
	touch("b")
	h.Want(t, second.next(), "params.uri", "b")
	h.Want(t, c.with("Last-Event-ID", afterA).get().next(), "params.uri", "b")
}

// legacy opens a session over /sse, and returns its stream and a function that posts to it.
func (c client) legacy() (*response, func(string) *response) {
	c.t.Helper()
	stream := c.do("GET", "/sse", "").status(200)
	address, err := stream.event()
	h.Check(c.t, err)
	endpoint, err := stream.Request.URL.Parse(address)
	h.Check(c.t, err)
	post := func(body string) *response { return c.do("POST", strings.TrimPrefix(endpoint.String(), c.base), body) }
	post(initialize("2024-11-05")).status(202)
	h.Want(c.t, stream.next(), "result.protocolVersion", "2024-11-05")
	return stream, post
}

func TestLegacyClientsBehindAPrefix(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock")
	target, err := url.Parse(s.base)
	h.Check(t, err)
	proxy := httptest.NewServer(http.StripPrefix("/a", httputil.NewSingleHostReverseProxy(target)))
	t.Cleanup(proxy.Close)
	c := s.client
	c.base = proxy.URL + "/a"

	first, postFirst := c.legacy()
	second, postSecond := c.legacy()
	postFirst(h.Call("1", "echo", `{"text":"one"}`)).status(202)
	h.Want(t, first.next(), "result.content.0.text", "one")
	first.Body.Close()
	h.Eventually(t, "the first session ended", func() bool { return s.health().Get("sessions").Int() == 1 })
	postFirst(h.Initialized).status(404)
	postSecond(h.Call("1", "echo", `{"text":"two"}`)).status(202)
	h.Want(t, second.next(), "result.content.0.text", "two")
	c.do("POST", "/sse", initialize("2025-11-25")).status(405) // on which a client falls back to GET
}

func TestLegacyStreamWithAnIndependentClient(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock")
	events := make(chan *sse.Event)
	peer := sse.NewClient(s.base + "/sse")
	h.Check(t, peer.SubscribeChanRawWithContext(t.Context(), events))
	endpoint := <-events
	same(t, "the first event", string(endpoint.Event), "endpoint")
	for _, c := range []struct{ request, path, want string }{
		{initialize("2024-11-05"), "result.protocolVersion", "2024-11-05"},
		{h.Call("1", "echo", `{"text":"two\nlines"}`), "result.content.0.text", "two\nlines"},
	} {
		s.do("POST", "/"+string(endpoint.Data), c.request).status(202)
		event := <-events
		same(t, "the event", string(event.Event), "message")
		h.Want(t, gjson.ParseBytes(event.Data), c.path, c.want)
	}
}

func TestFloodReachesItsReaderWhole(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	var lines strings.Builder
	const n = 3000
	for i := range n {
		fmt.Fprintf(&lines, `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","logger":"%d","data":"%01000d"}}`+"\n", i, 0)
	}
	r := c.post(h.Call("1", "print", fmt.Sprintf(`{"text":%q}`, lines.String()+`{"jsonrpc":"2.0","id":$ID,"result":{}}`+"\n")))
	for i := range n {
		h.Want(t, r.next(), "params.logger", fmt.Sprint(i))
	}
	h.Want(t, r.answer(), "id", "1")
}

func TestDrain(t *testing.T) {
	t.Parallel()
	pids := file(t, "")
	s := serve(t, "-drain", "1m", "--", "mock", "-pid", pids)
	c := s.session()
	listening := c.get().status(200)
	call := c.post(h.Call("1", "ask", "{}"))
	question := call.next()
	s.Terminate()
	h.Eventually(t, "health showed it", func() bool { return s.health().Get("status").Str == "draining" })
	s.do("GET", "/healthz", "").status(503)
	h.Eventually(t, "calls were refused", func() bool { return c.post(h.Call("2", "count", "{}")).StatusCode == http.StatusServiceUnavailable })
	c.post(`{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,"result":{"action":"accept"}}`).status(202)
	h.Want(t, call.answer(), "result.content.0.text", `{"action":"accept"}`)
	listening.ends()
	_, status := s.Wait()
	same(t, "the exit status", status, 0)
	same(t, "the number of children", len(running(t, pids)), 0)
}

func TestDrainDelay(t *testing.T) {
	t.Parallel()
	s := serve(t, "-drain-delay", "10m", "--", "mock")
	s.Terminate()
	h.Eventually(t, "health showed it", func() bool { return s.health().Get("status").Str == "draining" })
	h.Want(t, s.session().call("count", "{}"), "content.0.text", "1")
}

func TestDrainHasALimit(t *testing.T) {
	t.Parallel()
	s := serve(t, "-drain", "10ms", "--", "mock")
	call := s.session().post(h.Call("1", "hold", "{}", withProgress))
	call.next()
	s.Terminate()
	call.refused(200, "stopping")
}

func TestCancelledCallOfAClientThatTakesNoStream(t *testing.T) {
	t.Parallel()
	c := serve(t, "--", "mock").session()
	responses := make(chan *response, 1)
	go func() {
		r, _ := c.with("Accept", "application/json").try(t.Context(), "POST", "/mcp", h.Call("1", "hold", "{}"))
		responses <- r
	}()
	h.Eventually(t, "the call was cancelled", func() bool {
		c.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).status(202)
		return len(responses) > 0
	})
	same(t, "the type", (<-responses).status(202).Header.Get("Content-Type"), "")
}

func TestCarriageReturnInAMessageDoesNotEndItsEvent(t *testing.T) {
	t.Parallel()
	r := serve(t, "--", "mock").session().post(h.Call("1", "print",
		`{"text":"{\"jsonrpc\":\"2.0\",\r\r\"method\":\"notifications/message\"}\n{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n"}`))
	body, err := io.ReadAll(r.Body)
	h.Check(t, err)
	h.WantIn(t, string(body), "notifications/message")
	same(t, "a CR in the stream", strings.Contains(string(body), "\r"), false)
}

func TestPingBeforeTheHandshakeIsAnswered(t *testing.T) {
	t.Parallel()
	serve(t, "--", "sh", "-c", `read hello; echo '{"jsonrpc":"2.0","id":"p","method":"ping"}'; read pong
		echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25","capabilities":{}}}'; cat >/dev/null`).session()
}
