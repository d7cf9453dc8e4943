package era

// This file converts single messages from one era to the other.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// allowsInput reports whether the new era lets a request of this method need input.
func allowsInput(method string) bool {
	return method == mcp.CallTool || method == mcp.GetPrompt || method == mcp.ReadResource
}

// checkInputRequest returns an error if a client with these capabilities cannot answer a server's request.
func checkInputRequest(method, params, capabilities string) error {
	need := map[string]string{mcp.ListRoots: "roots", mcp.Sample: "sampling", mcp.Elicit: "elicitation"}[method]
	switch {
	case need == "":
		return fmt.Errorf("the server asks for %q, which is no request that a client can answer", method)
	case raw.Get(capabilities, need) == "":
		return fmt.Errorf("the call needs %s, and the client has not declared it", need)
	case byURL(method, params) && raw.Get(capabilities, need, "url") == "":
		return errors.New("the call needs elicitation by URL, and the client has not declared it")
	}
	return nil
}

func byURL(method, params string) bool {
	return method == mcp.Elicit && raw.String(params, "mode") == "url"
}

// without returns object less keys, or "" if nothing is left.
func without(object string, keys ...string) string {
	left := false
	object = raw.EditMembers(object, func(key, value string) string {
		if slices.Contains(keys, key) {
			return ""
		}
		left = true
		return value
	})
	if !left {
		return ""
	}
	return object
}

// oldCall returns a new client's request as an old server gets it, under an id
// that is also its progress token.
func oldCall(m *rpc.Message, meta *requestMeta, id rpc.ID) *rpc.Message {
	return m.WithIDAndBody(id, m.EditMembers(func(key, value string) string {
		switch {
		case key == "inputResponses":
			return ""
		case key == "_meta" && meta.token != "":
			return raw.Set(meta.rest, string(id), "progressToken")
		case key == "_meta":
			return meta.rest
		}
		return value
	}))
}

// untagged returns a notification of a listen as an old client gets it.
func untagged(m *rpc.Message) *rpc.Message {
	return m.WithParams(raw.EditMembers(m.Params, func(key, value string) string {
		if key == "_meta" {
			return without(value, mcp.KeySubscription)
		}
		return value
	})).WithRelated("")
}

// oldResult returns the type of a new server's result, and the result as an old revision has it.
func oldResult(method string, reply *rpc.Message, revision string) (kind, old string) {
	loose := "" // structured content that the revision has no place for
	old = reply.EditMembers(func(key, value string) string {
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
		return value
	})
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
		return textBlock(fmt.Sprintf("[%s audio left out: protocol revision %s cannot carry it]",
			raw.String(block, "mimeType"), revision))
	}
	return block
}

func textBlock(text string) string { return raw.Marshal(mcp.Text(text)) }

// oldError gives a missing resource the code that it has in the old era.
func oldError(request, reply *rpc.Message) *rpc.Message {
	if request.Method == mcp.ReadResource && raw.String(request.Member("uri")) != "" {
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

// oldInputRequest returns an input request as a request to an old client, or why that client cannot take it.
func oldInputRequest(id rpc.ID, input, revision, capabilities string) (*rpc.Message, error) {
	method, params := raw.String(input, "method"), raw.Get(input, "params")
	if err := checkInputRequest(method, params, capabilities); err != nil {
		return nil, err
	}
	switch {
	case method == mcp.Sample && raw.Get(params, "tools") != "" && revision < mcp.Rev20251125:
		return nil, fmt.Errorf("the call needs sampling with tools, which protocol revision %s lacks", revision)
	case byURL(method, params):
		params = raw.Set(params, string(id), "elicitationId")
	}
	return rpc.NewRequest(id, method, params), nil
}

// newInputRequest returns an old server's request as an entry of inputRequests.
func newInputRequest(method, params string) string {
	return raw.Object("method", raw.Quote(method), "params", cmp.Or(raw.Delete(params, "elicitationId"), "{}"))
}

// inputRequired returns the result that asks a new client for input. State may be "".
func inputRequired(requests, state string) string {
	return raw.Object("resultType", `"input_required"`, "inputRequests", requests, "requestState", state)
}

// newReply returns an old server's response as the answer to a new client's request.
func (d *downgrade) newReply(request, reply *rpc.Message) *rpc.Message {
	if err := reply.Err(); err != nil {
		if err.Code == mcp.CodeURLElicitation {
			return demandVisits(request, err, d.capabilities)
		}
		return recode(reply.WithID(request.ID), mcp.CodeResourceNotFound, rpc.CodeInvalidParams)
	}
	result := reply.Result
	if request.Method == mcp.CallTool && reply.Member("_meta") == "" && reply.Member("resultType") == "" {
		// The usual case needs only new members, and so the result is not read again.
		return reply.WithIDAndBody(request.ID, raw.Join(result, d.emptyResult))
	}
	if request.Method == mcp.ListTools && strings.Contains(result, "taskSupport") {
		result = raw.Set(result, raw.Edit(raw.Get(result, "tools"), withoutTaskTool), "tools")
	}
	return reply.WithIDAndBody(request.ID, mcp.Finish(request.Method, result, d.serverInfo))
}

// demandVisits translates an old server's demand that the user first visit
// some URLs. A client that cannot be asked to is told them in an error.
func demandVisits(request *rpc.Message, demand *rpc.Error, capabilities string) *rpc.Message {
	var inputs, urls []string
	for params := range raw.Items(raw.Get(demand.Data, "elicitations")) {
		urls = append(urls, raw.String(params, "url"))
		inputs = append(inputs, fmt.Sprint(urlKey, len(urls)), newInputRequest(mcp.Elicit, params))
	}
	reason := cmp.Or(demand.Message, "the server needs the user")
	err := rpc.Errorf(rpc.CodeInternal, "%s: visit %q, and then try again", reason, urls)
	switch {
	case urls == nil:
		err.Message = demand.Message
	case !allowsInput(request.Method):
	case raw.Get(capabilities, "elicitation", "url") == "":
		err.Code, err.Data = mcp.CodeCapabilityRequired, `{"requiredCapabilities":{"elicitation":{"url":{}}}}`
	default: // with no state, so that the retry is a fresh call
		return request.Reply(inputRequired(raw.Object(inputs...), ""))
	}
	return request.Fail(err)
}

// urlKey starts the keys of the input requests that stand for an old server's demand to visit a URL.
const urlKey = "mcpipe-url-"

func withoutTaskTool(tool string) string {
	if raw.String(tool, "execution", "taskSupport") == "required" {
		return ""
	}
	return tool
}
