package filter_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	h "mcpipe/tests/harness"
)

var (
	space   = rapid.SampledFrom([]string{"", "", " ", "\t "})
	strText = rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{
		"a", "id", "é", "😀", "\u2028", "<&>", `\u00e9`, `\ud83d\ude00`, `\"`, `\\`, `\/`, `\n`, `\u0000`, "}", "]",
	})), func(parts []string) string { return `"` + strings.Join(parts, "") + `"` })
	scalar = rapid.OneOf(strText, rapid.SampledFrom([]string{
		"null", "true", "0", "-0", "1.0", "1E+2", "1e400", "9007199254740993", "0.1000000000000000000001",
	}))
)

// value draws JSON as no encoder would write it again.
func value(t *rapid.T, depth int) string {
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	if depth == 0 || kind < 2 {
		return scalar.Draw(t, "scalar")
	}
	items := make([]string, rapid.IntRange(0, 3).Draw(t, "size"))
	for i := range items {
		if items[i] = value(t, depth-1); kind == 3 {
			items[i] = strText.Draw(t, "key") + space.Draw(t, "space") + ":" + items[i]
		}
	}
	if kind == 3 {
		return object(t, items...)
	}
	return "[" + strings.Join(items, ","+space.Draw(t, "space")) + "]"
}

func object(t *rapid.T, members ...string) string {
	return "{" + space.Draw(t, "space") + strings.Join(rapid.Permutation(members).Draw(t, "order"), space.Draw(t, "space")+",") + "}"
}

func quote(s string) string {
	text, _ := json.Marshal(s)
	return string(text)
}

// TestMessagesKeepTheirBytes sends odd requests, and has the server send odd
// notifications and responses, with no rules and with rules that touch none.
func TestMessagesKeepTheirBytes(t *testing.T) {
	for _, rules := range [][]string{nil, {"-deny", "get_secret"}} {
		s, n := open(t, append(rules, "--", "mock")...), 0
		rapid.Check(t, func(t *rapid.T) {
			n++
			id := rapid.SampledFrom([]string{"%", `"%"`, `"\u0061%"`, "9007199254740993%"}).Draw(t, "id")
			id = strings.Replace(id, "%", strconv.Itoa(n), 1)
			envelope := func(members ...string) string {
				return space.Draw(t, "space") + object(t, append(members, `"jsonrpc":"2.0"`, `"extra":`+value(t, 2))...)
			}
			request := strings.TrimSpace(envelope(`"id": `+id, `"method":"tools\/call"`, `"params":`+object(t, `"name":"mirror"`, `"arguments":`+value(t, 3))))
			if got := s.Ask(request).Get(text).Str; got != request {
				t.Fatalf("the server got\n%s\nnot\n%s", got, request)
			}
			lines := []string{envelope(`"method":"vendor/thing"`, `"params":`+value(t, 3)), envelope(`"id":`+id, `"result":`+value(t, 3))}
			s.Send(h.Call(id, "print", `{"text":`+quote(strings.Join(lines, "\n")+"\n")+`}`))
			for _, want := range lines {
				if got := s.Next().Raw; got != want {
					t.Fatalf("the client got\n%s\nnot\n%s", got, want)
				}
			}
		})
	}
}

func TestAnUntranslatedSessionAddsNoMessage(t *testing.T) {
	sent := []string{
		h.Request("1", "server/discover", "{"+h.Meta+"}"),
		h.Request("2", "initialize", `{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"c","version":"1"}}`),
		h.Initialized,
		h.Request("3", "tools/list", "{}"),
		h.Call("4", "echo", "{}"),
	}
	record := file(t, "")
	s := start(t, "-read-only", "--", "mock", "-record", record)
	h.Want(t, s.Ask(sent[0]), "error.code", "-32601")
	s.Ask(sent[1])
	s.Send(sent[2])
	s.Ask(sent[3])
	s.Ask(sent[4])
	var got []string
	for line := range strings.Lines(read(t, record)) {
		if !strings.Contains(line, `"ping"`) { // which a slow start draws
			got = append(got, strings.TrimSpace(line))
		}
	}
	if strings.Join(got, "\n") != strings.Join(sent, "\n") {
		t.Fatalf("the server got\n%s", strings.Join(got, "\n"))
	}
}
