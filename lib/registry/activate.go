package registry

import (
	"fmt"
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// An outcome is the answer of activate_server and deactivate_server.
type outcome struct {
	Name         string   `json:"name"`
	Message      string   `json:"message"`
	Tools        []string `json:"tools,omitempty"`
	Instructions string   `json:"instructions,omitempty"`
}

// choose activates or deactivates a member at once, so that the client's next
// request sees it. The answer follows any notice that the list has changed.
func (r *Registry) choose(call *rpc.Message, activate bool) {
	r.reload()
	r.mu.Lock()
	defer r.mu.Unlock()
	var result func() mcp.ToolResult
	switch m, err := r.member(raw.String(call.Params, "arguments", "name")); {
	case err != nil:
		result = func() mcp.ToolResult { return mcp.Failure(err) }
	case activate:
		m.choice = activated
		result = func() mcp.ToolResult { return r.activated(call, m) }
	default:
		result = r.deactivate(m)
	}
	r.changed()
	r.mu.After(func() {
		go func() { r.answer(call, result()) }()
	})
}

// activated starts a member only if its tools are not known, or it has failed.
func (r *Registry) activated(call *rpc.Message, m *member) mcp.ToolResult {
	r.mu.Lock()
	known := m.catalog.Complete && m.fault == nil
	r.mu.Unlock()
	if !known {
		if _, err := r.await(r.ctx, call, m, mcp.Tools); err != nil {
			return mcp.Failure(err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	o := outcome{
		Name: m.name, Tools: m.toolNames(fold.Visible(call)),
		Message: "Its tools are now in the tool list. " +
			"If you do not see them, use describe_tool and call_tool with these names.",
	}
	if len(o.Tools) == m.catalog.Listed { // else they may tell of a tool that is denied
		o.Instructions = m.catalog.Instructions
	}
	return mcp.Structured(o)
}

// deactivate stops a member. Result waits until nothing of it is left. The lock must be held.
func (r *Registry) deactivate(m *member) (result func() mcp.ToolResult) {
	m.choice = deactivated
	stopping := slices.Clone(r.runs[m.name]) // also those from before an edit
	for _, run := range stopping {
		run.stop(nil)
		r.mu.After(func() { run.failCalls(fmt.Errorf("%s was deactivated", m.name)) })
	}
	message := "Stopped, and its tools are off the list. call_tool starts it again."
	if m.entry.Shared {
		message = "Its tools are off the list. It is shared, so it keeps its state. call_tool still reaches it."
	}
	return func() mcp.ToolResult {
		for _, run := range stopping {
			<-run.gone
		}
		return mcp.Structured(outcome{Name: m.name, Message: message})
	}
}
