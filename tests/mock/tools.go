package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

type tool struct {
	name, description string
	readOnly          bool
	run               func(m, args gjson.Result)
}

var tools []tool

func init() {
	tools = []tool{
		{"echo", "Returns text.", true, func(m, args gjson.Result) { text(m, args.Get("text").String()) }},
		{"mirror", "Returns the request as it came.", true, func(m, _ gjson.Result) { text(m, strings.TrimSuffix(m.Raw, "\n")) }},
		{"blob", "Returns that many bytes.", true, func(m, args gjson.Result) { text(m, strings.Repeat("x", int(args.Get("bytes").Int()))) }},
		{"result", "Returns members as those of its result.", true, func(m, args gjson.Result) { reply(m, args.Get("members").Str) }},
		{"print", "Writes text to its output, with $ID replaced, and no answer.", true, func(m, args gjson.Result) {
			fmt.Print(strings.ReplaceAll(args.Get("text").Str, "$ID", m.Get("id").Raw))
		}},
		{"status", "Returns the server's state.", true, status},
		{"get_secret", "Returns what rules should hide.", false, func(m, _ gjson.Result) { text(m, "SECRET") }},
		{"run_command", "Runs a shell command, or so it says.", false, func(m, _ gjson.Result) { text(m, "ran") }},
		{"count", "Counts its calls.", false, func(m, _ gjson.Result) { state.counter++; text(m, strconv.Itoa(state.counter)) }},
		{"sleep", "Answers after ms.", false, func(m, args gjson.Result) {
			time.AfterFunc(time.Duration(args.Get("ms").Int())*time.Millisecond, func() { text(m, "slept") })
		}},
		{"hold", "Reports progress, and answers once release is called.", false, func(m, _ gjson.Result) {
			progress(m, 1)
			state.held = append(state.held, m)
		}},
		{"release", "Ends the calls of hold.", false, release},
		{"crash", "Exits with 3.", false, func(_, _ gjson.Result) { os.Exit(3) }},
		{"ask", "Reports progress, asks the client method (an elicitation by default) and returns the answer.", false, ask},
		{"log", "Logs at debug and at error.", false, logTwice},
		{"add_tool", "Lists one more tool, and says so.", false, addTool},
		{"touch", "Says that the resource uri was updated.", false, touch},
	}
}

func callTool(m gjson.Result) {
	name := m.Get("params.name").Str
	if i := slices.IndexFunc(tools, func(t tool) bool { return t.name == name }); i >= 0 {
		tools[i].run(m, m.Get("params.arguments"))
	} else {
		fail(m, -32602, "unknown tool "+name, "")
	}
}

func text(m gjson.Result, s string) { reply(m, `"content":[{"type":"text","text":`+quote(s)+`}]`) }

func progress(m gjson.Result, n int) {
	if token := m.Get("params._meta.progressToken"); token.Exists() {
		notify("progress", fmt.Sprintf(`"progressToken":%s,"progress":%d`, token.Raw, n))
	}
}

func status(m, args gjson.Result) {
	reply(m, fmt.Sprintf(`"content":[],"structuredContent":{"pid":%d,"hello":%s,"level":%q,"subscribed":%d,"listens":%d,"held":%d,"cancelled":[%s],"env":%s}`,
		os.Getpid(), quote(state.hello.Get("params").Raw), state.level, len(state.subscribed), len(state.listens), len(state.held),
		strings.Join(state.cancelled, ","), quote(os.Getenv(args.Get("env").Str))))
}

func release(m, _ gjson.Result) {
	for _, held := range state.held {
		if !slices.Contains(state.cancelled, held.Get("id").Raw) {
			text(held, "released")
		}
	}
	state.held = nil
	text(m, "done")
}

func ask(m, args gjson.Result) {
	question := `"method":"elicitation/create","params":{"message":` + quote(args.Get("message").Str) +
		`,"requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}`
	if args.Get("method").Exists() {
		question = `"method":` + args.Get("method").Raw + `,"params":` + args.Get("params").Raw
	}
	switch {
	case !*modern:
		progress(m, 1)
		state.asked++
		state.questions[strconv.Itoa(state.asked)] = func(answer gjson.Result) {
			progress(m, 2)
			text(m, answer.Get("result").Raw+answer.Get("error").Raw)
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%d,%s}`+"\n", state.asked, question)
	case m.Get("params.requestState").Str == "asked":
		progress(m, 2)
		text(m, m.Get("params.inputResponses.q").Raw)
	default:
		progress(m, 1)
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"resultType":"input_required","requestState":"asked","inputRequests":{"q":{%s}}}}`+"\n",
			m.Get("id").Raw, question)
	}
}

func logTwice(m, _ gjson.Result) {
	level := state.level
	if *modern {
		level = m.Get(ns + "logLevel").Str
	}
	if level == "debug" {
		notify("message", `"level":"debug","data":"small"`)
	}
	if level != "" || !*modern {
		notify("message", `"level":"error","data":"big"`)
	}
	text(m, "logged")
}

func addTool(m, _ gjson.Result) {
	tools = append(tools, tool{"added", "Was added.", true, func(m, _ gjson.Result) { text(m, "here") }})
	if !*modern {
		notify("tools/list_changed", "")
	}
	for id, filter := range state.listens {
		if filter.Get("toolsListChanged").Bool() {
			notify("tools/list_changed", tag(id))
		}
	}
	text(m, "done")
}

func touch(m, args gjson.Result) {
	uri := args.Get("uri")
	if state.subscribed[uri.Str] {
		notify("resources/updated", `"uri":`+uri.Raw)
	}
	for id, filter := range state.listens {
		if strings.Contains(filter.Get("resourceSubscriptions").Raw, uri.Raw) {
			notify("resources/updated", `"uri":`+uri.Raw+`,`+tag(id))
		}
	}
	text(m, "done")
}
