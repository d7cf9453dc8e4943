package filter_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

var mark = regexp.MustCompile(`\n?\[(?:cut|left out): .*; call (\w+) with (\{.*\}) for the next part\]$`)

// readAll follows the marks from the first part of an output to its end.
func readAll(t *testing.T, s *h.Session, part string, call func(id, tool, arguments string, more ...string) string) string {
	t.Helper()
	next := mark.FindStringSubmatch(part)
	if next == nil {
		return part
	}
	return strings.TrimSuffix(part, next[0]) + readAll(t, s, s.Ask(call("9", next[1], next[2])).Get(text).Str, call)
}

func TestNoOutputIsLost(t *testing.T) {
	t.Parallel()
	s := open(t, "-only", "echo", "-only", "result", "-max-output", "10", "--", "mock", "-page", "9")
	h.Want(t, s.Ask(h.Request("1", "tools/list", "{}")), "result.tools.#.name", `["echo","result"]`)
	h.Want(t, s.Ask(h.Request("1", "tools/list", `{"cursor":"9"}`)), "result.tools.#.name", `["read_more"]`)

	whole := strings.Repeat("a€😀\n", 9)
	first := s.Ask(h.Call("2", "echo", `{"text":`+quote(whole)+`}`)).Get(text).Str
	if got := readAll(t, s, first, h.Call); got != whole {
		t.Fatalf("got %q", got)
	}

	members := `"content":[{"type":"text","text":"12345678"},{"type":"text","text":"abcdef"},` +
		`{"type":"resource","resource":{"uri":"a:b","text":"last"}}],"structuredContent":{"only":"here"}`
	parts := s.Ask(h.Call("3", "result", `{"members":`+quote(members)+`}`)).Get("result.content.#.text").Array()
	if got := readAll(t, s, parts[1].Str, h.Call) + readAll(t, s, parts[2].Str, h.Call); got != "abcdef\nlast"+`{"only":"here"}` {
		t.Fatalf("got %q", got)
	}

	asked := mark.FindStringSubmatch(first)[2]
	h.WantIn(t, s.Ask(h.Call("4", "read_more", strings.Replace(asked, `":1`, `":9999`, 1))).Get(text).Str, "offset must be")
	other := start(t, "-max-output", "10", "--", "mock", "-modern")
	h.WantIn(t, other.Ask(h.Call("1", "read_more", asked, h.Meta)).Get(text).Str, "unknown in this conversation")
	for i := range 100 {
		s.Send(h.Call(strconv.Itoa(100+i), "echo", `{"text":"more than ten bytes"}`))
	}
	s.Until("id", "199")
	expired := s.Ask(h.Call("5", "read_more", asked))
	h.Want(t, expired, "result.isError", "true")
	h.WantIn(t, expired.Get(text).Str, "has expired")
}

func TestAServersOwnReadMoreStaysItsOwn(t *testing.T) {
	t.Parallel()
	results := `{"tasks/get":{"taskId":"t","status":"completed","result":{"content":[{"type":"text","text":"` +
		strings.Repeat("x", 150) + `"}]}}}`
	s := open(t, "-max-output", "100", "--", "mock", "-define", file(t, `{"tools":[{"name":"read_more"}],"results":`+results+`}`))
	h.WantIn(t, s.Ask(h.Request("1", "tools/list", "{}")).Get("result.tools.#.name").Raw, `"read_more","read_more_output"]`)
	h.WantIn(t, s.Ask(h.Call("2", "read_more", "{}")).Get(text).Str, `"name":"read_more"`)
	first := s.Ask(h.Request("3", "tasks/get", `{"taskId":"t"}`)).Get("result." + text).Str
	if got := readAll(t, s, first, h.Call); got == first || got != strings.Repeat("x", 150) {
		t.Fatalf("got %q", got)
	}
}
