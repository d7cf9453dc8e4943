//go:build unix

package exec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

// vcs has subcommands on two levels, one that only "help -a" lists, and abbreviations.
const vcs = `#!/bin/sh
case "$*" in
--help) echo "Usage: vcs [OPTION]... COMMAND

Options:
  -C DIR   run in DIR
  -q       be quiet

Commands:
  log         Show the history
  push, up    Publish
  stash       Set changes aside
  completion  Print a script for the shell

'vcs help -a' lists all commands." ;;
"help -a") printf 'Commands:\n  log    Show the history\n  clean  Remove files\n' ;;
"stash --help") printf 'Usage: vcs stash COMMAND\n\nCommands:\n  list  List them\n  drop  Forget one\n' ;;
"log --help"|"lo --help") printf 'Usage: vcs log [OPTION]... [REV]\n\n  -n, --max-count=NUM  how many\n  --output=FILE  write there\n' ;;
"push --help"|"clean --help"|"stash "*" --help") printf 'Usage: vcs %s [-f]\n\n  -f  force\n' "${*%--help}" ;;
*help*|*-h) exit 1 ;;
*) printf %s "$*"
esac
`

// start runs one of our programs in dir, whose files are on the PATH.
func start(t *testing.T, dir, program string, args ...string) *harness.Session {
	t.Helper()
	cmd := harness.Command(t, program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir(), "PATH="+dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return harness.Start(t, cmd)
}

func list(s *harness.Session) gjson.Result {
	return s.Ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Get("result")
}

// wantRuns takes pairs of a line, which is a tool and its argv, and either "ran" or part of the refusal.
func wantRuns(t *testing.T, s *harness.Session, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		words := strings.Fields(pairs[i])
		reply := s.Ask(harness.Call("1", words[0], `{"argv":["`+strings.Join(words[1:], `","`)+`"]}`))
		ran := reply.Get("result.structuredContent.exit_code").Exists()
		if ran != (pairs[i+1] == "ran") || !ran && !strings.Contains(reply.Raw, pairs[i+1]) {
			t.Errorf("%s: want %s, got %s", pairs[i], pairs[i+1], reply.Raw)
		}
	}
}

func TestEverySubcommandCanBeReached(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit")
	s := start(t, folder(t, "vcs", vcs), "mcp-exec", "-budget", "800", "-audit", log, "vcs")
	tools := list(s)
	harness.Want(t, tools, "tools.#.name", `["vcs","vcs_log"]`)
	harness.WantIn(t, tools.Get("tools.0.description").Str, "through argv: push stash clean")
	if len(tools.Raw) > 800*4 {
		t.Errorf("the list has %d bytes", len(tools.Raw))
	}
	harness.Want(t, call(s, "vcs", `{"argv":["-C",".","clean","--any"]}`), "content.0.text", "-C . clean --any")
	harness.Want(t, call(s, "vcs_stash_drop", `{"f":true,"vcs_options":["q"]}`), "content.0.text", "-q stash drop -f")
	help := call(s, "vcs", `{"argv":["log","write"],"full_help":true}`).Get("content.0.text").Str
	if !strings.Contains(help, "output (path) --output") || strings.Contains(help, "max_count") {
		t.Errorf("the help is %q", help)
	}
	lines, err := os.ReadFile(log)
	harness.Check(t, err)
	harness.WantIn(t, string(lines), `"tool":"vcs_clean"`)
}

func TestListedOnlyGivesTheDefinitionsOfTheFullList(t *testing.T) {
	t.Parallel()
	// A plain list would not wait for this help.
	slow := strings.Replace(vcs, `"lo --help")`, `"lo --help") sleep 1;`, 1)
	s := start(t, folder(t, "vcs", slow), "mcp-exec", "-budget", "800", "vcs")
	tools := func(scope string) gjson.Result {
		return s.Ask(harness.Request("1", "tools/list", `{"_meta":{"mcpipe/command":`+scope+`}}`)).Get("result.tools")
	}
	listed := tools(`"listed"`)
	harness.Want(t, listed, "#.name", `["vcs","vcs_log"]`)
	harness.WantIn(t, listed.Get("1.inputSchema").Raw, "max_count")
	full := tools("true")
	for _, tool := range listed.Array() {
		harness.WantIn(t, full.Raw, tool.Raw)
	}
	harness.WantIn(t, full.Raw, "vcs_stash_drop")
}

