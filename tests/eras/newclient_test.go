package eras_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

var discover = h.Request("0", "server/discover", "{"+h.Meta+"}")

// retry returns the members with which a call answers the one question of an input_required result.
func retry(asked gjson.Result, response string) string {
	return `"requestState":` + asked.Get("result.requestState").Raw + `,"inputResponses":{` + asked.Get("result.inputRequests.@keys.0").Raw + `:` + response + `}`
}

func TestAProbeIsRefusedUnlessModernIsAskedFor(t *testing.T) {
	for _, server := range [][]string{{"--", "mock"}, {"--", "mock", "-silent"}} {
		s := filter(t, server...)
		h.Want(t, s.Ask(discover), "error.code", "-32601")
		s.Handshake("2025-11-25", "{}")
		h.Want(t, s.Ask(h.Call("1", "echo", "{}")), "result.@keys", `["content"]`)

		s = filter(t, append([]string{"-modern"}, server...)...)
		h.Want(t, s.Ask(discover), "result.[supportedVersions,resultType,ttlMs,cacheScope,"+ns+"serverInfo.name]", `[["2026-07-28"],"complete",0,"private","mock"]`)
		s.Handshake("2025-06-18", "{}") // which still gets a session of its own
		h.Want(t, s.Ask(h.Call("1", "echo", "{}")), "result.@keys", `["content"]`)
	}
}

func TestASlowStartIsNotTakenForAnEra(t *testing.T) {
	s := filter(t, "--", "sh", "-c", "sleep 0.6; exec mock -modern")
	h.Want(t, s.Ask(discover), "result.supportedVersions.0", "2026-07-28")
}

func TestNewClientIsServedFromOurSession(t *testing.T) {
	s := filter(t, "--", "mock")
	reply := s.Ask(h.Call(`"a"`, "mirror", `{"n":1.0}`, h.Meta))
	h.Want(t, reply, "result.resultType", "complete")
	h.Want(t, gjson.Parse(reply.Get(text).Str), "params", `{"name":"mirror","arguments":{"n":1.0}}`)
	h.Want(t, s.Ask(h.Request("1", "tools/list", "{"+h.Meta+"}")), "result.[ttlMs,cacheScope]", `[0,"private"]`)
	h.Want(t, s.Ask(h.Request("1", "resources/read", `{"uri":"mock://open/missing",`+h.Meta+"}")), "error.code", "-32602")
	h.Want(t, s.Ask(h.Request("1", "ping", "{"+h.Meta+"}")), "error.code", "-32601")
	h.Want(t, s.Ask(h.Request("1", "tools/list", `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2099-01-01"}}`)), "error.code", "-32022")
	h.WantIn(t, s.Ask(h.Call("1", "ask", "{}", h.Meta)).Get(text).Str, "cannot answer elicitation/create")

	s.Send(h.Call("2", "hold", "{}", h.Meta), cancel("2"))
	h.Want(t, s.Ask(h.Call("3", "status", "{}", h.Meta)), state+"cancelled.#", "1")
}

func TestEachSetOfCapabilitiesHasAServer(t *testing.T) {
	s := filter(t, "--", "mock")
	status := func(capabilities string) gjson.Result {
		return s.Ask(h.Call("1", "status", "{}", meta(capabilities, ""))).Get("result.structuredContent")
	}
	plain, first, again := status("{}"), status(`{"roots":{},"sampling":{}}`), status(`{"sampling":{}, "roots":{}}`)
	h.WantIn(t, first.Get("hello").Str, `"capabilities":{"roots":{},"sampling":{}}`)
	h.Want(t, again, "pid", first.Get("pid").Raw)
	if plain.Get("pid").Raw == first.Get("pid").Raw {
		t.Fatal("one server was told both")
	}
	if _, status := s.Finish(); status != 0 || h.Running(int(plain.Get("pid").Int())) || h.Running(int(first.Get("pid").Int())) {
		t.Fatal("a server is left, or the exit status is not 0:", status)
	}
}

func TestAQuestionGoesOnlyToTheCallThatRaisedIt(t *testing.T) {
	s, m := filter(t, "--", "mock"), meta(elicits, "")
	h.Want(t, s.Ask(h.Call("1", "ask", "{}", m, retry(s.Ask(h.Call("0", "ask", "{}", m)), accepted))), text, accepted)
	s.Send(h.Call("1", "ask", `{"message":"first"}`, m), h.Call("2", "ask", `{"message":"second"}`, m))
	first := s.Next()
	h.Want(t, first, "[id,result.resultType,result.inputRequests.*.params.message]", `[1,"input_required","first"]`)
	h.Want(t, s.Ask(h.Request("3", "prompts/list", "{"+m+"}")), "result.prompts.#", "2")
	h.Want(t, s.Ask(h.Call("4", "echo", "{}", m, retry(first, "{}"))), "error.code", "-32602")

	again := s.Ask(h.Call("5", "ask", "{}", m, `"requestState":`+first.Get("result.requestState").Raw))
	h.Want(t, again, "result.inputRequests.*.params.message", "first")
	h.Want(t, s.Ask(h.Call("6", "ask", "{}", m, retry(first, accepted))), "error.code", "-32602")
	h.Want(t, s.Ask(h.Call("7", "ask", "{}", m, retry(again, accepted))), text, accepted)
	h.Want(t, s.Next(), "[id,result.inputRequests.*.params.message]", `[2,"second"]`)
}

