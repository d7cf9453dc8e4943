//go:build unix

package exec_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

// shell is a command that runs its operand as a script.
const shell = `#!/bin/sh
case $1 in --help) printf 'Usage: do [OPTION]... SCRIPT\n\nOptions:\n  -q, --quiet  say nothing\n  --help  show this\n'; exit; esac
eval "$1"
`

func serveShell(t *testing.T, args ...string) *harness.Session {
	t.Helper()
	return serve(t, folder(t, "do", shell), append(args, "./do")...)
}

func TestResults(t *testing.T) {
	s := serveShell(t, "-max-output", "1K")
	for _, c := range []struct{ script, want string }{
		{`echo out`, `[["out\n"],0]`},
		{`echo out; echo note >&2`, `[["out\n","[stderr]\nnote"],0]`},
		{`true`, `[["[exit code 0, no output]"],0]`},
		{`exit 1`, `[["[exit code 1, no output]"],1]`},
		{`echo 2 failed; exit 1`, `[["2 failed\n[exit code 1]"],1,true]`},
		{`echo why >&2; exit 1`, `[["[stderr]\nwhy\n[exit code 1]"],1,true]`},
		{`echo part; exit 3`, `[["part\n[exit code 3]"],3,true]`},
		{`read line || echo closed; [ -t 1 ] || echo pipe`, `[["closed\npipe\n"],0]`},
	} {
		result := call(s, "do", `{"script":"`+c.script+`"}`)
		harness.Want(t, result, "[content.#.text,structuredContent.exit_code,isError]", c.want)
	}
	result := call(s, "do", `{"script":"cat","stdin":"héllo"}`)
	harness.Want(t, result, "structuredContent.@keys", `["argv","exit_code","stdout","stderr","timed_out","truncated","duration_ms","hint"]`)
	harness.Want(t, result, "structuredContent.stdout", "héllo")

	result = call(s, "do", `{"script":"i=0; while [ $i -lt 999 ]; do echo line $i; i=$((i+1)); done"}`)
	harness.Want(t, result, "structuredContent.truncated", "true")
	if text := result.Get("content.0.text").String(); len(text) > 1200 || !strings.HasSuffix(text, "line 998\n") {
		t.Errorf("the cut output is %q", text)
	}
	link := result.Get(`content.#(type=="resource_link")`)
	harness.WantIn(t, result.Get("structuredContent.hint").Str, link.Get("name").Str)
	harness.Want(t, call(s, "do", `{"script":"grep -c line `+link.Get("name").Str+`"}`), "content.0.text", "999\n")
	whole := s.Ask(`{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":` + link.Get("uri").Raw + `}}`)
	harness.WantIn(t, whole.Get("result.contents.0.text").Str, "line 499\nline 500\n")
}

func TestBinaryOutput(t *testing.T) {
	s := serveShell(t)
	harness.Want(t, call(s, "do", `{"script":"printf '\\211PNG\\r\\n\\032\\n\\0\\0'"}`), "content.0",
		`{"type":"image","data":"iVBORw0KGgoAAA==","mimeType":"image/png"}`)
	harness.Want(t, call(s, "do", `{"script":"printf 'RIFF\\0\\0\\0\\0WAVE'"}`), "content.0.[type,mimeType]", `["audio","audio/wav"]`)
	result := call(s, "do", `{"script":"printf '\\0\\377\\376'"}`)
	harness.Want(t, result, "content.0.resource.blob", "AP/+")
	harness.Want(t, result, "structuredContent.stdout", "[3 bytes of binary output, in the blob]")
	result = call(s, "do", `{"script":"printf 'caf\\351'"}`)
	harness.Want(t, result, "content.0.text", `caf\xe9`)
	harness.Want(t, result, "content.2.resource.blob", "Y2Fm6Q==")
}

func TestArgumentsThatNoProgramCouldTake(t *testing.T) {
	s, long := serveShell(t, "-dry-run"), strings.Repeat("a", 3<<20)
	harness.WantIn(t, call(s, "do", `{"script":"`+long+`"}`).Get("structuredContent.reason").Str, "give long text as stdin")
	harness.Want(t, call(s, "do", `{"script":"cat","stdin":"`+long+`"}`), "structuredContent.verdict", "allow")
}

func TestTerminal(t *testing.T) {
	s := serveShell(t, "-tty")
	result := call(s, "do", `{"script":"[ -t 1 ] && printf '10%%\\r\\033[1mdone\\033[0m\\n'"}`)
	harness.Want(t, result, "content.0.text", "done\n")
}

func TestTimeout(t *testing.T) {
	s := serveShell(t, "-timeout", "50ms")
	result := call(s, "do", `{"script":"sleep 900","timeout_seconds":900}`)
	harness.Want(t, result, "[isError,structuredContent.timed_out]", "[true,true]")
	harness.WantIn(t, result.Get("content.0.text").String(), "-timeout")
	result = call(s, "do", `{"script":"sleep 900","timeout_seconds":0.01}`)
	harness.WantIn(t, result.Get("content.0.text").String(), "after 10ms, as timeout_seconds asked")
}

