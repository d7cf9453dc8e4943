package fold

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// DefaultLimit is how many tools a search gives unless it is told.
const DefaultLimit = 8

// Define returns the definition of a folding or fixed tool. Properties is the
// JSON text of its parameters' schemas, by name.
func Define(name, description string, annotations mcp.Annotations, properties string, required ...string) string {
	schema := raw.Object("type", `"object"`, "properties", properties)
	if len(required) > 0 {
		schema = raw.Set(schema, raw.Marshal(required), "required")
	}
	return raw.Marshal(mcp.Tool{
		Name: name, Description: description, Annotations: &annotations,
		InputSchema: json.RawMessage(schema), Meta: json.RawMessage(raw.Object(Key, "true")),
	})
}

func definitions() []string {
	const name = `"name":{"type":"string","description":"As search_tools gave it."}`
	return []string{
		Define(SearchTools,
			"Find tools for a task. More tools exist than are listed, "+
				"so search before deciding that something cannot be done.",
			mcp.Annotations{ReadOnly: true},
			`{"query":{"type":"string",
				"description":"The task in a few words, or a tool's or server's name. Empty lists tools in order."},
			"limit":{"type":"integer",
				"description":"The most tools to return; `+strconv.Itoa(DefaultLimit)+` by default."}}`,
			"query"),
		Define(DescribeTool, "Get a tool's whole description and input schema.",
			mcp.Annotations{ReadOnly: true}, `{`+name+`}`, "name"),
		Define(CallTool, "Call any tool, listed or not, and get its result.",
			mcp.Annotations{Destructive: true, OpenWorld: true},
			`{`+name+`,
			"arguments":{"type":"object","additionalProperties":true,"description":"The tool's own arguments."},
			"timeout_ms":{"type":"integer","description":"Give up after this long."}}`,
			"name"),
	}
}

// Found is the answer of search_tools.
type Found struct {
	Tools []Brief `json:"tools"`
	Total int     `json:"total"` // tools that were searched
	// NotSearched is [Catalog.Unknown], lest it seem that no such tool exists.
	NotSearched []string `json:"not_searched,omitempty"`
	// Overview says what tools there are, if none matches well.
	Overview string `json:"overview,omitempty"`
}

func (f *handler) search(m *rpc.Message) {
	arguments := m.Member("arguments")
	limit, err := number(arguments, "limit")
	if !strings.HasPrefix(raw.Get(arguments, "query"), `"`) {
		err = errors.New("query must be a string: say what the tool should do")
	}
	if err != nil {
		f.answer(m, mcp.Failure(err))
		return
	}
	f.consult(m, need{}, func(c *Catalog) {
		found := f.searcher.search(c, raw.String(arguments, "query"), cmp.Or(limit, DefaultLimit))
		f.answer(m, mcp.Structured(found))
	})
}

func (f *handler) describe(m *rpc.Message) {
	f.lookUp(m, 0, func(tool *Tool) { f.answer(m, mcp.Structured(json.RawMessage(tool.Definition))) })
}

// lookUp gives then the tool that m's arguments name, or fails m.
func (f *handler) lookUp(m *rpc.Message, timeout time.Duration, then func(*Tool)) {
	name := raw.String(m.Member("arguments"), "name")
	if name == "" {
		f.answer(m, mcp.Failure(errors.New("name must be the name of a tool; search_tools finds them")))
		return
	}
	f.consult(m, need{name, timeout}, func(c *Catalog) {
		if tool := c.findForModel(name); tool != nil {
			then(tool)
			return
		}
		hint := "search_tools finds those that exist"
		if near := f.searcher.search(c, name, 1).Tools; len(near) > 0 {
			hint = "the nearest is " + near[0].Name + ", and search_tools finds others"
		}
		f.answer(m, mcp.Failure(fmt.Errorf("unknown tool %.200q; %s", name, hint)))
	})
}

// call turns a call of call_tool into the call within it. The id, the progress
// token and any answers to questions stay, so all that comes back passes unchanged.
func (f *handler) call(m *rpc.Message) {
	outer := m.Member("arguments")
	arguments, timeout, err := readCall(outer)
	if err != nil {
		f.answer(m, mcp.Failure(err))
		return
	}
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	send := func(tool *Tool) {
		params := raw.Set(m.Params, arguments, "arguments")
		call := m.WithParams(raw.Set(params, raw.Get(tool.Definition, "name"), "name"))
		switch {
		case call.Fault != nil: // arguments that came in a string are too deep
			f.answer(m, mcp.Failure(call.Fault))
		case timeout > 0:
			f.sendTimed(call, timeout, deadline)
		default:
			f.sendCall(call)
		}
	}
	if tool := f.latest.Load().findForModel(raw.String(outer, "name")); tool != nil {
		send(tool) // if it has gone since, the server says so
	} else {
		f.lookUp(m, timeout, send)
	}
}

// readCall reads call_tool's arguments. Models often send the inner ones as JSON in a string.
func readCall(outer string) (arguments string, timeout time.Duration, err error) {
	for key, value := range raw.Members(outer) {
		switch key {
		case "name", "timeout_ms":
		case "arguments":
			arguments = value
		default:
			return "", 0, fmt.Errorf("call_tool has no parameter %.200q; the tool's own go inside arguments", key)
		}
	}
	if strings.HasPrefix(arguments, `"`) {
		arguments = strings.TrimSpace(raw.String(arguments))
		if arguments != "" && !json.Valid([]byte(arguments)) {
			return "", 0, errors.New("arguments is a string that is not JSON; give an object")
		}
	}
	if arguments == "" || arguments == "null" {
		arguments = "{}"
	}
	if arguments[0] != '{' {
		return "", 0, errors.New("arguments must be an object")
	}
	ms, err := number(outer, "timeout_ms")
	return arguments, time.Duration(ms) * time.Millisecond, err
}

func (f *handler) sendTimed(call *rpc.Message, timeout time.Duration, deadline time.Time) {
	late := fmt.Errorf("no answer within timeout_ms (%d), so the call was cancelled; it may have had its effect",
		timeout.Milliseconds())
	sent := make(chan struct{})
	defer close(sent)
	timer := time.AfterFunc(time.Until(deadline), func() {
		<-sent
		if held, _ := f.waiting.Get(call.ID); held.Request == call { // it is about to be judged again
			if _, open := f.waiting.Take(call.ID); open {
				f.answer(call, mcp.Failure(late))
			}
		}
		if f.Server.Recall(call, late.Error()) {
			f.answer(call, mcp.Failure(late))
		}
	})
	f.forward(call, func(reply *rpc.Message) {
		timer.Stop()
		f.Client.Send(reply)
	})
}

// number reads an optional count, which models may put in quotes. Absent is 0.
func number(arguments, key string) (int, error) {
	text := strings.Trim(raw.Get(arguments, key), `"`)
	if text == "" || text == "null" {
		return 0, nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n >= 0) {
		return 0, fmt.Errorf("%s must be a positive number", key)
	}
	return int(min(n, 1<<31-1)), nil
}
