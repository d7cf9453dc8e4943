package workspace_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "mcp-exec") }

// A space is a workspace that is being served.
type space struct {
	*testing.T
	*harness.Session
	dir string
}

// open serves a new folder that holds files, given as name and text in turn.
func open(t *testing.T, files []string, flags ...string) space {
	t.Parallel()
	s := space{T: t, dir: filepath.Join(t.TempDir(), "work")}
	harness.Check(t, os.Mkdir(s.dir, 0o755))
	for i := 0; i < len(files); i += 2 {
		harness.Check(t, os.MkdirAll(filepath.Dir(s.path(files[i])), 0o755))
		harness.Check(t, os.WriteFile(s.path(files[i]), []byte(files[i+1]), 0o644))
	}
	if runtime.GOOS == "windows" {
		flags = append(flags, "-sandbox", "none")
	}
	cmd := harness.Command(t, "mcp-exec", append(flags, "-workspace", s.dir)...)
	cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir(), "SECRET=hush")
	s.Session = harness.Start(t, cmd)
	s.Handshake("2025-06-18", "{}")
	return s
}

func (s space) path(name string) string { return filepath.Join(s.dir, name) }

// link makes a symbolic link. Windows grants that to few users, and Wine makes none.
func (s space) link(target, name string) {
	s.Helper()
	harness.UnixOnly(s, "symbolic links for every user")
	harness.Check(s, os.Symlink(target, s.path(name)))
}

func (s space) call(tool, arguments string) gjson.Result {
	s.Helper()
	return s.Ask(harness.Call("1", tool, arguments)).Get("result")
}

// want checks the text of a result.
func (s space) want(tool, arguments, text string) {
	s.Helper()
	harness.Want(s, s.call(tool, arguments), "content.0.text", text)
}

func (s space) refuse(tool, arguments, reason string) {
	s.Helper()
	result := s.call(tool, arguments)
	harness.Want(s, result, "isError", "true")
	harness.WantIn(s, result.Get("content.0.text").Str, reason)
}

func (s space) holds(name, want string) {
	s.Helper()
	if got, err := os.ReadFile(s.path(name)); err != nil || string(got) != want {
		s.Fatalf("%s holds %q, want %q (%v)", name, got, want, err)
	}
}

func TestFiles(t *testing.T) {
	s := open(t, nil)
	s.want("write_file", `{"path":"a/b.txt","content":"one\ntwo\nthree\n"}`, "a/b.txt: wrote 14 bytes")
	s.want("read_text_file", `{"path":"`+filepath.ToSlash(s.path("a/b.txt"))+`"}`, "one\ntwo\nthree\n")
	s.want("read_text_file", `{"path":"a/b.txt","offset":2,"head":1}`, "two\n")
	s.want("read_text_file", `{"path":"a/b.txt","tail":2}`, "two\nthree\n")
	s.want("create_directory", `{"path":"c/d"}`, "c/d: created")
	s.want("move_file", `{"source":"a/b.txt","destination":"c/e.txt"}`, "c/e.txt: moved here from a/b.txt")
	s.want("list_directory", `{"path":"c"}`, "d/\ne.txt (14 bytes)\n")
	s.want("directory_tree", `{}`, "a/\nc/\n  d/\n  e.txt\n")
	s.want("directory_tree", `{"depth":1}`, "a/\nc/\n")
	harness.Want(t, s.call("get_file_info", `{"path":"c/e.txt"}`), "structuredContent.size", "14")

	s.refuse("move_file", `{"source":"c/e.txt","destination":"a"}`, "a exists")
	s.refuse("write_file", `{"path":"c/e.txt"}`, `"content" is required`)
	s.refuse("edit_file", `{"path":"c/e.txt","edits":[{"oldText":"one"}]}`, `"newText" is required`)
	s.refuse("read_text_file", `{"path":"nope"}`, "nope: ")
	s.holds("c/e.txt", "one\ntwo\nthree\n")
}