func TestACallIsRecordedThoughWeAreKilled(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit")
	s := serveShell(t, "-audit", log)
	s.Send(harness.Call("1", "do", `{"script":"echo working; sleep 900"}`, `"_meta":{"progressToken":7}`))
	s.Until("params.message", "working")
	harness.Check(t, s.Cmd.Process.Kill())
	harness.Eventually(t, "the call has its line", func() bool {
		lines, _ := os.ReadFile(log)
		return strings.Contains(string(lines), `"outcome":"killed"`)
	})
}

func TestLongCall(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit")
	s := serveShell(t, "-audit", log)
	s.Send(harness.Call(`"slow"`, "do", `{"script":"echo working; sleep 900"}`, `"_meta":{"progressToken":7}`))
	harness.Want(t, call(s, "do", `{"script":"echo meanwhile"}`), "content.0.text", "meanwhile\n")
	harness.Want(t, s.Until("params.message", "working"), "params.progressToken", "7")
	s.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"slow"}}`)
	rest, status := s.Finish()
	if status != 0 || strings.Contains(strings.Join(rest, ""), "slow") {
		t.Errorf("exit status %d after %q", status, rest)
	}
	lines, err := os.ReadFile(log)
	harness.Check(t, err)
	harness.WantIn(t, string(lines), `"outcome":"cancelled"`)
}

func TestNothingRunsWithoutItsRecord(t *testing.T) {
	logs, out := folder(t, "logs/audit", ""), t.TempDir()
	s := serveShell(t, "-audit", filepath.Join(logs, "logs", "audit"), "-write", out)
	harness.Want(t, call(s, "do", `{"script":"echo ran"}`), "content.0.text", "ran\n")
	harness.Check(t, os.RemoveAll(filepath.Join(logs, "logs")))
	harness.Check(t, os.WriteFile(filepath.Join(logs, "logs"), nil, 0o600))
	harness.WantIn(t, call(s, "do", `{"script":"echo >`+out+`/made"}`).Get("content.0.text").String(), "nothing was run")
	if made, _ := os.ReadDir(out); len(made) > 0 {
		t.Error("the call ran")
	}
}

func TestUnknownToolIsRecorded(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit")
	harness.Want(t, serveShell(t, "-audit", log).Ask(harness.Call("1", "rm", `{"file":"x"}`)), "error.code", "-32602")
	line, err := os.ReadFile(log)
	harness.Check(t, err)
	harness.Want(t, gjson.ParseBytes(line), "[tool,verdict,rule,arguments]", `["rm","invalid","tool",["file"]]`)
}

func TestHandshakeDoesNotWaitForHelp(t *testing.T) {
	dir := folder(t, "slow", "#!/bin/sh\nuntil [ -e \"${0%/*}/go\" ]; do sleep 0.01; done\n"+shell)
	s := serve(t, dir, "./slow")
	s.Handshake("2025-06-18", "{}")
	harness.Check(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	harness.Want(t, call(s, "slow", `{"script":"echo hi"}`), "content.0.text", "hi\n")
}

func TestShellHabitsGetAHint(t *testing.T) {
	const show = "#!/bin/sh\n[ \"$1\" = --help ] && exec echo 'Usage: show [-q] FILE'\nexec cat \"$1\"\n"
	s := serve(t, folder(t, "show", show), "./show")
	for file, want := range map[string]bool{"*.txt": true, "~/absent": true, "$HOME/absent": true, "absent": false} {
		if hint := call(s, "show", `{"file":"`+file+`"}`).Get("structuredContent.hint").Str; strings.Contains(hint, "no shell") != want {
			t.Errorf("%s: the hint is %q", file, hint)
		}
	}
}

func TestCommandAsTypedInAConfig(t *testing.T) {
	home := folder(t, "my tools/do", shell, "work/empty", "")
	for command, tool := range map[string]string{"~/my tools/do": "do", "sh '~/my tools/do'": "sh_do", `sh "../my tools/do"`: "sh_do"} {
		cmd := harness.Command(t, "mcp-exec", command)
		cmd.Dir, cmd.Env = filepath.Join(home, "work"), append(harness.Env(home), "TMPDIR="+t.TempDir())
		harness.Want(t, call(harness.Start(t, cmd), tool, `{"script":"echo hi"}`), "content.0.text", "hi\n")
	}
}

func TestUnreadHelpIsExplained(t *testing.T) {
	tools := folder(t, "report", "#!/bin/sh\necho Traceback >&2; echo No module named helper >&2; exit 1\n")
	cmd := harness.Command(t, "mcp-helpschema", filepath.Join(tools, "report"))
	cmd.Dir = t.TempDir()
	out, err := cmd.CombinedOutput()
	harness.Check(t, err)
	harness.WantIn(t, string(out), `It said "Traceback No module named helper". The sandbox cannot read the files beside the script. Starting the server with -read `)
}

func TestOverlongHelpFileIsRefused(t *testing.T) {
	file := filepath.Join(folder(t, "help", strings.Repeat("x\n", 100_001)), "help")
	out, err := harness.Command(t, "mcp-helpschema", "-help-file", file, "x").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "lines") {
		t.Errorf("got %v and %.200q", err, out)
	}
}

func TestEveryRevision(t *testing.T) {
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		s := serveShell(t)
		harness.Want(t, s.Handshake(revision, "{}"), "result.serverInfo.name", "mcp-exec")
		harness.Want(t, call(s, "do", `{"script":"echo hi"}`), "content.0.text", "hi\n")
	}
	s := serveShell(t)
	harness.Want(t, s.Ask(harness.Call("1", "do", `{"script":"echo hi"}`, harness.Meta)), "result.[resultType,content.0.text]", `["complete","hi\n"]`)
}

func TestIndependentClient(t *testing.T) {
	cmd := harness.Command(t, "mcp-filter", "-only", "do", "--", "mcp-exec", "./do", "./other.v1")
	cmd.Dir = folder(t, "do", shell, "other.v1", shell)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	harness.Check(t, err)
	defer session.Close()
	list, err := session.ListTools(t.Context(), nil)
	harness.Check(t, err)
	if len(list.Tools) != 1 || !list.Tools[0].Annotations.ReadOnlyHint || list.Tools[0].Meta != nil {
		t.Fatalf("the tools are %+v", list.Tools)
	}
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "do", Arguments: map[string]any{"script": "cat", "stdin": "hi"}})
	harness.Check(t, err)
	if diff := cmp.Diff([]sdk.Content{&sdk.TextContent{Text: "hi"}}, result.Content); diff != "" {
		t.Error(diff)
	}
}

// What follows holds whatever the argv, under each sandbox that the machine has.
func TestConfinement(t *testing.T) {
	report, _ := harness.Command(t, "mcp-exec", "-doctor").Output()
	backends := regexp.MustCompile(`(?m)^ok +(namespaces|landlock|seatbelt) `).FindAllStringSubmatch(string(report), -1)
	if len(backends) == 0 {
		t.Fatalf("no sandbox works here:\n%s", report)
	}
	for _, backend := range backends {
		t.Run(backend[1], func(t *testing.T) {
			dir, elsewhere := folder(t, "do", shell, "sub/note", "kept"), folder(t, "secret", "hidden")
			cmd := harness.Command(t, "mcp-exec", "-sandbox", backend[1], "-env", "PASSED", "-env", "SET=2", "./do")
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "PASSED=1", "TOKEN=leaked")
			s := harness.Start(t, cmd)
			harness.Want(t, call(s, "do", `{"script":"echo $PASSED$SET$TOKEN"}`), "content.0.text", "12\n")
			harness.Want(t, call(s, "do", `{"script":"[ -t 0 ] || [ -t 1 ] || cat; cat note","cwd":"sub"}`), "content.0.text", "kept")
			harness.WantIn(t, call(s, "do", `{"script":"echo lost >sub/note"}`).Get("structuredContent.hint").String(), "-write")
			harness.WantIn(t, call(s, "do", `{"script":"cat `+elsewhere+`/secret"}`).Get("structuredContent.hint").String(), "-read")
			harness.Want(t, call(s, "do", `{"script":"cat secret","cwd":"`+elsewhere+`"}`), "structuredContent.verdict", "invalid")
			harness.Want(t, call(s, "do", `{"script":"cat sub/note"}`), "content.0.text", "kept")
		})
	}
}

func TestNothingRunsWithoutASandbox(t *testing.T) {
	absent := "seatbelt"
	if runtime.GOOS == "darwin" {
		absent = "landlock"
	}
	dir := folder(t, "loud", "#!/bin/sh\necho ran >\"$0.ran\"\n")
	result := call(serve(t, dir, "-sandbox", absent, "./loud"), "loud", `{"args":["x"]}`)
	harness.Want(t, result, "[isError,structuredContent.rule,structuredContent.argv.1]", `[true,"sandbox","x"]`)
	harness.WantIn(t, result.Get("content.0.text").String(), "-sandbox none")
	if _, err := os.Stat(filepath.Join(dir, "loud.ran")); err == nil {
		t.Error("the command ran")
	}
	call(serve(t, dir, "-sandbox", "none", "./loud"), "loud", `{"args":["x"]}`)
	_, err := os.Stat(filepath.Join(dir, "loud.ran"))
	harness.Check(t, err)
}
