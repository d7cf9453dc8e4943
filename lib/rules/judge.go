package rules

import (
	"cmp"
	"maps"
	"strings"
	"sync"

	"mcpipe/lib/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A judge applies the rules to the messages of one server.
type judge struct {
	*Rules

	mu     sync.Mutex
	tools  map[string]Verdict     // on the definitions that the server has listed
	listed [kinds]map[string]bool // the names on the pages so far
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

func kindOf(list mcp.List) Kind {
	switch list.Method {
	case mcp.ListTools:
		return Tool
	case mcp.ListPrompts:
		return Prompt
	}
	return Resource
}

// judgeEntry decides on an entry of a list, and remembers a tool's definition.
func (j *judge) judgeEntry(e *edition, list mcp.List, entry string) (name string, v Verdict) {
	key, sole := raw.Sole(entry, list.Key)
	switch name = raw.String(key); {
	case !sole:
		return name, Verdict{Rule: "it has more than one name"}
	case key == "": // so it cannot be asked for, and may be no entry at all
		return "", Verdict{Allowed: true}
	}
	v = e.judge(kindOf(list), name)
	if list != mcp.Tools || !j.needsDefinition() {
		return name, v
	}
	defined := j.judgeDefinition(entry)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.tools == nil {
		j.tools = map[string]Verdict{}
	}
	j.tools[strings.Clone(name)] = defined
	return name, v.and(defined)
}

// prune returns m without the entries of lists that are denied. A list is known
// by its shape: an id may be used again, and a cancelled request answered late.
func (j *judge) prune(m *rpc.Message) *rpc.Message {
	for _, list := range mcp.Lists {
		if entries := m.Member(list.Member); m.Result != "" && strings.HasPrefix(entries, "[") {
			m = j.prunePage(list, m, entries)
		}
	}
	return m
}

func (j *judge) prunePage(list mcp.List, page *rpc.Message, entries string) *rpc.Message {
	e := j.edition()
	var names, withheld []string
	kept := raw.Edit(entries, func(entry string) string {
		name, v := j.judgeEntry(e, list, entry)
		if name != "" {
			names = append(names, name)
		}
		if v.Allowed {
			return entry
		}
		diag.Debugf("hid %s %q: %s", kindOf(list), name, v.Rule)
		if v.Rule == ruleNoCode {
			withheld = append(withheld, name)
		}
		return ""
	})
	if withheld != nil {
		j.toldWithheld.Do(func() { diag.Printf("withholding %s: %s", strings.Join(withheld, ", "), ruleNoCode) })
	}
	if kind := kindOf(list); j.File != "" && kind != Tool && e.written[kind] == nil && names != nil {
		e.warned[kind].Do(func() { diag.Printf(`%s names no %s, so all pass; to close them add "%[2]s:*": 0`, j.File, kind) })
	}
	j.notePage(e, kindOf(list), names, page.Member("nextCursor"))
	if kept == entries {
		return page
	}
	return page.WithResult(raw.Set(page.Result, kept, list.Member))
}

// notePage warns of rules that match nothing, after the last page. Rules on
// resources are spared, since a server need not list what it can read.
func (j *judge) notePage(e *edition, kind Kind, names []string, cursor string) {
	if kind == Resource {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.listed[kind] == nil {
		j.listed[kind] = map[string]bool{}
	}
	for _, name := range names {
		j.listed[kind][name] = true
	}
	if cursor == "" || cursor == "null" {
		e.warned[kind].Do(func() { e.warn(kind, maps.Keys(j.listed[kind])) })
		j.listed[kind] = nil
	}
}

// narrowListen returns a listen without the resources that are denied.
func (j *judge) narrowListen(m *rpc.Message) *rpc.Message {
	uris := raw.Get(m.Params, "notifications", "resourceSubscriptions")
	kept := raw.Edit(uris, func(uri string) string {
		if j.edition().judge(Resource, raw.String(uri)).Allowed {
			return uri
		}
		return ""
	})
	if kept == uris {
		return m
	}
	return m.WithParams(raw.Set(m.Params, kept, "notifications", "resourceSubscriptions"))
}