func TestRulesHoldForSubcommands(t *testing.T) {
	t.Parallel()
	dir := folder(t, "vcs", vcs)
	for name, between := range map[string][]string{"direct": nil, "fold": {"mcp-filter", "-fold", "--"}} {
		t.Run(name, func(t *testing.T) {
			chain := func(rules ...string) *harness.Session {
				args := append(append(append(rules, "--"), between...), "mcp-exec", "vcs")
				return start(t, dir, "mcp-filter", args...)
			}
			s := chain("-deny", "vcs_push", "-deny", "vcs_stash_drop")
			wantRuns(t, s,
				"vcs log push", "ran", "vcs -C push log", "ran", "vcs lo", "ran", "vcs stash list", "ran",
				"vcs push", "vcs_push", "vcs -q -C . push", "vcs_push", "vcs up", "vcs_push", "vcs pu", "vcs_push",
				"vcs --new log push", "vcs_push", "vcs -C . lo", "vcs_push", "vcs -- push", "vcs_push",
				"vcs stash -q drop", "vcs_stash_drop", "vcs_stash drop", "vcs_stash_drop",
			)
			for _, arguments := range []string{`{"\u0061rgv":["push"]}`, `{"argv":"[\"push\"]"}`} {
				forged := `"_meta":{"mcpipe/command":["vcs_log"]}`
				harness.WantIn(t, s.Ask(harness.Call("1", "vcs", arguments, forged)).Get("error.message").Str, "vcs_push")
			}
			wantRuns(t, chain("-only", "vcs", "-only", "vcs_log"), "vcs log", "ran", "vcs -q", "ran", "vcs clean", "vcs_clean")
		})
	}
	s := start(t, dir, "mcp-filter", "-only", "vcs_clean", "-only", "vcs_stash_list", "--", "mcp-exec", "-budget", "400", "vcs")
	harness.Want(t, list(s), "tools.#.name", `["vcs_clean","vcs_stash_list"]`)
}

func TestRulesHoldForARegistrysMember(t *testing.T) {
	t.Parallel()
	dir := folder(t, "vcs", vcs, "servers.json",
		`{"mcpServers":{"v":{"command":"mcp-exec","args":["vcs"],"blockedTools":["vcs_push"]}}}`)
	s := start(t, dir, "mcp-filter", "-deny", "v__vcs_clean", "--", "mcp-registry", "-config", "servers.json")
	wantRuns(t, s, "v__vcs -q clean", "v__vcs_clean", "v__vcs -q push", "vcs_push", "v__vcs log", "ran")
}

func TestAPolicyJudgesArgv(t *testing.T) {
	t.Parallel()
	dir := folder(t, "vcs", vcs, "policy.json", `{"clis":[{"name":"vcs","policy":{"execution_enabled":true,
		"allowed_commands":[["vcs"],["vcs","log"]], "allowed_options":["-n","vcs -q"],
		"value_rules":[{"json_name":"max_count","pattern":"[0-9]"},{"json_name":"rev","pattern":"main"}]}}]}`)
	wantRuns(t, start(t, dir, "mcp-exec", "-config", "policy.json"),
		"vcs_log -n3 main", "ran", "vcs -q log --max-count=3", "ran",
		"vcs_log -n 33", "value_rules", "vcs log other", "value_rules",
		"vcs_log --output=x", "allowed_options", "vcs_log --out=x", "allowed_options", "vcs -C . log", "allowed_options",
		"vcs push", "allowed_commands", "vcs up", "allowed_commands", "vcs pu", "Denied", "vcs_clean -f", "allowed_commands",
	)
}

func TestASavedSchemaJudgesArgv(t *testing.T) {
	t.Parallel()
	dir := folder(t, "vcs", vcs)
	cmd := harness.Command(t, "mcp-helpschema", filepath.Join(dir, "vcs"))
	out, err := cmd.Output()
	harness.Check(t, err)
	tool := func(name string) string { return gjson.GetBytes(out, `result.tools.#(name=="`+name+`")`).Raw }
	serveSaved := func(tools ...string) *harness.Session {
		file := filepath.Join(t.TempDir(), "tools.json")
		harness.Check(t, os.WriteFile(file, []byte(`{"tools":[`+strings.Join(tools, ",")+`]}`), 0o600))
		return start(t, dir, "mcp-exec", "-schema", file)
	}
	without := func(tool, property string) string {
		return strings.Replace(tool, `"`+property+`":`+gjson.Get(tool, "inputSchema.properties."+property).Raw+",", "", 1)
	}
	edited := strings.NewReplacer(`"max_count":{`, `"max_count":{"maximum":5,"default":2,`, `"rev":{`, `"rev":{"const":"main",`).
		Replace(without(tool("vcs_log"), "output"))

	s := serveSaved(tool("vcs"), edited, tool("vcs_stash_list"), without(tool("vcs_stash_drop"), "argv"))
	wantRuns(t, s,
		"vcs_stash_list --any", "ran", "vcs -q log -n5 main", "ran",
		"vcs push", "not served", "vcs log -n6 main", "does not fit", "vcs_log other", "does not fit",
		"vcs_log --output=x main", "Denied", "vcs_log --any main", "Denied", "vcs_stash_drop -f", "no such argument",
	)
	harness.Want(t, call(s, "vcs_log", `{}`), "content.0.text", "log --max-count=2 main")
	harness.Want(t, call(s, "vcs_log", `{"argv":["main"]}`), "content.0.text", "log --max-count=2 main")
}

