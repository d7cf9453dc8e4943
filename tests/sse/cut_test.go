package sse

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	h "mcpipe/tests/harness"
)

// raw writes text in place of an HTTP response, and drops the connection.
func (v visit) raw(text string) {
	if conn, _, err := v.ResponseWriter.(http.Hijacker).Hijack(); err == nil {
		_, _ = io.WriteString(conn, text)
		conn.Close()
	}
}

// The call with the id n has its response cut after n bytes.
func TestResponseCutAtAnyByteGivesOneAnswerAndLeavesNothing(t *testing.T) {
	t.Parallel()
	const calls = 260
	for name, frame := range map[string]func(answer string) string{
		"sized": func(answer string) string {
			return fmt.Sprintf("application/json\r\nContent-Length: %d\r\n\r\n%s", len(answer), answer)
		},
		"unsized": func(answer string) string { return "application/json\r\n\r\n" + answer },
		"events": func(answer string) string {
			body := ": hi\r\revent: ping\ndata: 1\n\ndata:" + strings.Replace(answer, ",", ",\r\ndata: ", 1) + "\r\n\r\n"
			return fmt.Sprintf("Text/Event-Stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t, on("tools/call", func(v visit) {
				whole := "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: " + frame(v.answer())
				v.raw(whole[:min(len(whole), int(v.message.Get("id").Int()))])
			}))
			s := connect(t, site.url)
			for n := range calls {
				s.Send(h.Call(strconv.Itoa(n), "echo", `{"n":1}`))
				reply := s.Next()
				h.Want(t, reply, "id", strconv.Itoa(n))
				if reply.Get("result").Exists() || n == calls-1 {
					h.Want(t, reply, "result.structuredContent.n", "1")
				} else {
					wantError(t, reply, site.url)
				}
			}
			site.wantSeen(t, "tools/call", calls)
			s.WantGoroutines(20)
		})
	}
}

func TestLostSessionsLeaveNothing(t *testing.T) {
	t.Parallel()
	site := newSite(t, on("GET", func(v visit) { v.stream(""); v.hold() }))
	s := connect(t, site.url)
	const sessions = 40
	for range sessions {
		wantEcho(t, s)
		site.forget()
	}
	site.await(t, "DELETE", sessions-1)
	s.WantGoroutines(30)
}

// So does a forwarded port, of Docker or SSH, while nothing listens behind it.
func TestServerThatDropsTheHandshakeIsWaitedFor(t *testing.T) {
	t.Parallel()
	var drops atomic.Int32
	site := newSite(t, func(v visit) bool {
		dropped := drops.Add(-1) >= 0
		if dropped {
			v.raw("")
		}
		return dropped
	})
	drops.Store(3)
	s := connect(t, site.url, "-connect-timeout", "60")
	wantEcho(t, s)
	wantEnd(t, s)
}

func TestCallsOwnErrorIsNotTakenForALostSession(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status, code int
		text         string
	}{{400, -32602, "no such session name"}, {400, -32603, "the browser is not initialized"}, {404, -32602, "unknown tool"}, {404, -32002, "no such file"}} {
		site := newSite(t, on("tools/call", func(v visit) {
			v.json(c.status, fmt.Sprintf(`{"jsonrpc":"2.0","id":"echo","error":{"code":%d,"message":%q}}`, c.code, c.text))
		}))
		h.Want(t, connect(t, site.url).Ask(echo), "error.message", c.text)
		site.wantSeen(t, "tools/call", 1)
		site.wantSeen(t, "initialize", 1)
	}
}

func TestOldServerThatStreamsToAnyMethodIsNamed(t *testing.T) {
	t.Parallel()
	old := legacy("/messages")
	site := newSite(t, func(v visit) bool {
		if v.Method == http.MethodPost && v.URL.Path == "/mcp" {
			v.stream("event: endpoint\ndata: /messages\n\n")
			v.hold()
			return true
		}
		return old(v)
	})
	wantError(t, start(t, nil, site.url).Ask(echo), "-transport sse-only")
	wantEcho(t, start(t, nil, site.url, "-transport", "sse-only"))
}

func TestEndpointIsRelativeToWhereTheStreamCameFrom(t *testing.T) {
	t.Parallel()
	old := legacy("messages")
	site := newSite(t, func(v visit) bool {
		if v.URL.Path == "/sse" {
			http.Redirect(v.ResponseWriter, v.Request, "/v2/sse", http.StatusTemporaryRedirect)
			return true
		}
		return strings.HasPrefix(v.URL.Path, "/v2/") && old(v)
	})
	wantEcho(t, start(t, nil, site.URL+"/sse", "-transport", "sse-only"))
}

// A server behind a proxy that does TLS takes itself for plain http.
func TestRedirectToPlainHTTPStaysOnHTTPS(t *testing.T) {
	t.Parallel()
	site := unstarted(t, func(v visit) bool {
		if v.URL.Path == "/old" {
			http.Redirect(v.ResponseWriter, v.Request, "http://"+v.Host+"/mcp", http.StatusTemporaryRedirect)
		}
		return v.URL.Path == "/old"
	})
	file := secure(t, site)
	wantEcho(t, start(t, nil, site.URL+"/old", "-ca-file", file))
}

// So does mcp-http while it drains.
func TestCallThatAStoppingServerTurnsAwayIsSentToTheNext(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		stopping := v.name() == "tools/call" && v.header("Mcp-Session-Id") == "1"
		if stopping {
			v.json(503, `{"jsonrpc":"2.0","id":"echo","error":{"code":-32600,"message":"the server is stopping"}}`)
		}
		return stopping
	})
	wantEcho(t, connect(t, site.url))
}
