package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	serverInfo   = `{"name":"mock","version":"1"}`
	capabilities = `"capabilities":{"tools":{"listChanged":true},"prompts":{},"resources":{"subscribe":true},"logging":{},"completions":{}}`
)

var oldMethods = map[string]func(gjson.Result){
	"initialize": func(m gjson.Result) {
		if state.hello.Exists() {
			log.Fatal("mock: initialized twice")
		}
		state.hello = m
		reply(m, `"protocolVersion":`+quote(min(m.Get("params.protocolVersion").Str, "2025-11-25"))+`,"serverInfo":`+serverInfo+`,`+greeting())
	},
	"ping":                  func(m gjson.Result) { reply(m, "") },
	"logging/setLevel":      func(m gjson.Result) { state.level = m.Get("params.level").Str; reply(m, "") },
	"resources/subscribe":   func(m gjson.Result) { state.subscribed[m.Get("params.uri").Str] = true; reply(m, "") },
	"resources/unsubscribe": func(m gjson.Result) { delete(state.subscribed, m.Get("params.uri").Str); reply(m, "") },
}

var modernMethods = map[string]func(gjson.Result){
	"server/discover": func(m gjson.Result) {
		reply(m, `"supportedVersions":["2026-07-28"],`+greeting()+`,"_meta":{"io.modelcontextprotocol/serverInfo":`+serverInfo+`}`)
	},
	"subscriptions/listen": func(m gjson.Result) {
		state.listens[m.Get("id").Raw] = m.Get("params.notifications")
		notify("subscriptions/acknowledged", `"notifications":`+m.Get("params.notifications").Raw+`,`+tag(m.Get("id").Raw))
	},
}

func tag(id string) string { return `"_meta":{"io.modelcontextprotocol/subscriptionId":` + id + `}` }

var methods = map[string]func(gjson.Result){
	"tools/list": listTools,
	"tools/call": callTool,
	"prompts/list": func(m gjson.Result) {
		reply(m, `"prompts":[{"name":"greet"},{"name":"secret"}]`)
	},
	"prompts/get": func(m gjson.Result) {
		reply(m, `"messages":[{"role":"user","content":{"type":"text","text":`+m.Get("params.name").Raw+`}}]`)
	},
	"resources/list": func(m gjson.Result) {
		reply(m, `"resources":[{"uri":"mock://open/a","name":"a"},{"uri":"mock://secret/b","name":"b"}]`)
	},
	"resources/templates/list": func(m gjson.Result) {
		reply(m, `"resourceTemplates":[{"uriTemplate":"mock://open/{name}","name":"open"},{"uriTemplate":"mock://secret/{name}","name":"secret"}]`)
	},
	"resources/read": func(m gjson.Result) {
		switch uri := m.Get("params.uri"); {
		case !strings.HasSuffix(uri.Str, "/missing"):
			reply(m, `"contents":[{"uri":`+uri.Raw+`,"text":`+quote("text of "+uri.Str)+`}]`)
		case *modern:
			fail(m, -32602, "resource not found", `,"data":{"uri":`+uri.Raw+`}`)
		default:
			fail(m, -32002, "resource not found", `,"data":{"uri":`+uri.Raw+`}`)
		}
	},
	"completion/complete": func(m gjson.Result) { reply(m, `"completion":{"values":["one"]}`) },
}

func listTools(m gjson.Result) {
	var entries []string
	for _, t := range tools {
		entries = append(entries, fmt.Sprintf(`{"name":%q,"description":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%t}}`,
			t.name, t.description, t.readOnly))
	}
	for _, t := range defined("tools").Array() {
		entries = append(entries, t.Raw)
	}
	for i := range *fillers {
		entries = append(entries, fmt.Sprintf(`{"name":"filler_%d","inputSchema":{"type":"object"}}`, i))
	}
	from, more := int(m.Get("params.cursor").Int()), ""
	to := min(from+*pageSize, len(entries))
	if to < len(entries) {
		more = fmt.Sprintf(`,"nextCursor":"%d"`, to)
	}
	reply(m, `"tools":[`+strings.Join(entries[from:to], ",")+`]`+more)
}
