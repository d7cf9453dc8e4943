package filter_test

import (
	"slices"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

func TestEveryStageJudgesTheRealToolThroughAFold(t *testing.T) {
	t.Parallel()
	version, pins, log := file(t, firstVersion), file(t, ""), file(t, "")
	args := append([]string{
		"-deny", "*secret", "-ask", "db__count", "-pin", pins, "-max-output", "300", "-audit", log,
		"-check", shell(t, `case $p in '{"name":"db__'*forbidden*) exit 1 ;; esac`), "--",
	}, registry(t, "db", `{"command":"mock","args":["-define",`+quote(version)+`]}`)...)
	s := start(t, args...)
	s.Handshake("2025-11-25", `{"elicitation":{}}`)
	h.WantIn(t, s.Ask(h.Request("1", "tools/list", "{}")).Get("result.tools.#.name").Raw, `"read_more"]`)
	s.Send(folded("2", "db__count", `{"n":1}`))
	question := s.Until("method", "elicitation/create")
	h.WantIn(t, question.Get("params.message").Str, "\"db__count\"\n\nIts arguments are:\n\n    \"n\": 1")
	s.Send(answer(question, `"result":{"action":"accept"}`))
	h.Want(t, s.Until("id", "2"), text, "1")
	wantError(t, s.Ask(folded("3", "db__echo", `{"text":"forbidden"}`)), "-check")
	h.WantIn(t, s.Ask(folded("4", "db__get_secret", "{}")).Get(text).Str, "unknown tool")
	first := s.Ask(folded("5", "db__blob", `{"bytes":1000}`)).Get(text).Str
	if got := readAll(t, s, first, folded); got == first || got != strings.Repeat("x", 1000) {
		t.Fatalf("got %q", got)
	}
	s.Finish()
	h.Want(t, entries(t, log), "#.[server,tool,verdict,approval]", `[["db","db__count","allow","check,user"],`+
		`["db","db__echo","deny"],["db","db__get_secret","deny"],["db","db__blob","allow","check"]]`)

	rewrite(t, version, secondVersion)
	s = start(t, args...)
	h.WantIn(t, s.Ask(folded("1", "db__sub", "{}", canAsk)).Get(text).Str, "its annotations changed")
	asked := s.Ask(folded("2", "db__count", "{}", canAsk))
	h.Want(t, s.Ask(folded("3", "db__count", "{}", retry(asked, "accept"))), text, "1")
}

func TestADenialMatchesTheFullName(t *testing.T) {
	t.Parallel()
	const server = "acme.data-processing-and-warehouse-server"
	tools := file(t, `{"tools":[{"name":"manage_all_warehouse_tables_delete"},{"name":"rows.drop"}]}`)
	next := registry(t, server, `{"command":"mock","args":["-define",`+quote(tools)+`]}`)
	found := open(t, append([]string{"--"}, next...)...).Ask(h.Call("1", "search_tools", `{"query":"","limit":99}`))
	names := found.Get("result.structuredContent.tools.#.name").Array()
	long, dotted := names[len(names)-2].Str, names[len(names)-1].Str
	wantNotIn(t, long, "delete")

	for _, deny := range [][]string{{"-deny", "*delete", "-deny", "*.drop"}, {"-deny", server + "__*"}} {
		s := open(t, slices.Concat(deny, []string{"--"}, next)...)
		wantError(t, s.Ask(h.Call("1", long, "{}")), "-deny") // with no list before it
		wantError(t, s.Ask(h.Call("2", dotted, "{}")), "-deny")
		h.WantIn(t, s.Ask(folded("3", long, "{}")).Get(text).Str, "unknown tool")
		s.Finish()
		wantNotIn(t, s.Stderr(), "matches no")
	}
}

func TestNoRuleIsCalledUselessWhileAServerIsUnknown(t *testing.T) {
	t.Parallel()
	next := registry(t, "down", `{"command":"mock","args":["-no-such-flag"]}`)
	s := open(t, append([]string{"-deny", "down__echo", "--"}, next...)...)
	h.WantIn(t, s.Ask(h.Request("1", "tools/list", "{}")).Raw, "search_tools")
	s.Finish()
	wantNotIn(t, s.Stderr(), "matches no")
}

// A server marks a tool as a command if it has subcommands that it may not list.
func TestAnUnlistedSubcommandIsJudgedAsItsParent(t *testing.T) {
	t.Parallel()
	const mark = `"_meta":{"mcpipe/command":true}`
	server := file(t, `{"tools":[{"name":"git","annotations":{"readOnlyHint":true},`+mark+`},{"name":"git_gc",`+mark+`}],`+
		`"results":{"tools/call":{"ran":true}}}`)
	s := open(t, "-read-only", "-pin", file(t, ""), "--", "mock", "-define", server)
	h.Want(t, s.Ask(h.Call("1", "git_stash_list", "{}")), "result.ran", "true")
	wantError(t, s.Ask(h.Call("2", "git_gc_now", "{}")), "-read-only")
	wantError(t, s.Ask(h.Call("3", "echo_more", "{}")), "-read-only")
}