func TestACancelledCallPassesOnItsTurn(t *testing.T) {
	s, m := filter(t, "--", "mock"), meta(elicits, "")
	s.Send(h.Call("1", "hold", "{}", m), h.Call("2", "count", "{}", m), h.Call("3", "count", "{}", m), cancel("2"), cancel("1"))
	h.Want(t, s.Next(), "[id,"+text+"]", `[3,"1"]`)
}

func TestADemandForAVisitBecomesAQuestion(t *testing.T) {
	s, m := filter(t, "--", "mock"), meta(`{"elicitation":{"url":{}}}`, "")
	const demand = `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32042,"message":"","data":{"elicitations":[{"mode":"url","url":"u","elicitationId":"e"}]}}}` + "\n"
	asked := s.Ask(h.Call("1", "print", `{"text":`+strconv.Quote(demand)+`}`, m))
	h.Want(t, asked, "result.inputRequests.*.params", `{"mode":"url","url":"u"}`)
	responses := `"inputResponses":{` + asked.Get("result.inputRequests.@keys.0").Raw
	h.Want(t, s.Ask(h.Call("2", "count", "{}", m, responses+`:{"action":"decline"}}`)), "error.code", "-32603")
	h.Want(t, s.Ask(h.Call("3", "count", "{}", m, responses+`:{"action":"accept"}}`)), text, "1")
}

func TestNewClientGetsTheLogsThatItAsksFor(t *testing.T) {
	s := filter(t, "--", "mock")
	for _, c := range []struct {
		level string
		logs  []string
	}{{"debug", []string{"small", "big"}}, {"warning", []string{"big"}}, {"", nil}} {
		more := ""
		if c.level != "" {
			more = `,"io.modelcontextprotocol/logLevel":"` + c.level + `"`
		}
		s.Send(h.Call("1", "log", "{}", meta("{}", more)))
		for _, data := range c.logs {
			h.Want(t, s.Next(), "params.data", data)
		}
		h.Want(t, s.Next(), text, "logged")
	}
}

func TestListensShareTheSessionsSubscriptions(t *testing.T) {
	s := filter(t, "--", "mock")
	listen := func(id, filter string) gjson.Result {
		s.Send(h.Request(id, "subscriptions/listen", `{"notifications":`+filter+`,`+h.Meta+`}`))
		return s.Next()
	}
	const watch = `{"resourceSubscriptions":["mock://open/a"]}`
	h.Want(t, listen("1", `{"toolsListChanged":true,"promptsListChanged":true}`), "params.notifications", `{"toolsListChanged":true}`)
	h.Want(t, listen("2", watch), "params.notifications", watch)
	listen("3", watch)
	s.Send(cancel("2"), h.Call("4", "add_tool", "{}", h.Meta), h.Call("5", "touch", `{"uri":"mock://open/a"}`, h.Meta))
	h.Want(t, s.Next(), "[method,params."+ns+"subscriptionId]", `["notifications/tools/list_changed",1]`)
	h.Want(t, s.Next(), "id", "4")
	h.Want(t, s.Next(), "[method,params."+ns+"subscriptionId]", `["notifications/resources/updated",3]`)
	h.Want(t, s.Next(), "id", "5")
	for _, uri := range []string{"mock://open/ab", "mock://open/a/part"} {
		s.Send(h.Call(`"`+uri+`"`, "print", `{"text":`+strconv.Quote(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"`+uri+`"}}`+"\n")+`}`, h.Meta))
	}
	h.Want(t, s.Next(), "params.uri", "mock://open/a/part")
	s.Send(cancel("3"))
	h.Want(t, s.Ask(h.Call("6", "status", "{}", h.Meta)), state+"subscribed", "0")
}

func TestAServerThatDiesOfAProbeIsStartedAgain(t *testing.T) {
	for _, server := range [][]string{{"--", "mock", "-touchy"}, {"--", "mock", "-touchy", "-silent"}} {
		s := filter(t, server...)
		h.Want(t, s.Ask(h.Call("1", "count", "{}", h.Meta)), text, "1")
		h.WantIn(t, s.Ask(h.Call("2", "crash", "{}", h.Meta)).Get("error.message").Str, "exit status 3")
		if _, status := s.Wait(); status != 3 {
			t.Fatal("exit status", status)
		}

		s = filter(t, server...)
		h.Want(t, s.Ask(discover), "error.code", "-32601")
		s.Handshake("2025-11-25", "{}")
		h.Want(t, s.Ask(h.Call("1", "count", "{}")), text, "1")

		s = filter(t, server...)
		s.Ask(discover)
		h.Want(t, s.Ask(h.Call("1", "count", "{}", h.Meta)), text, "1")
	}
	s := filter(t, "--", "sh", "-c", "read probe; exit 5")
	h.WantIn(t, s.Ask(h.Call("1", "count", "{}", h.Meta)).Get("error.message").Str, "exit status 5")
	if _, status := s.Wait(); status != 5 {
		t.Fatal("exit status", status)
	}
}

// The calls are sent on when the server has set its level, and not by the reader that it needs.
func TestLargeCallsThatWaitedDoNotJamTheServer(t *testing.T) {
	s, big := filter(t, "--", "sh", "-c", `{ for _ in 1 2 3; do read -r line; echo "$line"; done; sleep 0.3; cat; } | mock`), strings.Repeat("x", 1<<19)
	for id := range 6 {
		s.Send(h.Call(strconv.Itoa(id), "echo", `{"text":"`+big+`"}`, meta("{}", `,"io.modelcontextprotocol/logLevel":"debug"`)))
	}
	for range 6 {
		h.Want(t, s.Next(), text, big)
	}
}
