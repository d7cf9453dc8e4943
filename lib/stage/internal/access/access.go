// Package access holds what the stages that allow or deny a request share: what
// a request would use, how it is refused, and how it waits for a decision.
//
// Start with [TargetOf] and [Denial].
package access

import (
	"cmp"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// A Kind is a kind of thing that a server offers.
type Kind int

// The kinds, and how many there are.
const (
	Tool Kind = iota
	Prompt
	Resource
	Kinds
)

func (k Kind) String() string { return [...]string{"tool", "prompt", "resource"}[k] }

// A Target is what a request would use. The zero Target is nothing.
type Target struct {
	Kind Kind
	Name string // a resource's URI
}

// Runs reports whether m calls a tool, gets a prompt or reads a resource.
// A completion or a subscription has a target too, but only refers to it.
func Runs(m *rpc.Message) bool {
	method := mcp.PlainMethod(m.Method)
	return method == mcp.CallTool || method == mcp.GetPrompt || method == mcp.ReadResource
}

// TargetOf returns what a client's message would use. It fails if the server
// might read another target from the same text.
func TargetOf(m *rpc.Message) (Target, error) {
	if m.Ambiguous {
		return Target{}, mcp.ErrAmbiguous
	}
	switch mcp.PlainMethod(m.Method) {
	case mcp.CallTool:
		return readTarget(m, Tool, m.Sole)
	case mcp.GetPrompt:
		return readTarget(m, Prompt, m.Sole)
	case mcp.ReadResource, mcp.Subscribe:
		return readTarget(m, Resource, m.Sole)
	case mcp.Complete:
		return completionTarget(m)
	}
	return Target{}, nil
}

func completionTarget(m *rpc.Message) (Target, error) {
	ref, soleRef := m.Sole("ref")
	refType, soleType := raw.Sole(ref, "type")
	if !soleRef || !soleType {
		return Target{}, mcp.ErrAmbiguous
	}
	kind := Resource
	if raw.String(refType) == "ref/prompt" {
		kind = Prompt
	}
	return readTarget(m, kind, func(key string) (string, bool) { return raw.Sole(cmp.Or(ref, "{}"), key) })
}

func readTarget(m *rpc.Message, kind Kind, member func(key string) (string, bool)) (Target, error) {
	key := "name"
	if kind == Resource {
		key = "uri"
	}
	value, sole := member(key)
	if !sole {
		return Target{}, mcp.ErrAmbiguous
	}
	name := raw.String(value)
	if name == "" {
		return Target{}, rpc.Errorf(rpc.CodeInvalidParams, "%s needs a string as its %q", m.Method, key)
	}
	return Target{kind, name}, nil
}

// Subcommand returns the tool that a call selects through its arguments, or "".
func Subcommand(m *rpc.Message) string {
	if m.Method != mcp.CallTool || m.Member("_meta") == "" {
		return ""
	}
	names := fold.Subcommands(m)
	if len(names) == 0 {
		return ""
	}
	return names[len(names)-1]
}

// ruleKey holds the reason in the data of a denial.
const ruleKey = "mcpipe/rule"

// Denial returns the error that refuses t for a reason, which names the rule.
func Denial(t Target, reason string) *rpc.Error {
	err := rpc.Errorf(rpc.CodeInvalidParams, "%s %.1000q is denied: %s", t.Kind, t.Name, reason)
	err.Data = raw.Object(ruleKey, raw.Quote(reason))
	return err
}

// DeniedBy returns the reason if reply is a [Denial], and otherwise "".
func DeniedBy(reply *rpc.Message) string { return raw.String(reply.Error, "data", ruleKey) }

// Refuse stops a client's message, and gives err to whoever waits for it.
func Refuse(link *rpc.Link, m *rpc.Message, err error) {
	diag.Debugf("refused %s: %v", m.Method, err)
	switch m.Kind {
	case rpc.Request:
		link.Client.Send(m.Fail(err))
	case rpc.Response:
		link.Server.Send(m.Fail(err))
	}
}
