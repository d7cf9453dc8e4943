package filter_test

import (
	"os"
	"path/filepath"
	"testing"

	h "mcpipe/tests/harness"
)

func readOf(uri string) string { return h.Request("1", "resources/read", `{"uri":"`+uri+`"}`) }

func TestAnAllowListOpensOnlyWhatBelongsToItsTools(t *testing.T) {
	t.Parallel()
	server := file(t, `{"tools":[{"name":"chart","_meta":{"ui":{"resourceUri":"ui://chart"}}},`+
		`{"name":"admin","_meta":{"ui":{"resourceUri":"ui://admin"}}}],"results":{"resources/list":{"resources":[`+
		`{"uri":"ui://chart"},{"uri":"ui://admin"},{"uri":"mcpipe://help/chart"},{"uri":"mcpipe://help/admin"},{"uri":"db://all"}]}}}`)
	log, rules := file(t, ""), file(t, `["chart","result"]`)
	s := open(t, "-only", "chart", "--", "mock", "-define", server)
	h.Want(t, s.Ask(h.Request("1", "resources/list", "{}")), "result.resources.#.uri", `["ui://chart","mcpipe://help/chart"]`)
	h.Want(t, s.Ask(h.Request("1", "resources/templates/list", "{}")), "result.resourceTemplates", "[]")

	s = open(t, "-allow", rules, "-deny", "resource:*secret*", "-audit", log, "--", "mock", "-modern", "-define", server)
	h.Want(t, s.Ask(readOf("ui://chart")), "result.contents.#", "1")
	h.Want(t, s.Ask(readOf("mcpipe://help/chart")), "result.contents.#", "1")
	for _, uri := range []string{"ui://admin", "mcpipe://help/admin", "db://me:password@all/?key=password", "out://1"} {
		wantError(t, s.Ask(readOf(uri)), "not named in")
	}
	wantError(t, s.Ask(h.Request("1", "prompts/get", `{"name":"greet"}`)), "not named in")
	links := `"content":[{"type":"resource_link","uri":"out://1"},{"type":"resource_link","uri":"out://secret"}]`
	s.Ask(h.Call("1", "result", `{"members":`+quote(links)+`}`))
	h.Want(t, s.Ask(readOf("out://1")), "result.contents.#", "1")
	wantError(t, s.Ask(readOf("out://secret")), "-deny")

	rewrite(t, rules, `["echo"]`)
	s.Until("method", "notifications/tools/list_changed")
	wantError(t, s.Ask(readOf("out://1")), "not named in")
	wantError(t, s.Ask(readOf("ui://chart")), "not named in")

	h.Want(t, entries(t, log), `#(verdict=="allow")#.resource`, `["ui://chart","mcpipe://help/chart","out://1"]`)
	h.Want(t, entries(t, log), "4.[resource,verdict]", `["db://all/?...","deny"]`)
	h.Want(t, entries(t, log), "6.[tool,prompt,verdict]", `["","greet","deny"]`)
}

func TestEachCallerHasRulesOfTheirOwn(t *testing.T) {
	t.Parallel()
	dir, log := t.TempDir(), file(t, "")
	h.Check(t, os.Mkdir(filepath.Join(dir, "rules"), 0o700))
	rewrite(t, filepath.Join(dir, "all.json"), `["*"]`)
	alice := filepath.Join(dir, "rules", "alice.json")
	as := func(user string) *h.Session {
		cmd := h.Command(t, "mcp-filter", "-allow", "${CONFIG}/rules/${MCP_USER}.json", "-audit", log, "--", "mock")
		cmd.Env = append(cmd.Env, "CONFIG="+dir, "MCP_USER="+user)
		s := h.Start(t, cmd)
		s.Handshake("2025-06-18", "{}")
		return s
	}
	for _, user := range []string{"", "../all"} {
		wantError(t, as(user).Ask(h.Call("1", "echo", "{}")), "no usable rule file")
	}
	s := as("alice")
	h.Want(t, s.Ask(h.Request("1", "tools/list", "{}")), "result.tools", "[]")
	rewrite(t, alice, `["status"]`)
	s.Until("method", "notifications/resources/list_changed")
	protected := s.Ask(h.Call("2", "status", `{"env":"MCPIPE_PROTECT"}`)).Get("result.structuredContent.env").Str
	h.WantIn(t, protected, filepath.Dir(alice)+string(filepath.ListSeparator))
	h.Check(t, os.Remove(alice))
	s.Until("method", "notifications/tools/list_changed")
	wantError(t, s.Ask(h.Call("3", "status", "{}")), "no usable rule file")
	h.Want(t, entries(t, log), `#(user=="alice")#.verdict`, `["allow","deny"]`)
}
