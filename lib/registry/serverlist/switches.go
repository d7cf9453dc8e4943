package serverlist

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

// switches are the names of the servers that a client turns off outside their
// entries. They start nothing, so their files need no trust.
type switches struct {
	off          []string
	offInProject []string
	only         []string // if there are any, the others are off
}

func (s *switches) disable(name string, scope clients.Scope) bool {
	in := func(names []string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	return in(s.off) || scope == clients.Project && in(s.offInProject) || s.only != nil && !in(s.only)
}

// readSwitches adds those of one file of a client.
func (l *loader) readSwitches(s *switches, file clients.File, doc *configedit.Document) {
	add := func(names *[]string, list gjson.Result) {
		for _, name := range list.ForEach {
			*names = append(*names, name.Str)
		}
	}
	switch file.Client.Name {
	case "claude":
		settings := doc.Get(file.Key[:len(file.Key)-1]...) // in the local scope, the project's
		add(&s.off, configedit.Get(settings, "disabledMcpServers"))
		add(&s.offInProject, configedit.Get(settings, "disabledMcpjsonServers"))
	case "gemini":
		add(&s.off, doc.Get("mcp", "excluded"))
		if file.Scope != clients.User {
			return
		}
		add(&s.only, doc.Get("mcp", "allowed"))
		file.Path = filepath.Join(filepath.Dir(file.Path), "mcp-server-enablement.json")
		if states := l.open(file); states != nil {
			for _, m := range configedit.Members(states.Get()) {
				if configedit.Get(m.Value, "enabled").Type == gjson.False {
					s.off = append(s.off, m.Key)
				}
			}
		}
	}
}
