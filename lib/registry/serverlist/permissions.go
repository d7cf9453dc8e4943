package serverlist

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
)

// permissions are what a client's settings forbid outside its entries: servers that are
// switched off, and tools that are denied. They start nothing, so their files need no trust.
type permissions struct {
	client       *clients.Client
	off          []string
	offInProject []string
	only         []string // if there are any, the others are off
	rules        []rule   // the last that matches a tool counts
	err          error    // why some could not be read
}

// A rule decides on the tools whose full names, as its client makes them, match a pattern.
type rule struct {
	pattern  string
	action   string // "deny", "ask", or anything else to allow
	priority float64
}

func (p *permissions) switchedOff(name string, scope clients.Scope) bool {
	in := func(names []string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	return in(p.off) || scope == clients.Project && in(p.offInProject) || p.only != nil && !in(p.only)
}

// permissionsOf reads a client's permissions, from the weakest file to the strongest.
func (l *loader) permissionsOf(client *clients.Client) *permissions {
	files := client.Files(l.host)
	if l.Owner == client {
		files = append([]clients.File{client.File(clients.Project, l.Path)}, files...)
	}
	r := permissionReader{&permissions{client: client}, l, ""}
	for _, file := range slices.Backward(files) {
		earlier := len(r.rules)
		r.readConfig(file)
		if file.Scope == clients.Project { // a project may add denials, but not lift the user's
			added := slices.DeleteFunc(r.rules[earlier:], func(added rule) bool { return added.action != "deny" })
			r.rules = r.rules[:earlier+len(added)]
		}
	}
	user := filepath.Dir(files[len(files)-1].Path)
	switch client.Name {
	case "claude":
		r.readClaude()
	case "gemini":
		r.readGemini(user)
	case "cursor":
		r.readCursor()
	case "goose":
		for _, tool := range r.texts(r.open(configedit.YAML, user, "permission.yaml"), "user", "never_allow") {
			r.add(tool, "deny", 0)
		}
	}
	slices.SortStableFunc(r.rules, func(a, b rule) int { return cmp.Compare(a.priority, b.priority) })
	return r.permissions
}

type permissionReader struct {
	*permissions
	loader *loader
	path   string // the file that was opened last
}

func (r *permissionReader) add(pattern, action string, priority float64) {
	r.rules = append(r.rules, rule{pattern, action, priority})
}

// open returns the settings in a file, which are empty if it is missing.
func (r *permissionReader) open(format configedit.Format, path ...string) gjson.Result {
	r.path = filepath.Join(path...)
	layout := *r.client
	layout.Format = format
	if doc := r.loader.open(layout.File(clients.User, r.path)); doc != nil {
		return doc.Get()
	}
	r.err = cmp.Or(r.err, r.loader.Broken[r.path])
	return gjson.Result{}
}

// texts returns the list of texts at path within v.
func (r *permissionReader) texts(v gjson.Result, path ...string) []string {
	var texts []string
	list := configedit.Get(v, path...)
	for _, item := range list.Array() {
		if item.Type != gjson.String {
			r.err = cmp.Or(r.err, fmt.Errorf("%s: %q must be a list of texts", r.path, strings.Join(path, ".")))
		}
		texts = append(texts, item.Str)
	}
	return texts
}

// readConfig reads the permissions that a client keeps in the same file as its servers.
func (r *permissionReader) readConfig(file clients.File) {
	switch r.client.Name {
	case "claude":
		if doc := r.loader.open(file); doc != nil {
			r.path = file.Path
			r.readClaudeSwitches(doc.Get(file.Key[:len(file.Key)-1]...)) // in the local scope, the project's
		}
	case "gemini":
		settings := r.open(configedit.JSON, file.Path)
		r.off = append(r.off, r.texts(settings, "mcp", "excluded")...)
		if file.Scope == clients.User {
			r.only = r.texts(settings, "mcp", "allowed")
		}
		const abovePolicies = 1000
		for _, tool := range append(r.texts(settings, "tools", "exclude"), r.texts(settings, "excludeTools")...) {
			r.add(tool, "deny", abovePolicies)
		}
	case "opencode":
		settings := r.open(configedit.JSON, file.Path)
		for _, m := range configedit.Members(configedit.Get(settings, "tools")) {
			if on, _ := clients.Boolean(m.Value); on {
				r.add(m.Key, "allow", 0)
			} else {
				r.add(m.Key, "deny", 0)
			}
		}
		permission := configedit.Get(settings, "permission")
		if permission.Type == gjson.String {
			r.add("*", permission.Str, 1)
		}
		for _, m := range configedit.Members(permission) {
			r.add(m.Key, cmp.Or(m.Value.Str, configedit.Get(m.Value, "*").Str), 1)
		}
	case "zed":
		tools := configedit.Get(r.open(configedit.JSON, file.Path), "agent", "tool_permissions", "tools")
		for _, m := range configedit.Members(tools) {
			r.add(m.Key, configedit.Get(m.Value, "default").Str, 0)
		}
	}
}

func (r *permissionReader) readClaudeSwitches(settings gjson.Result) {
	r.off = append(r.off, r.texts(settings, "disabledMcpServers")...)
	r.offInProject = append(r.offInProject, r.texts(settings, "disabledMcpjsonServers")...)
}

// readClaude reads Claude Code's settings files. In those, a denial wins over all else.
func (r *permissionReader) readClaude() {
	h := r.loader.host
	moved, _ := h.Env("CLAUDE_CONFIG_DIR")
	managed := map[string]string{
		"linux": "/etc/claude-code", "darwin": "/Library/Application Support/ClaudeCode",
		"windows": `C:\Program Files\ClaudeCode`,
	}
	paths := []string{
		filepath.Join(h.Abs(cmp.Or(moved, "~/.claude")), "settings.json"),
		filepath.Join(managed[h.OS], "managed-settings.json"),
	}
	for _, project := range slices.Compact([]string{h.Dir, cmp.Or(h.Checkout(), h.Dir)}) {
		paths = append(paths, filepath.Join(project, ".claude", "settings.json"),
			filepath.Join(project, ".claude", "settings.local.json"))
	}
	for _, path := range paths {
		settings := r.open(configedit.JSON, path)
		r.readClaudeSwitches(settings)
		for _, server := range configedit.Get(settings, "deniedMcpServers").Array() {
			r.off = append(r.off, configedit.Get(server, "serverName").Str)
		}
		for priority, action := range []string{"ask", "deny"} {
			for _, pattern := range r.texts(settings, "permissions", action) {
				pattern, _, _ = strings.Cut(pattern, "(") // a rule on arguments counts for the whole tool
				r.add(pattern, action, float64(priority))
				if strings.Count(pattern, "__") == 1 { // mcp__NAME alone is all of a server's tools
					r.add(pattern+"__*", action, float64(priority))
				}
			}
		}
	}
}

// readGemini reads the switches and the policies in Gemini CLI's folder.
func (r *permissionReader) readGemini(folder string) {
	for _, m := range configedit.Members(r.open(configedit.JSON, folder, "mcp-server-enablement.json")) {
		if configedit.Get(m.Value, "enabled").Type == gjson.False {
			r.off = append(r.off, m.Key)
		}
	}
	folder = filepath.Join(folder, "policies")
	r.loader.watch(folder)
	files, _ := os.ReadDir(folder) // most users have no such folder
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".toml" {
			continue
		}
		for _, policy := range configedit.Get(r.open(configedit.TOML, folder, file.Name()), "rule").Array() {
			decision := strings.TrimSuffix(policy.Get("decision").Str, "_user")
			if decision != "deny" && (policy.Get("argsPattern").Exists() || policy.Get("modes").Exists()) {
				continue // it holds for some calls only
			}
			server, tools := policy.Get("mcpName").Str, r.texts(policy, "toolName")
			if tools == nil && server != "" {
				tools = []string{"*"}
			}
			for _, tool := range tools {
				if server != "" && !strings.HasPrefix(tool, "mcp_") {
					tool = "mcp_" + server + "_" + tool
				}
				r.add(tool, decision, policy.Get("priority").Float())
			}
		}
	}
}

// readCursor reads the denials of Cursor's command line, such as Mcp(server:tool).
func (r *permissionReader) readCursor() {
	for _, path := range []string{"~/.cursor/cli-config.json", ".cursor/cli.json"} {
		for _, denied := range r.texts(r.open(configedit.JSON, r.loader.host.Abs(path)), "permissions", "deny") {
			if pattern, ok := strings.CutPrefix(denied, "Mcp("); ok {
				r.add(strings.TrimSuffix(pattern, ")"), "deny", 0)
			}
		}
	}
}
