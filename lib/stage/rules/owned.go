package rules

// An allow list denies the resources that it does not name, but for those that
// belong to a tool which it allows: its help, its view, and links that it returned.

import (
	"cmp"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/internal/access"
)

const (
	// helpPrefix opens the URI of the help of one of mcp-exec's tools.
	helpPrefix = "mcpipe://help/"
	// qualifier opens mcpipe://SERVER/URI, by which a registry tells its servers' resources apart.
	qualifier = "mcpipe://"
)

// So many of the latest links stay readable.
const (
	maxLinks     = 10_000
	maxLinkBytes = 4 << 20
)

// helpOwner returns the name of the tool whose help a URI is, or "".
func helpOwner(uri string) string {
	if name, found := strings.CutPrefix(uri, helpPrefix); found {
		return name
	}
	rest, qualified := strings.CutPrefix(uri, qualifier)
	server, own, _ := strings.Cut(rest, "/")
	if name, found := strings.CutPrefix(own, helpPrefix); qualified && found {
		return server + separator + name
	}
	return ""
}

// viewOf returns the URI of a tool's view, or "". The keys are those of MCP Apps
// (SEP-1865), of its drafts, and of OpenAI's Apps SDK.
func viewOf(tool string) string {
	if !strings.Contains(tool, `"_meta"`) {
		return ""
	}
	meta := raw.Get(tool, "_meta")
	return cmp.Or(raw.String(meta, "ui", "resourceUri"), raw.String(meta, "ui/resourceUri"),
		raw.String(meta, "openai/outputTemplate"))
}

// noteView records that a listed tool owns its view.
func (j *Judge) noteView(name, tool string) {
	view := viewOf(tool)
	if view == "" {
		return
	}
	uris := []string{strings.Clone(view)}
	if server, _, found := strings.Cut(name, separator); found {
		uris = append(uris, qualifier+server+"/"+view)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, uri := range uris {
		if len(j.viewOwners) < mcp.MaxEntries && !slices.Contains(j.viewOwners[uri], name) {
			j.viewOwners[uri] = append(j.viewOwners[uri], strings.Clone(name))
		}
	}
}

// noteLinks records the links in the result of a call or a task. Only an allowed
// tool can have returned them. They hold until the rules are edited.
func (j *Judge) noteLinks(m *rpc.Message) {
	content := m.Member("content")
	if content == "" && m.Member("taskId") != "" {
		content = raw.Get(m.Member("result"), "content")
	}
	if !strings.Contains(content, "_link") { // in prose "_" is rarer than "r", so this is the faster search
		return
	}
	for block := range raw.Items(content) {
		if raw.String(block, "type") != "resource_link" {
			continue
		}
		if uri := raw.String(block, "uri"); len(uri) <= maxName {
			j.links.Put(strings.Clone(uri), j.current.Load(), len(uri))
		}
	}
}

// ownership returns why a resource belongs to an allowed tool, or "".
func (j *Judge) ownership(s *set, uri string) string {
	if under, _ := j.links.Get(uri); under == s {
		return "a link that an allowed tool returned"
	}
	allowed := func(tool string) bool {
		v, _ := j.verdict(s, access.Target{Kind: access.Tool, Name: tool}, nil)
		return v.Allowed
	}
	if tool := helpOwner(uri); tool != "" && allowed(tool) {
		return "the help of an allowed tool"
	}
	j.mu.Lock()
	owners := j.viewOwners[uri]
	j.mu.Unlock()
	if slices.ContainsFunc(owners, allowed) {
		return "the view of an allowed tool"
	}
	return ""
}
