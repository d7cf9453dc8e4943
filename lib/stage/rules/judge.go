package rules

import (
	"cmp"
	"strings"
	"sync"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A judge applies the rules to the messages of one server.
type judge struct {
	*Rules

	mu    sync.Mutex
	tools map[string]Verdict // on the definitions that the server has listed
	used  map[string]bool    // the rules that a listed name has matched
}

func (r *Rules) newJudge() *judge {
	return &judge{Rules: r, tools: map[string]Verdict{}, used: map[string]bool{}}
}

// A target is what a request would use.
type target struct {
	kind Kind
	name string
}

// targetOf returns what a client's message would use, or nil if no rule concerns it.
func targetOf(m *rpc.Message) (*target, error) {
	if m.Ambiguous {
		return nil, mcp.ErrAmbiguous
	}
	t, ref, key := &target{}, "", "name"
	switch mcp.PlainMethod(m.Method) {
	case mcp.CallTool:
	case mcp.GetPrompt:
		t.kind = Prompt
	case mcp.ReadResource, mcp.Subscribe:
		t.kind, key = Resource, "uri"
	case mcp.Complete:
		given, soleRef := m.Sole("ref")
		kind, soleKind := raw.Sole(given, "type")
		if !soleRef || !soleKind {
			return nil, mcp.ErrAmbiguous
		}
		if t.kind, ref = Prompt, cmp.Or(given, "{}"); raw.String(kind) != "ref/prompt" {
			t.kind, key = Resource, "uri"
		}
	default:
		return nil, nil
	}
	name, sole := m.Sole(key)
	if ref != "" {
		name, sole = raw.Sole(ref, key)
	}
	if !sole {
		return nil, mcp.ErrAmbiguous
	}
	if t.name = raw.String(name); t.name == "" {
		return nil, rpc.Errorf(rpc.CodeInvalidParams, "%s needs a string as its %q", m.Method, key)
	}
	return t, nil
}

// verdict decides on t. It is not final if the definition of a tool is needed and not known.
func (j *judge) verdict(t *target) (v Verdict, final bool) {
	v = j.edition().judge(t.kind, t.name)
	if !v.Allowed || t.kind != Tool || !j.needsDefinition() {
		return v, true
	}
	j.mu.Lock()
	defined, final := j.tools[t.name]
	j.mu.Unlock()
	if !final {
		defined = j.judgeAmong(nil, t.name)
	}
	return v.and(defined), final
}

// judgeAmong applies the rules on definitions to a name, given the verdicts on
// a whole list. One that is not listed may be taken for one in another case.
func (j *judge) judgeAmong(tools map[string]Verdict, name string) Verdict {
	v, listed := tools[name]
	if listed {
		return v
	}
	v = j.judgeDefinition(raw.Object("name", raw.Quote(name)))
	for other, w := range tools {
		if strings.EqualFold(other, name) {
			v = v.and(w)
		}
	}
	return v
}

// ruleKey holds the rule in the data of a refusal.
const ruleKey = "mcpipe/rule"

func refusal(t *target, v Verdict) *rpc.Error {
	err := rpc.Errorf(rpc.CodeInvalidParams, "%s %.1000q is denied: %s", t.kind, t.name, v.Rule)
	err.Data = raw.Object(ruleKey, raw.Quote(v.Rule))
	return err
}

// Ruling says how a stage of these rules deals with a call: given no response,
// what the rules on names say of it now, and given one, whether that is their
// refusal. It is for the audit stage.
func (r *Rules) Ruling(call, reply *rpc.Message) (allowed bool, rule string) {
	if reply != nil {
		rule := raw.String(reply.Error, "data", ruleKey)
		return rule == "", rule
	}
	if !r.Any() {
		return true, ""
	}
	t, err := targetOf(call)
	if err != nil {
		return false, err.Error()
	}
	v := r.edition().judge(t.kind, t.name)
	return v.Allowed, v.Rule
}
