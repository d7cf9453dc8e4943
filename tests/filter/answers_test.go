package filter_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestACrashAnswersEachOpenRequestOnce(t *testing.T) {
	s := open(t, "--", "mock")
	s.Send(h.Call("1", "hold", "{}"), h.Call(`"1"`, "hold", "{}"), h.Call("2", "hold", "{}"),
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`, h.Call("3", "crash", "{}"))
	rest, status := s.Wait()
	all := gjson.Parse("[" + strings.Join(rest, ",") + "]")
	h.Want(t, all, "#.id", `[1,"1",3]`)
	h.Want(t, all, "1.error.message", "mock ended with exit status 3")
	if status != 3 {
		t.Fatal("exit status", status)
	}
}

func TestRubbishFailsItsOwnCallOnly(t *testing.T) {
	s := open(t, "-max-message", "100K", "--", "mock")
	s.Send(h.Call("1", "hold", "{}"))
	printing := func(line string) gjson.Result { return s.Ask(h.Call("2", "print", `{"text":`+quote(line+"\n")+`}`)) }
	for line, cause := range map[string]string{
		`{"jsonrpc":"2.0","id":$ID,"result":{"x":NaN}}`: "not valid JSON",
		`{"id":$ID,"result":{}}`:                        `lacks "jsonrpc"`,
		`{"jsonrpc":"2.0","id":$ID}`:                    "neither a method nor a result",
		`{"jsonrpc":"2.0","id":$ID,"result":` + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + "}": "limit of 1000",
	} {
		h.WantIn(t, printing(line).Get("error.message").Str, cause)
	}
	h.WantIn(t, s.Ask(h.Call("3", "blob", `{"bytes":300000}`)).Get("error.message").Str, "-max-message")
	h.WantIn(t, s.Ask(h.Call("4", "echo", `{"text":"`+strings.Repeat("x", 300000)+`"}`)).Get("error.message").Str, "-max-message")

	answer := `{"jsonrpc":"2.0","id":$ID,"result":{"ok":1}}`
	h.Want(t, printing("a banner\n"+`{"level":"info","id":2,"msg":"a log"}`+"\nworking..."+answer+"\n"+answer), "result.ok", "1")
	s.Send(h.Call("5", "release", "{}"))
	rest, _ := s.Finish()
	h.Want(t, gjson.Parse("["+strings.Join(rest, ",")+"]"), "#.id", "[1,5]")
	h.WantIn(t, s.Stderr(), "a banner\n"+`{"level":"info","id":2,"msg":"a log"}`+"\nworking...\n")
}

func TestAnAnswerThatNamesNoRequestFailsAll(t *testing.T) {
	t.Parallel()
	s := open(t, "--", "mock")
	s.Send(h.Call("1", "print", `{"text":"{\"jsonrpc\":\"2.0\",\"result\":{\n"}`))
	h.WantIn(t, s.Next().Get("error.message").Str, "names no request")
}

func TestNoCallWaitsBehindAnother(t *testing.T) {
	s := open(t, "-deny", "x", "-timeout", "10m", "--", "mock")
	s.Send(h.Call("1", "hold", "{}"), h.Call("1", "echo", "{}"), h.Call("2", "echo", `{"text":"first"}`))
	h.WantIn(t, s.Next().Get("error.message").Str, "still open")
	h.Want(t, s.Next(), text, "first")
}

func TestLargeMessagesCrossInBothDirectionsAtOnce(t *testing.T) {
	s, big := open(t, "--", "mock"), strings.Repeat("x", 1<<20)
	for _, id := range []string{"1", "2", "3", "4"} {
		s.Send(h.Call(id, "echo", `{"text":"`+big+`"}`))
	}
	for range 4 {
		h.Want(t, s.Next(), text, big)
	}
}

func TestAQuestionFailsOnceTheInputHasEnded(t *testing.T) {
	s := open(t, "--", "mock")
	s.Send(h.Call("1", "ask", "{}"))
	h.Want(t, s.Next(), "method", "elicitation/create")
	rest, _ := s.Finish()
	h.WantIn(t, strings.Join(rest, "\n"), "cannot answer")
}

func TestATimeoutCancelsTheCall(t *testing.T) {
	s := open(t, "-timeout", "50ms", "--", "mock")
	h.WantIn(t, s.Ask(h.Call("1", "hold", "{}")).Get("error.message").Str, "-timeout")
	h.Eventually(t, "the server is told", func() bool {
		return strings.HasPrefix(s.Ask(h.Call("2", "status", "{}")).Get("result.structuredContent.cancelled").Raw, "[1")
	})
}