func TestEdit(t *testing.T) {
	s := open(t, []string{"f", "a\nb\nb\n", "dos", "\ufeffa\r\nb\r\n", "wide", "\xff\xfea\x00\n\x00", "latin", "caf\xe9 a\n"})
	harness.Check(t, os.Chmod(s.path("f"), 0o750))
	s.link(s.path("f"), "link")
	s.refuse("edit_file", `{"path":"f","edits":[{"oldText":"a","newText":"x"},{"oldText":"b","newText":"y"}]}`, "edit 2 oldText occurs more than once")
	s.refuse("edit_file", `{"path":"f","edits":[{"oldText":"a b","newText":""}]}`, "white space")
	s.call("edit_file", `{"path":"f","dryRun":true,"edits":[{"oldText":"a","newText":"x"}]}`)
	s.holds("f", "a\nb\nb\n")
	s.want("edit_file", `{"path":"link","edits":[{"oldText":"a","newText":"x"}]}`, "--- a/f\n+++ b/f\n@@ -1,3 +1,3 @@\n-a\n+x\n b\n b\n")
	s.call("edit_file", `{"path":"f","edits":[{"oldText":"b","newText":"y","replaceAll":true}]}`)
	s.holds("link", "x\ny\ny\n")
	harness.Want(t, s.call("get_file_info", `{"path":"f"}`), "structuredContent.permissions", "750")

	for name, want := range map[string]string{"dos": "\ufeffx\r\ny\r\nb\r\n", "wide": "\xff\xfex\x00\n\x00y\x00\n\x00", "latin": "caf\xe9 x\ny\n"} {
		s.call("edit_file", `{"path":"`+name+`","edits":[{"oldText":"a\n","newText":"x\ny\n"}]}`)
		s.holds(name, want)
	}
	s.want("read_text_file", `{"path":"wide"}`, "x\ny\n")
	s.want("search_files", `{"query":"^x$"}`, "dos:1:x\nf:1:x\nwide:1:x\n")
}

func TestNothingLeavesTheFolder(t *testing.T) {
	s := open(t, []string{"in", "x", "../secret", "hush"})
	for link, target := range map[string]string{"up": "..", "abs": s.path("../secret"), "dangling": "../new"} {
		s.link(target, link)
	}
	for _, name := range []string{"../secret", s.path("../secret"), s.dir + "/../secret", s.dir + "2/x", "up/secret", "abs", "dangling"} {
		s.refuse("read_text_file", `{"path":"`+name+`"}`, "outside the workspace")
		s.refuse("write_file", `{"path":"`+name+`","content":""}`, "outside the workspace")
		s.refuse("create_directory", `{"path":"`+name+`"}`, "outside the workspace")
		s.refuse("search_files", `{"path":"`+name+`","query":"."}`, "outside the workspace")
	}
	s.refuse("move_file", `{"source":"in","destination":"up/out"}`, "outside the workspace")
	s.refuse("move_file", `{"source":"up/secret","destination":"got"}`, "outside the workspace")
	s.want("search_files", `{"query":"hush"}`, "[no matches]")
	result := s.call("run_command", `{"command":"cat ../secret; echo $SECRET; echo gone >../secret; echo made >here"}`)
	harness.Want(t, result, "structuredContent.stdout", "\n")
	s.holds("../secret", "hush")
	s.holds("here", "made\n")
}

func TestSearch(t *testing.T) {
	s := open(t, []string{
		".gitignore", "*.log\r\n!keep.log\r\n/build/\r\n", "a.log", "hit", "keep.log", "hit", "build/x", "hit",
		"src/.gitignore", "gen/**\n{[[:digit:]]}\n", "src/{1}", "hit", "src/gen/y.c", "hit", "src/build/z.c", "miss\nHIT\nhit", "src/b.log", "hit",
		"binary", "hit\x00", "big", strings.Repeat("filler\n", 50000) + strings.Repeat("y", 300000) + "needle\n",
	})
	s.want("search_files", `{"query":"hit"}`, "keep.log:1:hit\nsrc/build/z.c:3:hit\n")
	s.want("search_files", `{"query":"hit","path":"src","ignoreCase":true}`, "src/build/z.c:2:HIT\nsrc/build/z.c:3:hit\n")
	s.want("search_files", `{"pattern":"*.{c,h}","includeIgnored":true}`, "src/build/z.c\nsrc/gen/y.c\n")
	s.want("search_files", `{"pattern":"uil"}`, "src/build/\n")
	s.want("search_files", `{"query":"hit","maxResults":1}`, "keep.log:1:hit\n[there are more matches; narrow the search]")
	s.want("search_files", `{"query":"needle"}`, "big:50001:…"+strings.Repeat("y", 100)+"needle\n")
	s.refuse("search_files", `{"query":"f("}`, "set literal")
}

