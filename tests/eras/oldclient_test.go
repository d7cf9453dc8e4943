package eras_test

import (
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

// oldClient is a session of an old revision with a server that has only the new one.
func oldClient(t *testing.T, revision, capabilities string) *h.Session {
	t.Helper()
	s := filter(t, "--", "mock", "-modern")
	greeting := s.Handshake(revision, capabilities)
	h.Want(t, greeting, "result.[serverInfo.name,instructions,capabilities.tools.listChanged]", `["mock","A server for tests.",true]`)
	return s
}

func TestOldClientsSessionGoesInEachRequest(t *testing.T) {
	s := oldClient(t, "2025-11-25", `{"roots":{"listChanged":true},"tasks":{},"sampling":{}}`)
	h.Want(t, s.Ask(h.Request("1", "ping", "{}")), "result", "{}")
	h.Want(t, s.Ask(h.Request("1", "logging/setLevel", `{"level":"loud"}`)), "error.code", "-32602")
	s.Ask(h.Request("1", "logging/setLevel", `{"level":"debug"}`))
	reply := s.Ask(h.Call("9007199254740993", "mirror", `{"n":1.0}`))
	h.Want(t, reply, "result.@keys", `["content"]`)
	got := gjson.Get(reply.Get(text).Str, "params")
	h.Want(t, got, ns+"clientCapabilities", `{"roots":{},"sampling":{}}`)
	h.Want(t, got, ns+"clientInfo.name", "test")
	h.Want(t, got, ns+"logLevel", "debug")
	h.Want(t, got, "arguments", `{"n":1.0}`)
	h.Want(t, s.Ask(h.Request("2", "resources/read", `{"uri":"mock://open/missing"}`)), "error.code", "-32002")
}

func TestOldClientNeedNotWaitForTheHandshake(t *testing.T) {
	s := filter(t, "--", "mock", "-modern")
	s.Send(h.Request("1", "initialize", `{"protocolVersion":"1999-01-01","capabilities":{}}`), h.Initialized, h.Call("2", "echo", `{"text":"hi"}`))
	h.Want(t, s.Next(), "result.protocolVersion", "2025-11-25")
	h.Want(t, s.Next(), text, "hi")
}

func TestOldClientGetsContentThatItKnows(t *testing.T) {
	const members = `"content":[{"type":"audio","data":"","mimeType":"audio/wav"},{"type":"resource_link","uri":"a://b","name":"b"}],"structuredContent":[1]`
	for revision, types := range map[string]string{
		"2024-11-05": `["text","text"]`, "2025-03-26": `["audio","text"]`, "2025-06-18": `["audio","resource_link"]`,
	} {
		s := oldClient(t, revision, "{}")
		reply := s.Ask(h.Call("1", "result", `{"members":`+strconv.Quote(members)+`}`))
		h.Want(t, reply, "result.content.#.type", types)
		h.Want(t, reply, "result.structuredContent", "")
		h.WantIn(t, reply.Raw, "a://b")
		h.Want(t, s.Ask(h.Call("2", "result", `{"members":"\"content\":[],\"structuredContent\":42"}`)), text, "42")
	}
}

func TestOldClientIsAskedByRequests(t *testing.T) {
	s := oldClient(t, "2025-11-25", `{"elicitation":{"url":{}},"roots":{}}`)
	s.Send(h.Call("1", "ask", `{"method":"roots/list","params":{}}`))
	roots := s.Until("method", "roots/list")
	s.Send(h.Call("2", "ask", `{"method":"elicitation/create","params":{"mode":"url","url":"https://example.com","message":"go"}}`))
	visit := s.Until("method", "elicitation/create")
	if !visit.Get("params.elicitationId").Exists() {
		t.Fatal(visit.Raw)
	}
	s.Send(answer(visit.Get("id").Raw, accepted))
	h.Want(t, s.Next(), "[id,"+text+"]", `[2,`+strconv.Quote(accepted)+`]`)

	s.Send(`{"jsonrpc":"2.0","id":` + roots.Get("id").Raw + `,"error":{"code":-1,"message":"no roots here"}}`)
	h.WantIn(t, s.Until("id", "1").Get("error.message").Str, "no roots here")
	h.WantIn(t, s.Ask(h.Call("3", "ask", `{"method":"sampling/createMessage","params":{}}`)).Get("error.message").Str, "needs sampling")

	s.Send(h.Call("4", "ask", "{}"))
	question := s.Next()
	s.Send(cancel("4"))
	h.Want(t, s.Next(), "params.requestId", question.Get("id").Str)
	s.Send(answer(question.Get("id").Raw, accepted), h.Call("5", "hold", "{}"), cancel("5"), h.Call("6", "status", "{}"))
	h.Want(t, s.Next(), state+"cancelled", "[5]")
}

func TestOldClientIsNotified(t *testing.T) {
	s := oldClient(t, "2025-06-18", "{}")
	h.Want(t, s.Ask(h.Request("1", "resources/subscribe", `{"uri":"mock://open/a"}`)), "result", "{}")
	s.Send(h.Call("2", "touch", `{"uri":"mock://open/a"}`), h.Call("3", "add_tool", "{}"))
	h.Want(t, s.Next(), "params", `{"uri":"mock://open/a"}`)
	h.Want(t, s.Next(), "id", "2")
	h.Want(t, s.Next(), "[method,params]", `["notifications/tools/list_changed",{}]`)
	h.Want(t, s.Next(), "id", "3")
	s.Ask(h.Request("4", "resources/unsubscribe", `{"uri":"mock://open/a"}`))
	s.Send(h.Call("5", "touch", `{"uri":"mock://open/a"}`))
	h.Want(t, s.Next(), "id", "5")
	h.Want(t, s.Ask(h.Call("6", "status", "{}")), state+"listens", "1")
}
