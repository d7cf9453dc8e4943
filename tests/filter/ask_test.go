package filter_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

var canAsk = strings.Replace(h.Meta, "{}", `{"elicitation":{}}`, 1)

func answer(question gjson.Result, member string) string {
	return `{"jsonrpc":"2.0","id":` + question.Get("id").Raw + `,` + member + `}`
}

// retry returns the members with which a new client answers the one question of a result.
func retry(asked gjson.Result, action string) string {
	return canAsk + `,"requestState":` + asked.Get("result.requestState").Raw +
		`,"inputResponses":{` + asked.Get("result.inputRequests.@keys.0").Raw + `:{"action":"` + action + `"}}`
}

func TestAnOldClientIsAskedForEachCall(t *testing.T) {
	t.Parallel()
	log, rules := file(t, ""), file(t, `{"echo":1,"count":"ask","prompt:greet":"ask"}`)
	s := start(t, "-allow", rules, "-audit", log, "--", "mock")
	s.Handshake("2025-11-25", `{"elicitation":{"form":{}}}`)
	for _, c := range []struct{ answer, says string }{
		{`"result":{"action":"decline"}`, "the user declined"},
		{`"result":{"action":"cancel"}`, "the user cancelled"},
		{`"result":{}`, "no answer of the user's"},
		{`"error":{"code":-32601,"message":"no forms here"}`, "cannot ask the user: no forms here"},
	} {
		s.Send(h.Call("1", "count", "{}"))
		s.Send(answer(s.Next(), c.answer))
		wantError(t, s.Next(), c.says)
	}

	s.Send(h.Call("1", "count", `{"z":"a\n\nAllow \u001b[2J\u202e\udb40\udc41é","a":{"b": [1.0]}}`))
	question := s.Next()
	h.Want(t, question, "params.message", `Allow a call of this tool?

    "count"

Its arguments are:

    "z": "a\n\nAllow \u001b[2J\u202e\udb40\udc41é"
    "a": {"b":[1.0]}`)
	h.Want(t, s.Ask(h.Call("2", "echo", `{"text":"meanwhile"}`)), text, "meanwhile")
	s.Send(answer(question, `"result":{"action":"accept"}`))
	h.Want(t, s.Next(), text, "1")

	s.Send(h.Call("3", "count", "{}"))
	question = s.Next()
	s.Send(cancel("3"))
	h.Want(t, s.Next(), "params.requestId", question.Get("id").Str)
	s.Send(answer(question, `"result":{"action":"accept"}`))

	s.Send(h.Request("4", "prompts/get", `{"name":"greet"}`))
	question = s.Next()
	rewrite(t, rules, `{"count":1}`)
	s.Until("method", "notifications/resources/list_changed")
	s.Send(answer(question, `"result":{"action":"accept"}`))
	wantError(t, s.Next(), "not named in")
	h.Want(t, s.Ask(h.Call("5", "count", "{}")), text, "2")

	h.Want(t, entries(t, log), "#.verdict", `["deny","deny","deny","deny","allow","allow","ask","deny","allow"]`)
	h.Want(t, entries(t, log), "#(approval)#.[tool,server,approval]", `[["count","mock","user"]]`)
}

func TestNoAnswerMeansNo(t *testing.T) {
	t.Parallel()
	record := file(t, "")
	s := start(t, "-ask", "COUNT", "--", "mock", "-record", record)
	s.Handshake("2025-11-25", `{"elicitation":{"url":{}}}`)
	wantError(t, s.Ask(h.Call("1", "count", "{}")), "cannot ask")
	s.Send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"count"}}`)
	h.Want(t, s.Ask(h.Call("2", "count", "{}", h.Meta)), "error.code", "-32021")
	wantError(t, s.Ask(h.Call("3", "count", `{"o":{"path":1,"PATH":2}}`, canAsk)), `"PATH" twice`)
	s.Finish()
	wantNotIn(t, read(t, record), "count")

	s = start(t, "-ask", "count", "-timeout", "1ms", "--", "mock")
	s.Handshake("2025-06-18", `{"elicitation":{}}`)
	wantError(t, s.Ask(h.Call("1", "count", "{}")), "timed out")
	asked := s.Ask(h.Call("2", "count", "{}", canAsk))
	s.Ask(h.Call("3", "count", "{}")) // this takes the same limit to time out
	wantError(t, s.Ask(h.Call("4", "count", "{}", retry(asked, "accept"))), "timed out")
}

func TestANewClientsApprovalIsForOneCall(t *testing.T) {
	t.Parallel()
	for _, server := range [][]string{{"mock"}, {"mock", "-modern"}} {
		log := file(t, "")
		s := start(t, append([]string{"-ask", "*", "-audit", log, "--"}, server...)...)
		ask := func(tool, arguments string) gjson.Result {
			asked := s.Ask(h.Call("1", tool, arguments, canAsk))
			h.Want(t, asked, "result.resultType", "input_required")
			return asked
		}
		const arguments = `{"b":"é","a":1}`
		approved := retry(ask("mirror", arguments), "accept")
		got := s.Ask(h.Call("1", "mirror", `{"a":1, "b":"\u00e9"}`, approved)).Get(text).Str
		h.WantIn(t, got, `"arguments":`+arguments)
		wantNotIn(t, got, "requestState")
		wantNotIn(t, got, "inputResponses")
		h.Want(t, entries(t, log), "#.[verdict,outcome,approval]", `[["ask","input_required"],["allow","ok","user"]]`)

		wantError(t, s.Ask(h.Call("1", "mirror", arguments, approved)), "used, expired or unknown")
		wantError(t, s.Ask(h.Call("1", "mirror", `{"b":"é","a":2}`, retry(ask("mirror", arguments), "accept"))), "other arguments")
		wantError(t, s.Ask(h.Call("1", "count", "{}", retry(ask("mirror", "{}"), "accept"))), "another call")
		wantError(t, s.Ask(h.Call("1", "count", "{}", retry(ask("count", "{}"), "decline"))), "declined")
		wantError(t, s.Ask(h.Call("1", "ask", "{}", canAsk, `"requestState":"asked"`)), "used, expired or unknown")

		// The server's own question needs no second approval.
		own := s.Ask(h.Call("1", "ask", `{"message":"who?"}`, retry(ask("ask", `{"message":"who?"}`), "accept")))
		h.Want(t, own, "result.inputRequests.@values.0.params.message", "who?")
		h.Want(t, s.Ask(h.Call("1", "ask", `{"message":"who?"}`, retry(own, "decline"))), text, `{"action":"decline"}`)
		h.Want(t, s.Ask(h.Call("1", "count", "{}", retry(ask("count", "{}"), "accept"))), text, "1")
	}
}