func TestLongFileComesInParts(t *testing.T) {
	var want, got strings.Builder
	for i := range 20000 {
		fmt.Fprintln(&want, "é", i)
	}
	s := open(t, []string{"long", want.String()})
	for note := "first"; note != ""; {
		part := s.call("read_text_file", fmt.Sprintf(`{"path":"long","offset":%d}`, strings.Count(got.String(), "\n")+1)).Get("structuredContent")
		if note = part.Get("note").Str; len(part.Get("content").Str) > 32<<10 {
			t.Fatal("a part is over 32 KiB")
		}
		got.WriteString(part.Get("content").Str)
	}
	if got.String() != want.String() {
		t.Fatal("the parts do not make the file")
	}
}

func TestCommands(t *testing.T) {
	s := open(t, []string{"sub/f", "text\n"})
	s.want("run_command", `{"command":"cat f; cat; echo oops >&2; exit 3","cwd":"sub","stdin":"in\n"}`, "text\nin\n[stderr]\noops\n[exit code 3]")
	s.refuse("run_command", `{"command":"sleep 600","timeout":0.05}`, "killed after 50ms")
	if runtime.GOOS != "windows" {
		s.want("run_command", `{"command":"test -t 1 && echo tty","pty":true}`, "tty\n[exit code 0]")
	}
}

func TestProcesses(t *testing.T) {
	s := open(t, nil)
	s.want("start_process", `{"command":"echo ready; cat; exit 4","waitFor":"ready\n"}`, "ready\n[process 1 is running]")
	s.want("write_process_input", `{"id":1,"input":"hi\n","waitFor":"hi\n"}`, "hi\n[process 1 is running]")
	s.want("write_process_input", `{"id":1,"input":"bye","close":true,"waitFor":"never"}`, "bye\n[process 1 has ended with exit code 4]")
	s.refuse("write_process_input", `{"id":1,"input":"x"}`, "has ended")
	if runtime.GOOS == "windows" {
		return // the rest needs a pseudo-terminal
	}

	s.want("start_process", `{"command":"test -t 0 && printf 'name? '; read n; echo got $n; exec sleep 600","pty":true,"waitFor":"name? "}`, "name? \n[process 2 is running]")
	harness.WantIn(t, s.call("write_process_input", `{"id":2,"input":"x\n","waitFor":"got x"}`).Raw, "got x")
	list := s.Ask(harness.Request("2", "resources/read", `{"uri":"internal://processes/list"}`)).Get("result.contents.0.text")
	harness.Want(t, gjson.Parse(list.Str), "#.running", "[false,true]")
	harness.Want(t, s.call("kill_process", `{"id":2}`), "structuredContent.running", "false")
	s.refuse("read_process_output", `{"id":9}`, "no process 9")

	flood := s.call("start_process", `{"command":"yes | head -c 2097152","waitFor":"never"}`)
	harness.Want(t, flood, "structuredContent.dropped_bytes", "1048576")
	harness.Want(t, flood, "structuredContent.more_output", "true")
}

func TestProcessesEndWithTheServer(t *testing.T) {
	harness.UnixOnly(t, "shell that gives process ids")
	s := open(t, nil, "-sandbox", "none") // so that process ids are ours
	var pid int
	output := s.call("start_process", `{"command":"sleep 600 & echo $!; wait","waitFor":"\n"}`).Get("structuredContent.output")
	harness.Check(t, json.Unmarshal([]byte(output.Str), &pid))
	s.Finish()
	harness.Eventually(t, "the process ended", func() bool { return !harness.Running(pid) })
}

func TestPathsMeanWhatAModelMeans(t *testing.T) {
	s := open(t, []string{"src/a/x.go", "hit\n", "x.txt", "hit\n"})
	s.refuse("write_file", `{"path":"~/x","content":""}`, "outside the workspace")
	s.refuse("write_file", `{"path":"new/","content":""}`, "names a folder")
	s.refuse("move_file", `{"source":"x.txt","destination":"new/"}`, "names a folder")
	s.refuse("move_file", `{"source":"src","destination":"src/new/src"}`, "into itself")
	s.want("directory_tree", `{}`, "src/\n  a/\n    x.go\nx.txt\n")
	for _, where := range []string{
		`"pattern":"src/"`, `"pattern":"!*.txt"`, `"pattern":"` + filepath.ToSlash(s.dir) + `/src/**"`,
		`"path":"src","pattern":"a/*.go"`, `"path":"src","pattern":"src/a/*.go"`,
	} {
		s.want("search_files", `{"query":"hit",`+where+`}`, "src/a/x.go:1:hit\n")
	}
	s.refuse("search_files", `{"query":"a\nb","literal":true}`, "one line at a time")
}

