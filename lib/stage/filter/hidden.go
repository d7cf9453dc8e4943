package filter

import (
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
)

// hiddenCalls returns the stage for calls, through a fold, of tools that the other
// stages have removed from the list. The fold answers those itself, as unknown, so
// they never reach a stage. This one audits them, and says why a pin withholds a tool.
func (c *conversation) hiddenCalls() rpc.Stage {
	if c.pins == nil && (c.config.Audit == nil || !c.rules.Any()) {
		return nil
	}
	return func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler { return hiddenCalls{link, c} })
	}
}

type hiddenCalls struct {
	*rpc.Link
	*conversation
}

func (h hiddenCalls) FromServer(m *rpc.Message) { h.Client.Send(m) }

func (h hiddenCalls) FromClient(m *rpc.Message) {
	name := raw.String(m.Member("name"))
	if m.Kind != rpc.Request || m.Method != mcp.CallTool || name != fold.CallTool && name != fold.DescribeTool {
		h.Server.Send(m)
		return
	}
	h.Server.Forward(m, func(reply *rpc.Message) {
		if isUnknownTool(reply) {
			reply = h.explain(m, reply)
		}
		h.Client.Send(reply)
	})
}

func isUnknownTool(reply *rpc.Message) bool {
	if reply.Member("isError") != "true" {
		return false
	}
	for block := range raw.Items(reply.Member("content")) {
		return strings.HasPrefix(raw.String(block, "text"), "unknown tool ")
	}
	return false
}

func (h hiddenCalls) explain(outer, reply *rpc.Message) *rpc.Message {
	call := outer.WithParams(outer.Member("arguments")) // those of call_tool have the shape of a call
	t, err := access.TargetOf(call)
	if err != nil {
		return reply
	}
	rule := h.pins.Withheld()[t.Name]
	if v, final := h.judge.Verdict(call, t); final && !v.Allowed {
		rule = v.Rule // to the model a denied tool stays unknown
	} else if rule != "" {
		reply = mcp.Answer(outer, raw.Marshal(mcp.Failure(access.Denial(t, rule))))
	}
	if rule != "" && raw.String(outer.Member("name")) == fold.CallTool {
		h.recorder.Refused(call, rule)
	}
	return reply
}
