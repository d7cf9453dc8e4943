package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// capabilities are all that a member added later might need.
const capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"logging":{},"completions":{}}`

func (r *Registry) greet(m *rpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	revision := raw.Quote(mcp.Negotiate(raw.String(m.Params, "protocolVersion")))
	r.hello, r.baseParams = raw.Set(m.Params, revision, "protocolVersion"), ""
	r.mu.Post(r.client, m.Reply(raw.Object(
		"_meta", r.greetingMeta(), "protocolVersion", revision, "capabilities", r.capabilities(false),
		"serverInfo", r.serverInfo(), "instructions", raw.Quote(r.instructions()))))
}

// discover refuses the probe unless every member speaks the new era. A client of
// both eras then falls back, and no conversation has to be translated.
func (r *Registry) discover(m *rpc.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	doubtful := r.membersWith(func(m *member) bool { return m.catalog.Era != eraNew })
	if len(doubtful) > 0 && !r.options.Modern {
		return rpc.Errorf(rpc.CodeMethodNotFound,
			"%s is not known to speak %s; open with initialize, or run the registry with -modern",
			doubtful[0].name, mcp.Modern)
	}
	r.mu.Post(r.client, m.Reply(mcp.Finish(m.Method, raw.Object(
		"supportedVersions", raw.Array(raw.Quote(mcp.Modern)), "capabilities", r.capabilities(true),
		"instructions", raw.Quote(r.instructions()), "_meta", r.greetingMeta()), r.serverInfo())))
	return nil
}

// greetingMeta says whether the instructions may lack those of a member that is
// not listed yet. Pins before us then do not take the fuller ones for a change.
func (r *Registry) greetingMeta() string {
	if slices.ContainsFunc(r.members, func(m *member) bool { return !m.catalog.Complete }) {
		return `{"mcpipe/incomplete":true}`
	}
	return ""
}

// capabilities adds the members' extensions and tasks to our own. They can be
// declared only now, so a member that is not known yet counts as having tasks.
func (r *Registry) capabilities(modern bool) string {
	all, extensions := capabilities, map[string]json.RawMessage{}
	for _, m := range r.members {
		for name, settings := range raw.Members(raw.Get(m.catalog.Capabilities, "extensions")) {
			extensions[name] = json.RawMessage(settings)
		}
	}
	if slices.ContainsFunc(r.members, func(m *member) bool { return m.catalog.offersTasks() || !m.catalog.Complete }) {
		if modern {
			extensions[tasksExtension] = json.RawMessage("{}")
		} else {
			all = raw.Set(all, `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`, "tasks")
		}
	}
	if len(extensions) > 0 {
		all = raw.Set(all, raw.Marshal(extensions), "extensions")
	}
	return all
}

func (r *Registry) instructions() string {
	const maxNamed = 20
	var folded []string
	paragraphs := []string{"Tools of several servers, named server__tool. " +
		"search_tools finds any of them and call_tool runs it, listed or not."}
	shown := r.shown()
	for _, m := range r.members {
		if !shown[m] {
			folded = append(folded, m.name)
		} else if m.catalog.Instructions != "" {
			paragraphs = append(paragraphs, "# "+m.name+"\n"+m.catalog.Instructions)
		}
	}
	if n := len(folded); n > maxNamed {
		folded = append(folded[:maxNamed], fmt.Sprintf("and %d more, which list_servers names", n-maxNamed))
	}
	if len(folded) > 0 {
		paragraphs[0] += " Servers whose tools may not be listed: " + strings.Join(folded, ", ") + "."
	}
	return strings.Join(slices.Insert(paragraphs, 1, r.fileNotes()...), "\n\n")
}

// A registry can be its own member, through a script, a URL or another list. To
// find that out, it names its list in its serverInfo, and it tells its children the
// lists of all registries above them. The loop then shows at the handshake.
const (
	listKey         = "mcpipe/list"
	lineageVariable = "MCPIPE_REGISTRIES"
)

// lineageOf returns the identities of this list, and then of those above it.
func lineageOf(path string) []string {
	machine, _ := os.Hostname() // without it the path must do
	return append([]string{digest(machine + "\n" + path)}, strings.Fields(os.Getenv(lineageVariable))...)
}

func (r *Registry) serverInfo() string {
	return raw.Set(raw.Marshal(r.options.Info), raw.Quote(r.lineage[0]), listKey)
}

// maxGreeting bounds what one member adds to our own greeting, which all depend on.
const maxGreeting = 1 << 20

// factsOf reads the result of a member's handshake or discovery.
func factsOf(greeting string) facts {
	return facts{
		Capabilities: raw.Get(greeting, "capabilities"),
		ServerInfo:   cmp.Or(raw.Get(greeting, "serverInfo"), raw.Get(greeting, "_meta", mcp.KeyServerInfo)),
		Instructions: raw.String(greeting, "instructions"),
	}
}