func TestFixedWordsFillTheirOperands(t *testing.T) {
	t.Parallel()
	const tasks = `#!/bin/sh
case "$*" in *--help) printf 'Usage: tasks [options] [target]...\n\n  -s  be silent\n  --format=KIND  print so\n' ;; *) printf %s "$*"; esac
`
	s := start(t, folder(t, "tasks", tasks), "mcp-exec", "tasks test", "tasks --format json")
	harness.Want(t, list(s), "tools.#.inputSchema.properties.@keys.0", `["s","target"]`)
	harness.Want(t, call(s, "tasks_test", `{"s":true}`), "content.0.text", "test -s")
	wantRuns(t, s, "tasks_test -s", "ran", "tasks_test deploy", "Denied", "tasks_format_json deploy", "ran")
}

func TestTheListDoesNotWaitForSlowHelp(t *testing.T) {
	t.Parallel()
	dir := folder(t, "vcs", strings.Replace(vcs, "\n", `
[ "$2" = --help ] && until [ -e "${0%/*}/go" ]; do sleep 0.1; done
`, 1))
	s := start(t, dir, "mcp-exec", "-budget", "800", "vcs")
	harness.Want(t, list(s), "tools.1.inputSchema.properties.@keys.0", "argv")
	wantRuns(t, s, "vcs_log -n1", "ran")
	harness.Check(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	harness.Want(t, call(s, "vcs_log", `{"max_count":1}`), "content.0.text", "log --max-count=1")
	harness.Want(t, list(s), "tools.1.inputSchema.properties.@keys.0", "rev")
}

func TestAnUpgradeBehindAShimIsNoticed(t *testing.T) {
	t.Parallel()
	const program = `case "$*" in
--help) printf 'Usage: app [--version] COMMAND\n\nCommands:\n  go    Go\n  stay  Stay\n' ;;
--version) echo %[1]s ;;
*) printf 'Usage: app go [options]\n\n  --%[1]s  in this version\n'
esac`
	dir, home := folder(t, "app", "#!/bin/sh\n. \"${0%/*}/real\"\n"), t.TempDir()
	for _, version := range []string{"old", "new"} {
		harness.Check(t, os.WriteFile(filepath.Join(dir, "real"), fmt.Appendf(nil, program, version), 0o600))
		cmd := harness.Command(t, "mcp-helpschema", "-read", dir, filepath.Join(dir, "app"))
		cmd.Env = harness.Env(home)
		out, err := cmd.Output()
		harness.Check(t, err)
		harness.Want(t, gjson.ParseBytes(out), "result.tools.1.inputSchema.properties.@keys.0", version)
	}
}

func TestStatus1IsAnAnswerIfTheHelpSaysSo(t *testing.T) {
	t.Parallel()
	same := strings.Replace(shell, `show this\n`, `show this\n\nExit status is 0 if they are the same, 1 if different.\n`, 1)
	s := start(t, folder(t, "do", same), "mcp-exec", "do")
	harness.Want(t, call(s, "do", `{"script":"echo differs; exit 1"}`), "[content.#.text,isError]", `[["differs\n","[exit code 1]"]]`)
	harness.Want(t, call(s, "do", `{"script":"echo why >&2; exit 1"}`), "isError", "true")
}

func TestAllSourcesTogether(t *testing.T) {
	t.Parallel()
	dir := folder(t, "vcs", vcs, "move_file", shell, "do", shell, "note", "kept",
		"policy.json", `{"clis":[{"name":"vcs","policy":{"execution_enabled":true,"allowed_commands":[["vcs","log"]]}}]}`)
	saved, err := harness.Command(t, "mcp-helpschema", filepath.Join(dir, "do")).Output()
	harness.Check(t, err)
	harness.Check(t, os.WriteFile(filepath.Join(dir, "tools.json"), saved, 0o600))
	s := start(t, dir, "mcp-exec", "-config", "policy.json", "-schema", "tools.json", "-workspace", dir, "move_file")
	harness.WantIn(t, list(s).Get("tools.#.name").Raw, `["vcs_log","do","move_file_2",`)
	wantRuns(t, s, "vcs_log main", "ran", "vcs push", "allowed_commands", "move_file_2 true", "ran")
	harness.Want(t, call(s, "do", `{"script":"cat note"}`), "content.0.text", "kept")
	harness.WantIn(t, call(s, "read_text_file", `{"path":"note"}`).Raw, "kept")
}
