package era

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// This file reshapes single messages from one era to the other.

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// questionNeeds gives the client capability that a server's question needs, or
// "" for a method that cannot be an input request.
func questionNeeds(method string) string {
	switch method {
	case mcp.ListRoots:
		return "roots"
	case mcp.Sample:
		return "sampling"
	case mcp.Elicit:
		return "elicitation"
	}
	return ""
}

// withoutMeta drops keys from the _meta of object, and _meta too if that empties it.
func withoutMeta(object string, keys ...string) string {
	if meta := without(raw.Get(object, "_meta"), keys...); meta != "" {
		return raw.Set(object, meta, "_meta")
	}
	return raw.Delete(object, "_meta")
}

// without returns object less keys, or "" if nothing is left.
func without(object string, keys ...string) string {
	for _, key := range keys {
		object = raw.Delete(object, key)
	}
	for range raw.Members(object) {
		return object
	}
	return ""
}

// oldResult returns the type of a new server's result, and the result as an old
// revision has it. It passes over the members once, since one may be huge.
func oldResult(method, result, revision string) (kind, old string) {
	var pairs []string
	loose := "" // structured content that the revision has no place for
	for key, value := range raw.Members(result) {
		switch {
		case key == "resultType":
			kind, value = raw.String(value), ""
		case key == "ttlMs", key == "cacheScope":
			value = ""
		case key == "_meta":
			value = without(value, mcp.KeyServerInfo)
		case key == "tools" && method == mcp.ListTools:
			value = raw.Edit(value, oldTool)
		case key == "content" && method == mcp.CallTool && revision < mcp.Rev20250618:
			value = raw.Edit(value, func(block string) string { return oldBlock(block, revision) })
		case key == "messages" && method == mcp.GetPrompt && revision < mcp.Rev20250618:
			value = raw.Edit(value, func(message string) string {
				return raw.Set(message, oldBlock(cmp.Or(raw.Get(message, "content"), "null"), revision), "content")
			})
		case key == "structuredContent" && value[0] != '{':
			loose, value = value, ""
		case key == "structuredContent" && revision < mcp.Rev20250618:
			loose = value
		}
		pairs = append(pairs, key, value)
	}
	old = raw.Object(pairs...)
	if loose != "" && strings.Trim(raw.Get(old, "content"), "[ ]") == "" {
		old = raw.Set(old, raw.Array(textBlock(loose)), "content")
	}
	return kind, old
}

// oldTool drops an output schema for anything but an object, which old clients refuse.
func oldTool(tool string) string {
	if schema := raw.Get(tool, "outputSchema"); schema != "" && raw.String(schema, "type") != "object" {
		return raw.Delete(tool, "outputSchema")
	}
	return tool
}

// oldBlock turns content of a type that revision lacks into text.
func oldBlock(block, revision string) string {
	switch kind := raw.String(block, "type"); {
	case kind == "resource_link":
		return textBlock(strings.TrimSpace(fmt.Sprintf("Resource %q: %s %s",
			raw.String(block, "name"), raw.String(block, "uri"), raw.String(block, "description"))))
	case kind == "audio" && revision < mcp.Rev20250326:
		return textBlock(fmt.Sprintf("[%s audio left out: protocol revision %s cannot carry it]", raw.String(block, "mimeType"), revision))
	}
	return block
}

func textBlock(text string) string { return raw.Marshal(mcp.Text(text)) }

// oldError gives a missing resource the code that it has in the old era.
func oldError(request, reply *rpc.Message) *rpc.Message {
	if request.Method == mcp.ReadResource && raw.String(request.Params, "uri") != "" {
		return recode(reply, rpc.CodeInvalidParams, mcp.CodeResourceNotFound)
	}
	return reply
}

func recode(reply *rpc.Message, from, to int) *rpc.Message {
	err := reply.Err()
	if err.Code != from {
		return reply
	}
	err.Code = to
	return reply.Fail(err)
}

// oldQuestion returns an input request as a request to an old client, or why that client cannot take it.
func oldQuestion(id rpc.ID, input, revision, capabilities string) (*rpc.Message, error) {
	method, params := raw.String(input, "method"), raw.Get(input, "params")
	byURL := method == mcp.Elicit && raw.String(params, "mode") == "url"
	need := questionNeeds(method)
	switch {
	case need == "":
		return nil, fmt.Errorf("the server asks for %q, which is no question that a client can answer", method)
	case raw.Get(capabilities, need) == "":
		return nil, fmt.Errorf("the call needs %s, and the client has not declared it", need)
	case byURL && raw.Get(capabilities, need, "url") == "":
		return nil, errors.New("the call needs elicitation by URL, and the client has not declared it")
	case method == mcp.Sample && raw.Get(params, "tools") != "" && revision < mcp.Rev20251125:
		return nil, fmt.Errorf("the call needs sampling with tools, which protocol revision %s lacks", revision)
	case byURL:
		params = raw.Set(params, string(id), "elicitationId")
	}
	return rpc.NewRequest(id, method, params), nil
}

// newQuestion returns an old server's question as an input request.
func newQuestion(method, params string) string {
	return raw.Object("method", raw.Quote(method), "params", cmp.Or(raw.Delete(params, "elicitationId"), "{}"))
}

// inputRequired returns the result that asks a new client for input. State may be "".
func inputRequired(requests, state string) string {
	return raw.Object("resultType", `"input_required"`, "inputRequests", requests, "requestState", state)
}

// newReply returns an old server's response as the answer to a new client's request.
func newReply(request, reply *rpc.Message, serverInfo string) *rpc.Message {
	err, result := reply.Err(), reply.Result
	switch {
	case err != nil && err.Code == mcp.CodeURLElicitation && raw.Get(err.Data, "elicitations") != "":
		requests, n := "", 0 // with no state, so that the retry is a fresh call
		for params := range raw.Items(raw.Get(err.Data, "elicitations")) {
			n++
			requests = raw.Set(requests, newQuestion(mcp.Elicit, params), fmt.Sprint(urlKey, n))
		}
		return request.Reply(inputRequired(requests, ""))
	case err != nil:
		return recode(reply.WithID(request.ID), mcp.CodeResourceNotFound, rpc.CodeInvalidParams)
	case request.Method == mcp.ListTools && strings.Contains(result, "taskSupport"):
		result = raw.Set(result, raw.Edit(raw.Get(result, "tools"), withoutTaskTool), "tools")
	}
	return request.Reply(mcp.Finish(request.Method, result, serverInfo))
}

// urlKey starts the keys of the input requests that stand for an old server's demand to visit a URL.
const urlKey = "mcpipe-url-"

func withoutTaskTool(tool string) string {
	if raw.String(tool, "execution", "taskSupport") == "required" {
		return ""
	}
	return tool
}
