package filter_test

import (
	"fmt"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// many returns n items, each made by format from its number, with commas between.
func many(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestTheRecordOfAHugeCallIsCut(t *testing.T) {
	log := file(t, "")
	open(t, "-audit", log, "--", "mock").Ask(h.Call("1", strings.Repeat("é", 1001), "{"+many(1001, `"%d":1`)+"}"))
	h.Want(t, entries(t, log), "0.tool", strings.Repeat("é", 1000))
	h.Want(t, entries(t, log), "0.arguments.#", "1000")
}

func TestAServerCannotAskWithoutBound(t *testing.T) {
	s := start(t, "--", "mock", "-modern")
	s.Handshake("2025-11-25", `{"roots":{}}`)
	asking := `{"jsonrpc":"2.0","id":$ID,"result":{"resultType":"input_required","inputRequests":{` + many(1001, `"%d":{"method":"roots/list"}`) + "}}}\n"
	s.Send(h.Call("1", "print", `{"text":`+quote(asking)+`}`))
	h.WantIn(t, s.Next().Get("error.message").Str, "limit of 1000 questions")
}

func TestANewClientCannotStateWithoutBound(t *testing.T) {
	s := start(t, "--", "mock")
	huge := strings.Replace(h.Meta, "{}", `{"x":"`+strings.Repeat("x", 1<<20)+`"}`, 1)
	h.WantIn(t, s.Ask(h.Call("1", "echo", "{}", huge)).Get("error.message").Str, "limit of 1 MiB")
	s.Send(h.Request("2", "subscriptions/listen", `{"notifications":{"resourceSubscriptions":[`+many(10_001, `"mock://%d"`)+`]},`+h.Meta+`}`))
	h.Want(t, s.Next(), "params.notifications.resourceSubscriptions.#", "10000")
}