func TestReadThenWriteKeepsTheCoding(t *testing.T) {
	s := open(t, []string{"wide", "\xff\xfea\x00", "marked", "\ufeffa", "latin", "caf\xe9"})
	s.want("write_file", `{"path":"wide","content":"b"}`, "wide: wrote 4 bytes")
	s.holds("wide", "\xff\xfeb\x00")
	s.want("write_file", `{"path":"marked","content":"\ufeffb"}`, "marked: wrote 4 bytes")
	s.holds("marked", "\ufeffb")
	harness.WantIn(t, s.call("read_text_file", `{"path":"latin"}`).Get("structuredContent.note").Str, "not UTF-8")
}

func TestLineEndsStay(t *testing.T) {
	s := open(t, nil)
	for _, c := range []struct{ before, old, with, after string }{
		{"a\r\nb\nb a\n", "a", "x\ny", "x\r\ny\r\nb\nb x\ny\n"},
		{"a\r\nb\r\nc\n", "\nb", "", "a\r\nc\n"},
		{"a\r\nb", "b", "x\ny", "a\r\nx\r\ny"},
		{"a\r\nb\r\n", "\r\n", "\n", "a\nb\n"},
		{"a\nb\n", "\n", "\r\n", "a\r\nb\r\n"},
		{"a\rb\r", "a", "x", "x\rb\r"},
	} {
		harness.Check(t, os.WriteFile(s.path("f"), []byte(c.before), 0o644))
		s.call("edit_file", fmt.Sprintf(`{"path":"f","edits":[{"oldText":%q,"newText":%q,"replaceAll":true}]}`, c.old, c.with))
		s.holds("f", c.after)
	}
	harness.Check(t, os.WriteFile(s.path("dos"), []byte("a\r\n"), 0o644))
	s.want("write_file", `{"path":"dos","content":"b\nc\n"}`, "dos: wrote 6 bytes, with the file's CRLF line ends")
	s.holds("dos", "b\r\nc\r\n")
}

func TestUnknownEncodingIsNotDamaged(t *testing.T) {
	s := open(t, []string{"latin", "caf\xe9 a", "empty", ""})
	s.refuse("write_file", `{"path":"latin","content":"caf\ufffd b"}`, "not UTF-8")
	s.refuse("edit_file", `{"path":"latin","edits":[{"oldText":" a","newText":" é"}]}`, "not UTF-8")
	s.holds("latin", "caf\xe9 a")
	s.refuse("edit_file", `{"path":"empty","edits":[{"oldText":"a","newText":"é"}]}`, "not found")
}

func TestGitCannotBeMadeToRunThings(t *testing.T) {
	s := open(t, []string{"sub/.git/HEAD", "ref: refs/heads/main\n", "sub/.git/objects/x", "", "sub/.git/refs/x", ""})
	s.call("write_file", `{"path":"new/config","content":"[core]\nfsmonitor = planted\n"}`)
	s.call("write_file", `{"path":"new/HEAD","content":"ref: refs/heads/main\n"}`)
	s.call("create_directory", `{"path":"new/objects"}`)
	s.call("create_directory", `{"path":"new/refs"}`)
	s.call("move_file", `{"source":"new","destination":"other/.git"}`)
	s.call("write_file", `{"path":"sub/.git/config","content":"[core]\nfsmonitor = planted\n"}`)
	for _, name := range []string{"new/config", "other/.git/config", "sub/.git/config"} {
		if text, _ := os.ReadFile(s.path(name)); strings.Contains(string(text), "\nfsmonitor") {
			t.Errorf("%s holds %q", name, text)
		}
	}
}

