package http_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// unsized posts body with no Content-Length.
func (c client) unsized(body string) *response {
	c.web = &http.Client{Transport: chunking{c.web.Transport}}
	return c.post(body)
}

type chunking struct{ http.RoundTripper }

func (c chunking) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.ContentLength, r.Body = -1, io.NopCloser(r.Body)
	return c.RoundTripper.RoundTrip(r)
}

func TestLimitIsExactWithAndWithoutALength(t *testing.T) {
	t.Parallel()
	for limit, size := range map[string]int{"100K": 100 << 10, "256K": 256 << 10, "1M": 1 << 20} {
		c := serve(t, "-max-message", limit, "--", "mock").session()
		padded := func(size int) string {
			const start, end = `{"method":"ping",`, `"jsonrpc":"2.0","id":5}`
			return start + strings.Repeat(" ", size-len(start+end)) + end
		}
		for _, post := range []func(string) *response{c.post, c.unsized} {
			h.Want(t, post(padded(size)).status(200).answer(), "result", "{}")
			h.Want(t, post(padded(size+1)).refused(413, "-max-message"), "id", "5")
			h.Want(t, post(padded(8*size)).refused(413, "-max-message"), "id", "5")
		}
	}
}

// The TypeScript SDK writes the id last.
func TestAnswerOverTheLimitFailsItsQuestion(t *testing.T) {
	t.Parallel()
	c := serve(t, "-max-message", "100K", "--", "mock").session()
	r := c.post(h.Call("1", "ask", "{}"))
	c.post(`{"result":{"x":"` + strings.Repeat("x", 1<<20) + `"},"jsonrpc":"2.0","id":` + r.next().Get("id").Raw + `}`).status(413)
	h.WantIn(t, r.answer().Get("result.content.0.text").Str, "-max-message")
}

func TestHeadersAreBounded(t *testing.T) {
	t.Parallel()
	s := serve(t, "--", "mock")
	h.Want(t, s.with("X", strings.Repeat("x", 63<<10)).health(), "status", "ok")
	s.with("X", strings.Repeat("x", 80<<10)).do("GET", "/healthz", "").status(431)
}
