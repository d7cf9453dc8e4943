package sse

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	h "mcpipe/tests/harness"
)

const changed = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`

func TestMessagesKeepTheirBytesAndNothingElseIsSent(t *testing.T) {
	t.Parallel()
	site := newSite(t, nil)
	s := connect(t, site.url)
	const arguments = `{"z":9007199254740993, "a":1.0,"s":"\u00e9<"}`
	call := h.Call("9007199254740993", "echo", arguments)
	equal(t, "the reply", s.Ask(call).Raw, `{"jsonrpc":"2.0","id":9007199254740993,"result":{"content":[],"structuredContent":`+arguments+`}}`)
	wantEnd(t, s)
	sent := site.seen("tools/call")[0]
	equal(t, "the request", sent.message.Raw, call)
	equal(t, "its version", sent.header("MCP-Protocol-Version"), revision)
	equal(t, "the first request", site.seen("")[0].name(), "initialize")
	site.wantSeen(t, "", 5) // with initialized, GET and DELETE
}

func TestLargeAndLooselyWrittenAnswersArriveWhole(t *testing.T) {
	t.Parallel()
	site := newSite(t, on("tools/call", func(v visit) {
		v.json(http.StatusOK, "\uFEFF"+strings.Replace(v.answer(), ",", ",\r\n", 1)+"\n")
	}))
	s := connect(t, site.url)
	for _, n := range []int{1, 1000, 300_000} {
		text := strings.Repeat("0123456", n)
		h.Want(t, s.Ask(h.Call("1", "echo", `{"text":"`+text+`"}`)), "result.structuredContent.text", text)
	}
}

func TestExpiredSessionIsReplacedOnceForAllCalls(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]func(visit){
		"404": func(v visit) { v.WriteHeader(http.StatusNotFound) },
		"401": func(v visit) { v.send(http.StatusUnauthorized, "text/plain", "Unauthorized: Session not found") },
		"400": func(v visit) {
			v.json(http.StatusBadRequest, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var expired, always atomic.Bool
			site := newSite(t, func(v visit) bool {
				refused := expired.Load() && v.header("Mcp-Session-Id") == "1" || always.Load() && v.name() == "tools/call"
				if refused {
					refuse(v)
				}
				return refused
			})
			s := connect(t, site.url)
			s.Ask(h.Request("1", "logging/setLevel", `{"level":"debug"}`))
			s.Ask(h.Request("2", "resources/subscribe", `{"uri":"a://b"}`))
			expired.Store(true)
			for i := range 10 {
				s.Send(h.Call(strconv.Itoa(10+i), "echo", `{"n":1}`))
			}
			for range 10 {
				h.Want(t, s.Next(), "result.structuredContent.n", "1")
			}
			for _, name := range []string{"initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe"} {
				site.wantSeen(t, name, 2)
			}
			always.Store(true)
			before := len(site.seen("tools/call"))
			wantError(t, s.Ask(echo), "session has ended")
			site.wantSeen(t, "tools/call", before+2)
			wantEnd(t, s)
		})
	}
}

// legacy returns a bend that makes a site speak HTTP+SSE, and name this endpoint.
func legacy(endpoint string) func(visit) bool {
	var current atomic.Pointer[chan string]
	return func(v visit) bool {
		switch {
		case v.Method == http.MethodGet:
			answers := make(chan string, 100)
			current.Store(&answers)
			for v.stream(": hello\n\nevent: endpoint\ndata: " + endpoint + "\n\n"); ; {
				select {
				case answer := <-answers:
					v.stream("event: message\ndata: " + answer + "\n\n")
				case <-v.Context().Done():
					return true
				}
			}
		case v.URL.Path == "/mcp":
			v.WriteHeader(http.StatusMethodNotAllowed)
		default:
			if v.message.Get("params.name").Str != "hang" {
				*current.Load() <- v.answer()
			}
			v.send(http.StatusAccepted, "text/plain", "Accepted")
		}
		return true
	}
}

func TestTransportIsFoundOrChosen(t *testing.T) {
	t.Parallel()
	old, current := newSite(t, legacy("messages?session=1")), newSite(t, nil)
	for _, c := range []struct {
		site               *site
		transport, failure string
	}{
		{old, "http-first", ""}, {old, "sse-first", ""}, {old, "sse-only", ""}, {old, "http-only", "405"},
		{current, "sse-first", ""}, {current, "http-only", ""}, {current, "sse-only", "404 Not Found; try -transport http-first"},
	} {
		s := start(t, nil, c.site.url, "--transport", c.transport)
		if c.failure == "" {
			wantEcho(t, s)
		} else {
			wantError(t, s.Ask(echo), c.failure)
		}
		wantEnd(t, s)
	}
}

func TestServerThatIsLateOrRestartsIsRejoined(t *testing.T) {
	t.Parallel()
	site := newSite(t, legacy("/messages"))
	site.stop()
	s := start(t, nil, site.url, "-connect-timeout", "60")
	s.Send(echo)
	h.Eventually(t, "the bridge missed the server", func() bool { return strings.Contains(s.Stderr(), "cannot reach") })
	site.restart(t)
	h.Want(t, s.Next(), "result.structuredContent.n", "1")
	wantEnd(t, s)

	site = newSite(t, legacy("/messages"))
	s = connect(t, site.url, "-connect-timeout", "60")
	s.Send(h.Call("1", "hang", "{}"))
	site.await(t, "tools/call", 1)
	site.stop()
	wantError(t, s.Next(), site.url)
	s.Send(echo)
	site.restart(t)
	h.Want(t, s.Next(), "result.structuredContent.n", "1")
	site.wantSeen(t, "tools/call", 2)
	site.wantSeen(t, "notifications/initialized", 2)
	wantEnd(t, s)
}

func TestFailedCallGetsOneErrorAndIsNotSentAgain(t *testing.T) {
	t.Parallel()
	large := `{"text":"` + strings.Repeat("x", 200_000) + `"}`
	for name, c := range map[string]struct {
		answer func(visit)
		want   string
	}{
		"gateway":     {func(v visit) { v.send(502, "text/html", "<h1>Bad Gateway</h1>") }, "502 Bad Gateway"},
		"cut stream":  {func(v visit) { v.stream(": working\n\n") }, "ended before the answer"},
		"cut event":   {func(v visit) { v.stream("data: " + v.answer()[:40]) }, "ended before the answer"},
		"dropped":     {func(visit) { panic(http.ErrAbortHandler) }, "no answer"},
		"accepted":    {func(v visit) { v.WriteHeader(http.StatusAccepted) }, "no response to the request"},
		"page":        {func(v visit) { v.send(200, "text/html", "<html>") }, "text/html"},
		"another id":  {func(v visit) { v.json(200, `{"jsonrpc":"2.0","id":77,"result":{}}`) }, "no response to the request"},
		"null id":     {func(v visit) { v.json(500, `{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"broken"}}`) }, "broken"},
		"large body":  {func(v visit) { v.json(200, v.response(large)) }, "-max-message"},
		"large event": {func(v visit) { v.stream("data: " + v.response(large) + "\n\n") }, "-max-message"},
		"lost resume": {func(v visit) { v.stream("id: 1\ndata:\n\n") }, "ended before the answer"},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t, on("tools/call", c.answer))
			s := connect(t, site.url, "-max-message", "100K")
			wantError(t, s.Ask(echo), c.want)
			h.Want(t, s.Ask(h.Request("2", "ping", "{}")), "result", "{}")
			wantEnd(t, s)
			site.wantSeen(t, "tools/call", 1)
		})
	}
}

func TestTimeoutsAreNamed(t *testing.T) {
	t.Parallel()
	site := newSite(t, on("tools/call", func(v visit) {
		if v.message.Get("params.name").Str == "stream" {
			v.stream(": working\n\n")
		}
		v.hold()
	}))
	wantError(t, connect(t, site.url, "--body-timeout", "0.5").Ask(h.Call("1", "stream", "{}")), "-body-timeout")
	wantError(t, connect(t, site.url, "--headers-timeout", "2").Ask(echo), "-headers-timeout")
}

func TestStreamsAreResumed(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		switch last := v.header("Last-Event-ID"); {
		case v.name() == "tools/call":
			v.stream("id: call-1\nretry: 10\ndata:\n\n")
		case last == "call-1":
			v.stream(`data: {"jsonrpc":"2.0","id":"echo","result":{"structuredContent":{"n":1}}}` + "\n\n")
		case last == "own-1":
			v.stream("data: " + changed + "\r\n\r\n")
			v.hold()
		case v.name() == "GET":
			v.stream("id: own-1\ndata:\n\n")
		default:
			return false
		}
		return true
	})
	s := connect(t, site.url)
	equal(t, "the notification", s.Next().Raw, changed)
	wantEcho(t, s)
	site.wantSeen(t, "tools/call", 1)
}

func TestSubscriptionIsRestoredWithNoCall(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		if v.name() == "GET" && v.header("Last-Event-ID") == "" {
			v.stream("id: 1\nretry: 10\ndata:\n\n")
			v.hold()
			return true
		}
		return false
	})
	s := connect(t, site.url)
	s.Ask(h.Request("1", "resources/subscribe", `{"uri":"a://b"}`))
	site.stop()
	site.restart(t)
	site.await(t, "resources/subscribe", 2)
	wantEnd(t, s)
}

func TestEndFinishesCallsAndDeletesTheSession(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	site := newSite(t, func(v visit) bool {
		if v.name() == "tools/call" {
			<-release
		}
		return on("GET", func(v visit) { v.stream(""); v.hold() })(v)
	})
	s := connect(t, site.url)
	s.Send(echo)
	s.Stdin.Close()
	site.await(t, "tools/call", 1)
	site.wantSeen(t, "DELETE", 0)
	close(release)
	h.Want(t, s.Next(), "result.structuredContent.n", "1")
	wantEnd(t, s)
	site.wantSeen(t, "DELETE", 1)

	s = connect(t, site.url)
	s.Terminate()
	_, status := s.Wait()
	equal(t, "the exit status", status, 143)
}

func TestCancelledCallIsWithdrawnAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const held = 300
	var dropped atomic.Int32
	site := newSite(t, func(v visit) bool {
		if v.message.Get("params.name").Str != "hang" {
			return false
		}
		v.hold()
		dropped.Add(1)
		return true
	})
	s := connect(t, site.url)
	for i := range held {
		s.Send(h.Call(strconv.Itoa(i), "hang", "{}"))
	}
	wantEcho(t, s)
	site.await(t, "tools/call", held+1)
	for i := range held {
		s.Send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, i))
	}
	h.Eventually(t, "all calls were dropped", func() bool { return dropped.Load() == held })
	site.wantSeen(t, "notifications/cancelled", held)
	wantEnd(t, s)
}

func TestStrictServerGetsAVersionThatItAccepts(t *testing.T) {
	t.Parallel()
	for _, data := range []string{``, `,"data":{"supported":["2025-03-26"]}`} {
		site := newSite(t, func(v visit) bool {
			refused := v.name() == "initialize" && v.message.Get("params.protocolVersion").Str != "2025-03-26"
			if refused {
				v.json(400, `{"jsonrpc":"2.0","id":null,"error":{"code":-32602,"message":"Unsupported protocol version"`+data+`}}`)
			}
			return refused
		})
		wantEcho(t, start(t, nil, site.url))
		equal(t, "the version", site.seen("tools/call")[0].header("MCP-Protocol-Version"), "2025-03-26")
	}
	site := newSite(t, nil)
	s := start(t, nil, site.url, "-protocol-version", "2024-11-05")
	h.Want(t, s.Ask(h.Call("1", "echo", `{"n":1}`, h.Meta)), "result.resultType", "complete")
	h.Want(t, site.seen("")[0].message, "params.protocolVersion", "2024-11-05")
}

func TestKeepAlivePingsUnseen(t *testing.T) {
	t.Parallel()
	site := newSite(t, nil)
	s := connect(t, site.url, "--ping-interval", "0.01")
	site.await(t, "ping", 2)
	wantEnd(t, s)
}

func TestIgnoredToolIsNeitherListedNorCalled(t *testing.T) {
	t.Parallel()
	site := newSite(t, nil)
	s := connect(t, site.url, "--ignore-tool", "DELETE*")
	h.Want(t, s.Ask(h.Request("1", "tools/list", "{}")), "result.tools.#.name", `["echo"]`)
	wantError(t, s.Ask(h.Call("2", "deleteAll", "{}")), "deleteAll")
	site.wantSeen(t, "tools/call", 0)
}
