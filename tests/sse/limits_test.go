package sse

import (
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// endless writes start, and then goes on until the reader leaves.
func endless(w io.Writer, start string) {
	more := strings.Repeat("x", 1<<20)
	for _, err := io.WriteString(w, start); err == nil; {
		_, err = io.WriteString(w, more)
	}
}

func TestAnswerWithNoEndFailsItsCallByName(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]func(visit){
		"raise it with -max-message":   func(v visit) { endless(v.ResponseWriter, `{"result":"`) },
		"raise that with -max-message": func(v visit) { v.stream("id: 1\n\n"); endless(v.ResponseWriter, "data: ") },
		"headers exceeded":             func(v visit) { v.ResponseWriter.Header().Set("X", strings.Repeat("x", 300<<10)) },
		"500 Internal Server Error":    func(v visit) { v.WriteHeader(http.StatusInternalServerError); v.stream(""); v.hold() },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			s := connect(t, newSite(t, on("tools/call", answer)).url, "-max-message", "1M")
			wantError(t, s.Ask(echo), want)
			h.Want(t, s.Ask(h.Request("2", "ping", "{}")), "result", "{}")
		})
	}
}

// Compression is asked for only beyond loopback, and so here of a proxy.
func TestCompressedAnswerIsLimitedByItsFullSize(t *testing.T) {
	t.Parallel()
	proxy := newSite(t, on("tools/call", func(v visit) {
		v.ResponseWriter.Header().Set("Content-Encoding", "gzip")
		w := gzip.NewWriter(v.ResponseWriter)
		defer w.Close()
		if v.message.Get("params.name").Str == "bomb" {
			endless(w, `{"result":"`)
		}
		_, _ = io.WriteString(w, v.answer())
	}))
	s := start(t, []string{"HTTP_PROXY=" + proxy.URL}, "http://mcp.invalid/mcp", "-allow-http", "-max-message", "1M")
	wantError(t, s.Ask(h.Call("1", "bomb", "{}")), "-max-message")
	wantEcho(t, s)
}

func TestCookiesDoNotPileUp(t *testing.T) {
	t.Parallel()
	site := newSite(t, func(v visit) bool {
		http.SetCookie(v.ResponseWriter, &http.Cookie{Name: "steady", Value: "1"})
		if id := v.message.Get("id"); id.Int() > 0 {
			http.SetCookie(v.ResponseWriter, &http.Cookie{Name: "c" + id.Raw, Value: strings.Repeat("x", 100<<10), Path: "/" + id.Raw})
		} else if id.Int() == -1 {
			http.SetCookie(v.ResponseWriter, &http.Cookie{Name: "first", Value: "1"})
		}
		return false
	})
	s := connect(t, site.url)
	for id := -1; id < 16; id++ {
		s.Ask(h.Request(strconv.Itoa(id), "ping", "{}"))
	}
	wantEcho(t, s)
	h.WantIn(t, site.seen("ping")[5].header("Cookie"), "first=1")
	equal(t, "the cookies", site.seen("tools/call")[0].header("Cookie"), "steady=1")
}

func TestNoSpellingOfLoopbackIsProxied(t *testing.T) {
	t.Parallel()
	site, proxy := newSite(t, nil), newSite(t, nil)
	for _, host := range []string{"LOCALHOST", "0.0.0.0"} {
		wantEcho(t, start(t, []string{"HTTP_PROXY=" + proxy.URL}, strings.Replace(site.url, "127.0.0.1", host, 1)))
	}
	proxy.wantSeen(t, "", 0)
}
