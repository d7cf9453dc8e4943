package rules

import (
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
)

func kindOf(list mcp.List) access.Kind {
	switch list.Method {
	case mcp.ListTools:
		return access.Tool
	case mcp.ListPrompts:
		return access.Prompt
	}
	return access.Resource
}

// judgeEntry decides on an entry of a list, and learns from it.
func (j *Judge) judgeEntry(s *set, list mcp.List, entry string) (name string, v Verdict) {
	key, sole := raw.Sole(entry, list.Key)
	t := access.Target{Kind: kindOf(list), Name: raw.String(key)}
	switch {
	case !sole:
		return t.Name, Verdict{Rule: "it has more than one name"}
	case key == "": // so it cannot be asked for, and may be no entry at all
		return "", Verdict{Allowed: true}
	case t.Kind == access.Resource:
		v, _ = j.verdict(s, t, nil)
		return t.Name, v
	}
	defined := j.learn(t, entry)
	if t.Kind == access.Tool && j.needsDefinition() {
		j.tools.Set(t.Name, defined)
	}
	j.noteUse(s, t, entry)
	v, _ = j.judgeName(s, t)
	return t.Name, v.and(defined)
}

// prune returns a response without the entries of lists that are denied. A list is
// known by its shape, since the late answer to a cancelled request may share an id.
func (j *Judge) prune(m *rpc.Message) *rpc.Message {
	if m.Result == "" {
		return m
	}
	for i := range mcp.Lists {
		if entries := m.Member(mcp.Lists[i].Member); strings.HasPrefix(entries, "[") {
			m = j.prunePage(mcp.Lists[i], m, entries)
		}
	}
	return m
}

func (j *Judge) prunePage(list mcp.List, page *rpc.Message, entries string) *rpc.Message {
	s, kind := j.inForce(), kindOf(list)
	var runCode []string
	closed := false // an entry is hidden because no allow list has a rule on its kind
	kept := raw.Edit(entries, func(entry string) string {
		name, v := j.judgeEntry(s, list, entry)
		if v.Allowed {
			return entry
		}
		diag.Debugf("hid %s %q: %s", kind, name, v.Rule)
		closed = closed || v.unnamed && s.written[kind] == nil && helpOwner(name) == ""
		if v.Rule == ruleNoCode {
			runCode = append(runCode, name)
		}
		return ""
	})
	if runCode != nil {
		j.toldWithheld.Do(func() { diag.Printf("withholding %s: %s", strings.Join(runCode, ", "), ruleNoCode) })
	}
	if closed {
		s.warnClosed(kind)
	}
	cursor := page.Member("nextCursor")
	isLast := cursor == "" || cursor == "null"
	// While a server is unknown, a rule may be on a tool that is yet to come.
	if isLast && fold.UnknownServers(page.Member("_meta")) == nil {
		j.warnUseless(s, kind)
	}
	if kept == entries {
		return page
	}
	return page.WithResult(raw.Set(page.Result, kept, list.Member))
}

// narrowListen returns a listen without the resources that are denied.
func (j *Judge) narrowListen(m *rpc.Message) *rpc.Message {
	uris := raw.Get(m.Params, "notifications", "resourceSubscriptions")
	kept := raw.Edit(uris, func(uri string) string {
		if j.allowsResource(raw.String(uri)) {
			return uri
		}
		return ""
	})
	if kept == uris {
		return m
	}
	return m.WithParams(raw.Set(m.Params, kept, "notifications", "resourceSubscriptions"))
}

func (j *Judge) allowsResource(uri string) bool {
	v, _ := j.verdict(j.inForce(), access.Target{Kind: access.Resource, Name: uri}, nil)
	return v.Allowed
}
