package sse

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	r3labs "github.com/r3labs/sse/v2"
	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func compress(how, text string) string {
	var b bytes.Buffer
	var w io.WriteCloser
	switch how {
	case "gzip":
		w = gzip.NewWriter(&b)
	case "zlib":
		w = zlib.NewWriter(&b)
	case "flate":
		w, _ = flate.NewWriter(&b, flate.BestSpeed)
	case "br":
		w = brotli.NewWriterOptions(&b, brotli.WriterOptions{LGWin: 10})
	default:
		return text
	}
	_, _ = io.WriteString(w, text)
	w.Close()
	return b.String()
}

func TestBodiesAreReadWhateverTheirLabels(t *testing.T) {
	t.Parallel()
	const json, events = "application/json", "text/event-stream"
	bodies := []struct{ label, encoding, compressed, body string }{
		{json, "gzip", "gzip", "ANSWER"},
		{json, "", "gzip", "ANSWER"},
		{json, "gzip", "", "ANSWER"},
		{json, "deflate", "zlib", "ANSWER"},
		{json, "deflate", "flate", "ANSWER"},
		{json, "br", "br", "ANSWER"},
		{json, "UTF-8", "", "ANSWER"},
		{events, "gzip", "gzip", "data: ANSWER\n\n"},
		{"text/html", "", "", "ANSWER"},
		{events, "", "", "ANSWER"},
		{json, "", "", "event: message\ndata: ANSWER\n\n"},
		{"text/plain", "", "", "data:ANSWER\n\n"},
		{json, "", "", "[ANSWER]"},
		{events, "", "", "data: ANSWER\n"},
		{events, "", "", "data: ANSWER"},
		{events, "", "", "data: {\"type\":\"ping\"}\n\ndata: alive\n\nevent: ping\ndata: 1\n\ndata: ANSWER\n\n"},
	}
	site := newSite(t, on("tools/call", func(v visit) {
		b := bodies[v.message.Get("id").Int()]
		if b.encoding != "" {
			v.ResponseWriter.Header().Set("Content-Encoding", b.encoding)
		}
		v.send(200, b.label, compress(b.compressed, strings.Replace(b.body, "ANSWER", v.answer(), 1)))
	}))
	s := connect(t, site.url)
	for i, b := range bodies {
		if reply := s.Ask(h.Call(strconv.Itoa(i), "echo", `{"n":1}`)); !reply.Get("result").Exists() {
			t.Errorf("%q: %s", b, reply.Raw)
		}
	}
	wantEnd(t, s)
}

func TestAnAPIsOwnErrorTextReachesTheUser(t *testing.T) {
	t.Parallel()
	failures := []struct {
		status      int
		label, body string
	}{
		{200, "application/json", `{"error":"out of credit"}`},
		{200, "application/json", `{"id":"req_1","error":{"type":"billing","message":"out of credit"}}`},
		{200, "application/json", `{"jsonrpc":"2.0","id":0,"error":"out of credit"}`},
		{200, "text/plain", "out of credit"},
		{200, "text/event-stream", "event: error\ndata: out of credit\n\n"},
		{402, "application/json", `{"result":null,"errors":["out of credit"]}`},
		{400, "application/json", `{"jsonrpc":"2.0","id":null,"error":{"reason":"out of credit"}}`},
		{500, "text/event-stream", `data: {"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"out of credit"}}` + "\n\n"},
		{401, "application/json", `{"message":"out of credit"}`},
	}
	site := newSite(t, on("tools/call", func(v visit) {
		f := failures[v.message.Get("id").Int()-1]
		v.send(f.status, f.label, f.body)
	}))
	s := connect(t, site.url)
	for i := range failures {
		wantError(t, s.Ask(h.Call(strconv.Itoa(i+1), "echo", "{}")), "out of credit")
	}
	wantEnd(t, s)
}

func TestIDsOverHTTP(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		id := v.message.Get("id")
		if id.Exists() {
			v.json(200, strings.Replace(v.answer(), `"id":`+id.Raw, `"id":"`+strconv.Itoa(int(int32(id.Int())))+`"`, 1))
		} else {
			v.json(200, `{"jsonrpc":"2.0","id":null,"result":{}}`)
		}
		return true
	})
	s := start(t, nil, site.url) // the handshake is our own
	h.Want(t, s.Ask(h.Call("7", "echo", `{"n":1}`)), "[id,result.structuredContent.n]", "[7,1]")
	wantEnd(t, s)
}

func TestAnswersOnTheStreamOfTheGET(t *testing.T) {
	t.Parallel()
	answers := make(chan string, 10)
	site := newSite(t, func(v visit) bool {
		switch {
		case v.name() == "GET":
			for v.stream(""); ; {
				select {
				case answer := <-answers:
					if answer == "" {
						return true
					}
					v.stream("data: " + answer + "\n\n")
				case <-v.Context().Done():
					return true
				}
			}
		case v.name() != "tools/call" && v.name() != "ping":
			return false
		case v.message.Get("params.name").Str == "cut":
			answers <- ""
		case v.message.Get("params.name").Str == "null":
			answers <- `{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"it broke"}}`
		default:
			answers <- v.answer()
		}
		v.WriteHeader(http.StatusAccepted)
		return true
	})
	s := connect(t, site.url)
	wantEcho(t, s)
	wantError(t, s.Ask(h.Call("1", "null", "{}")), "it broke")
	wantError(t, s.Ask(h.Call("1", "cut", "{}")), "no response to the request")
	wantEcho(t, s)
	wantEnd(t, s)
}