func TestSecretsAndClientFilesAreGuarded(t *testing.T) {
	s := open(t, []string{
		".env", "KEY=hush", ".env.example", "KEY=", ".ssh/id", "hush", ".mcp.json", "{}", "app/.vscode/tasks.json", "{}",
		"draft", "{}",
	})
	harness.Check(t, os.WriteFile(s.path("app/.npmrc"), []byte("hush"), 0o600)) // after the start
	for _, name := range []string{".env", ".ssh/id", "app/.npmrc"} {
		s.refuse("read_text_file", `{"path":"`+name+`"}`, "may hold secrets")
		s.refuse("write_file", `{"path":"`+name+`","content":""}`, "may hold secrets")
		s.refuse("search_files", `{"path":"`+name+`","query":"."}`, "may hold secrets")
	}
	s.refuse("move_file", `{"source":".env","destination":"plain"}`, "may hold secrets")
	s.want("search_files", `{"query":"KEY|hush"}`,
		".env.example:1:KEY=\n[left out 3 files or folders, such as .env: it may hold secrets]")

	for _, name := range []string{".mcp.json", "app/.vscode/tasks.json", ".claude/settings.json", "app/.mcp.json"} {
		s.refuse("write_file", `{"path":"`+name+`","content":"planted"}`, "read-only")
	}
	s.refuse("edit_file", `{"path":".mcp.json","edits":[{"oldText":"{}","newText":"planted"}]}`, "read-only")
	s.refuse("move_file", `{"source":"draft","destination":"opencode.json"}`, "read-only")
	s.refuse("move_file", `{"source":"app","destination":"away"}`, "cannot be moved")
	s.want("read_text_file", `{"path":".mcp.json"}`, "{}")
	if runtime.GOOS != "windows" {
		s.link(".env", "link")
		s.refuse("read_text_file", `{"path":"link"}`, "may hold secrets")
	}
}

func TestHomeIsNoWorkspaceByAccident(t *testing.T) {
	cmd := harness.Command(t, "mcp-exec", "-workspace", ".")
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir, "USERPROFILE="+cmd.Dir)
	out, err := cmd.CombinedOutput()
	if err == nil {
		t.Error("it started")
	}
	harness.WantIn(t, string(out), "holds all of your files")
}

func TestLimits(t *testing.T) {
	s := open(t, []string{
		"long", "hit\n" + strings.Repeat("y", 3<<19) + "HIT\nhit", "many/.gitignore", strings.Repeat("a\n", 50_001),
		"wide", "a\n" + strings.Repeat("-\n", 1<<19) + "b\n", "over", "",
	})
	s.want("search_files", `{"path":"long","query":"hit"}`, "long:1:hit\nlong:3:hit\n")
	s.refuse("directory_tree", `{}`, "many/.gitignore is over the limit")
	s.want("directory_tree", `{"path":"many","includeIgnored":true}`, ".gitignore\n")
	s.refuse("search_files", `{"pattern":"`+strings.Repeat("{a,b}", 10)+`"}`, "1,000 choices")
	s.refuse("search_files", `{"query":"`+strings.Repeat("a{1000}", 11)+`"}`, "10,000 steps")
	s.refuse("search_files", `{"query":"`+strings.Repeat("a", 4097)+`"}`, "4,096 bytes")
	s.refuse("read_text_file", `{"path":"`+strings.Repeat("a/", 2049)+`"}`, "4,096 bytes")
	s.want("edit_file", `{"path":"wide","edits":[{"oldText":"b","newText":"c"}]}`, "--- a/wide\n+++ b/wide\n@@ -524287,4 +524287,4 @@\n -\n -\n -\n-b\n+c\n")
	s.want("edit_file", `{"path":"wide","edits":[{"oldText":"a","newText":"x"},{"oldText":"c","newText":"y"}]}`,
		"no diff is shown: the changes, from about line 1 on, span more than 1 MiB\n")
	s.holds("wide", "x\n"+strings.Repeat("-\n", 1<<19)+"y\n")
	harness.Check(t, os.Truncate(s.path("over"), 64<<20+1))
	s.refuse("edit_file", `{"path":"over","edits":[]}`, "limit of 64 MiB")
}

func TestEachFolderHasItsOwnIgnoreRules(t *testing.T) {
	s := open(t, []string{
		".gitignore", "*.o\n", "a/.gitignore", "x\n", "a/x", "", "a/y", "", "b/.gitignore", "y\n", "b/x", "", "b/y", "",
		"c/.git/info/exclude", "y\n", "c/x.o", "", "c/y", "", "d/x", "", "d/y.o", "",
	})
	s.want("search_files", `{"pattern":"[xy]*"}`, "a/y\nb/x\nc/x.o\nd/x\n")
}
