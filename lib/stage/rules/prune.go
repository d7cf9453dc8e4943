package rules

import (
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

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
	kind := kindOf(list)
	v = e.judge(kind, name)
	j.mu.Lock()
	defer j.mu.Unlock()
	if kind != Resource && !e.warned[kind].Load() {
		e.noteUse(j.used, kind, name)
	}
	if kind != Tool || !j.needsDefinition() {
		return name, v
	}
	defined := j.judgeDefinition(entry)
	if len(j.tools) == mcp.MaxEntries {
		clear(j.tools) // what is not known is fetched again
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
	var withheld []string
	kept := raw.Edit(entries, func(entry string) string {
		name, v := j.judgeEntry(e, list, entry)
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
	if cursor := page.Member("nextCursor"); cursor == "" || cursor == "null" {
		j.warn(e, kindOf(list), strings.Contains(entries, "{"))
	}
	if kept == entries {
		return page
	}
	return page.WithResult(raw.Set(page.Result, kept, list.Member))
}

// warn tells once, after the last page of a list, of what the rules may not be
// meant to do. A rule on resources need not match, since a server need not list what it can read.
func (j *judge) warn(e *edition, kind Kind, offered bool) {
	open := j.File != "" && kind != Tool && e.written[kind] == nil
	if open && !offered || e.warned[kind].Swap(true) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if open {
		diag.Printf(`%s names no %s, so all pass; to close them add "%[2]s:*": 0`, j.File, kind)
	} else if kind != Resource {
		e.warn(kind, j.used)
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