func TestAnswersInThePOSTOfHTTPSSE(t *testing.T) {
	t.Parallel()
	usual := legacy("/messages")
	site := newSite(t, func(v visit) bool {
		switch v.message.Get("params.name").Str {
		case "body":
			v.json(200, v.answer())
		case "event":
			v.stream("data: " + v.answer() + "\n\n")
		case "acknowledged":
			v.json(200, v.response(`{"ack":"received"}`))
			v.ResponseWriter.(http.Flusher).Flush()
			v.ResponseWriter = discarded{v.ResponseWriter}
			return usual(v)
		default:
			return usual(v)
		}
		return true
	})
	s := connect(t, site.url)
	for _, tool := range []string{"body", "event", "acknowledged"} {
		h.Want(t, s.Ask(h.Call("1", tool, `{"n":1}`)), "result.structuredContent.n", "1")
	}
	wantEnd(t, s)
}

// discarded is a response that has been written already.
type discarded struct{ http.ResponseWriter }

func (discarded) WriteHeader(int)             {}
func (discarded) Write(p []byte) (int, error) { return len(p), nil }

func TestASessionIDMayComeLate(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		if v.name() == "ping" {
			v.ResponseWriter.Header().Set("Mcp-Session-Id", "late")
		}
		v.json(200, v.answer())
		return true
	})
	s := connect(t, site.url)
	s.Ask(h.Request("1", "ping", "{}"))
	wantEcho(t, s)
	equal(t, "the session", site.seen("tools/call")[0].header("Mcp-Session-Id"), "late")
}

// The stream is written by r3labs/sse's server, and its client reads along.
func TestHTTPSSEWithAnIndependentServerAndClient(t *testing.T) {
	t.Parallel()
	server := r3labs.New()
	server.SplitData = true
	server.CreateStream("s")
	defer server.Close()
	server.Publish("s", &r3labs.Event{Event: []byte("ping"), Data: []byte("first")})
	server.Publish("s", &r3labs.Event{Event: []byte("endpoint"), Data: []byte("/messages")})
	site := newSite(t, func(v visit) bool {
		switch {
		case v.Method == http.MethodGet:
			server.ServeHTTP(v.ResponseWriter, v.Request)
		case v.URL.Path != "/messages":
			v.WriteHeader(http.StatusMethodNotAllowed)
		case v.answer() != "":
			server.Publish("s", &r3labs.Event{Data: []byte(strings.ReplaceAll(v.answer(), `,"`, ",\n\""))})
		}
		return true
	})
	theirs := make(chan string, 10)
	go func() {
		_ = r3labs.NewClient(site.url).SubscribeWithContext(t.Context(), "s", func(e *r3labs.Event) {
			if gjson.GetBytes(e.Data, "result.content").Exists() {
				theirs <- strings.ReplaceAll(string(e.Data), "\n", " ")
			}
		})
	}()
	site.await(t, "GET", 1)
	s := connect(t, site.url+"?stream=s")
	for _, text := range []string{"é: data: x", strings.Repeat("x", 50_000)} {
		reply := s.Ask(h.Call("1", "echo", `{"text":"`+text+`"}`))
		h.Want(t, reply, "result.structuredContent.text", text)
		equal(t, "what their client read", <-theirs, reply.Raw)
	}
	wantEnd(t, s)
}

func TestNoPartOfAURLThatMayBeSecretIsPrinted(t *testing.T) {
	t.Parallel()
	var step atomic.Int32
	site := newSite(t, func(v visit) bool {
		whole := v.URL.String() + " " + v.URL.Path + " " + v.URL.Query().Get("key")
		switch {
		case strings.Contains(v.URL.Path, "well-known"):
			panic(http.ErrAbortHandler)
		case step.Load() == 0:
			v.send(500, "text/plain", "no route for "+whole)
		case step.Load() == 1:
			v.json(404, `{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"no route for `+whole+`"}}`)
		case step.Load() == 2:
			http.Redirect(v.ResponseWriter, v.Request, "https://other.invalid"+v.URL.String(), http.StatusFound)
		default:
			v.send(401, "text/plain", whole)
		}
		return true
	})
	address := strings.Replace(site.URL, "//", "//hushuser:hushword@", 1) + "/s/hushpath/hush%20two/mcp?key=hush%2Fkey&hushbare#hushend"
	var said strings.Builder
	for _, address := range []string{address, strings.Replace(address, "hushuser:hushword@", "", 1)} {
		s := start(t, nil, address, "-debug")
		for i := range int32(4) {
			step.Store(i)
			said.WriteString(s.Ask(echo).Raw + "\n")
		}
		wantEnd(t, s)
		said.WriteString(s.Stderr())
	}
	for _, command := range []string{"login", "logout", "status"} {
		s := start(t, nil, command, address, "-debug")
		out, _ := s.Finish()
		said.WriteString(strings.Join(out, "\n") + s.Stderr())
	}
	h.WantIn(t, said.String(), site.URL+"/***/***/***/mcp")
	for line := range strings.Lines(said.String()) {
		if strings.Contains(line, "hush") {
			t.Error(line)
		}
	}
}
