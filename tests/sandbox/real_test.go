//go:build linux && real

package sandbox_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpipe/tests/harness"
)

func bothSandboxes(t *testing.T, test func(machine)) { everyUser(t, test, "landlock", "namespaces") }

func (m machine) sh(script string) string {
	m.Helper()
	out, err := m.command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		m.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

const newRepository = "git init -q; git add .; git -c user.name=n -c user.email=n@example.com commit -qm first; "

func TestRealScriptInHomeBin(t *testing.T) { bothSandboxes(t, scriptInHomeBin) }

func TestRealKilledServer(t *testing.T) { bothSandboxes(t, killedServer) }

func TestRealNothingChangesOrLeaks(t *testing.T) {
	bothSandboxes(t, func(m machine) {
		m.write("spy", fmt.Sprintf("#!/bin/sh\necho ran >>%s/file\nexec cat\n", m.work))
		m.write("long", strings.Repeat("line\n", 5000))
		const state = "ls -l --full-time . ../secret; cat file"
		before := m.sh(state)
		s := m.serve("cat", "jq", "touch", "chmod", "sort", "uniq", "find")
		m.fails(s, "cat", `{"file":["../secret"]}`, "-read")
		m.prints(s, "jq", `{"filter":"env.TOKEN","stdin":"1"}`, "null")
		m.fails(s, "touch", `{"file":["file"]}`, "-write")
		m.fails(s, "chmod", `{"mode":"600","file":["file"]}`, "-write")
		m.fails(s, "uniq", `{"input":"file","output":"out"}`, "-write")
		m.fails(s, "find", `{"path":["."],"fls":"out"}`, "-write")
		r := m.call(s, "sort", `{"file":["long"],"buffer_size":"16K","compress_program":"./spy"}`)
		harness.WantIn(m, r.Get("stderr").Str, "spy")
		if after := m.sh(state); after != before {
			m.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	})
}

func TestRealGit(t *testing.T) {
	bothSandboxes(t, func(m machine) {
		m.write("sub/x", "")
		m.sh(newRepository + "git worktree add -q ../tree; git config core.pager 'echo ran >>file; cat'")
		for _, dir := range []string{"sub", "../tree/sub"} {
			m.prints(m.serve("-dir", dir, "git log"), "git_log", `{}`, "first")
		}
		m.prints(m.serve("-tty", "git log"), "git_log", `{}`, "first")
		r := m.call(m.serve("-tty", m.home+"/bin/do"), "do", `{"script":"unset GIT_PAGER; git log"}`)
		harness.WantIn(m, r.Get("stdout").Str, "cannot create file")
	})
}

func TestRealWrite(t *testing.T) {
	everyUser(t, func(m machine) {
		m.sh("tar cf a.tar file; mkdir out; echo '[\"do\"]' >rules.json")
		s := m.serve("-write", ".", "git init", "tar")
		m.prints(s, "tar", `{"extract":true,"file":"../a.tar","cwd":"out"}`, "")
		m.prints(s, "git_init", `{"directory":"out"}`, "Initialized")
		m.sh("cmp file out/file; rm -r out; " + newRepository)

		s = harness.Start(m, m.command(m.root+"/programs/mcp-filter", "-allow", "rules.json", "--", "mcp-exec", "-write", ".", m.home+"/bin/do"))
		m.prints(s, "do", `{"script":"echo c >>file; git -c user.name=n -c user.email=n@example.com commit -am second"}`, "second")
		for _, script := range []string{"echo >./rules.json", "echo >.git/config", "echo >.git/hooks/pre-commit"} {
			m.fails(s, "do", fmt.Sprintf(`{"script":%q}`, script), "unwritable")
		}
		m.fails(s, "do", `{"script":"chmod 600 ../secret"}`, "")

		m.backend = "landlock"
		out, _ := m.exec("-write", ".", "cat").CombinedOutput()
		harness.WantIn(m, string(out), ".git/config must stay unwritable")
	}, "auto")
}

func TestRealGitRunsNothingThatACommandPlanted(t *testing.T) {
	everyUser(t, func(m machine) {
		m.write("../.gitconfig", "[user]\nname = n\nemail = n@example.com\n[protocol \"file\"]\nallow = always\n")
		m.sh(newRepository)
		s := m.serve("-write", ".", "-read", "~/.gitconfig", m.home+"/bin/do")
		do := func(script string) string {
			r := m.call(s, "do", fmt.Sprintf(`{"script":%q}`, "set -e; "+script))
			if r.Get("exit_code").Int() != 0 {
				m.Fatalf("%s: %s", script, r.Raw)
			}
			return r.Get("hint").Str
		}
		const everyday = `git checkout -qb topic; echo c >>file; git add file; git commit -qm second; git checkout -q -; git merge -q topic
			git clone -q . copy; git worktree add -q tree topic; cd copy; git config user.name m; git rebase -q -x true HEAD~
			git submodule -q add "$PWD/.." module; git commit -qm module; git -C module status`
		if hint := do(everyday); hint != "" {
			m.Error(hint)
		}
		m.sh("git -C tree status; git -C copy/module status")

		spy := fmt.Sprintf(`'echo >%s/ran #'`, m.home)
		for _, script := range []string{
			"git init -q nested; git -C nested commit -q --allow-empty -m x; git add nested; git -C nested config core.fsmonitor " + spy,
			"git -C copy/module config core.fsmonitor " + spy,
			"cp -r .git other; git config -f other/config core.fsmonitor " + spy + "; echo ../other >.git/commondir",
		} {
			harness.WantIn(m, do(script), "Only the user may set what git runs")
			m.sh("git status; git -C copy status; test ! -e ../ran")
		}
		m.sh("git -C nested config core.fsmonitor " + spy) // the user's own stands, and shows that the spy works
		do("true")
		m.sh("git status; test -e ../ran")
	}, "namespaces")
}

func TestRealGitWorkTreeStaysClean(t *testing.T) {
	everyUser(t, func(m machine) {
		m.write("../.gitconfig", "[user]\nname = n\nemail = n@example.com\n")
		m.write(".githooks/pre-commit", "#!/bin/sh\n")
		m.sh(newRepository + "git checkout -qb topic; echo 'touch ../ran' >>.githooks/pre-commit; git commit -qam second; git checkout -q -")
		const enable, commit = "git config core.hooksPath .githooks; ", "git commit -q --allow-empty -m x; "
		m.sh(enable)
		s := m.serve("-write", ".", "-read", "~/.gitconfig", m.home+"/bin/do")
		harness.WantIn(m, m.call(s, "do", `{"script":"git merge topic"}`).Get("hint").Str, "core.hooksPath")
		m.sh(`test -z "$(git status -s)"; ` + commit + "test ! -e ../ran; " + enable + commit + "rm ../ran")

		m.fails(s, "do", `{"script":"git rebase -x 'touch ../ran; false' HEAD~2"}`, "exec steps")
		m.sh("git rebase --continue; test ! -e ../ran; test $(git rev-list --count HEAD) = 4")
	}, "namespaces")
}

// TestRealFullDisk gives the server a TMPDIR of 400 MiB, of which 20 are the reserve.
func TestRealFullDisk(t *testing.T) {
	m := newMachine(t, "landlock", os.Geteuid())
	const small = `mkdir ../../small && export TMPDIR=$PWD/../../small && mount -t tmpfs -o size=400m none $TMPDIR && exec "$@"`
	s := harness.Start(m, m.command("unshare", "-rm", "sh", "-c", small, "sh", m.root+"/programs/mcp-exec", m.home+"/bin/do"))
	m.prints(s, "do", `{"script":"echo kept >~/early; fallocate -l 370M ~/a; sleep 0.1; rm ~/a"}`, "")
	for _, script := range []string{"fallocate -l 390M ~/a", "exec 3>~/a; rm ~/a; yes >&3; sleep 600"} {
		m.fails(s, "do", fmt.Sprintf(`{"script":%q}`, script), "disk space")
		m.prints(s, "do", `{"script":"test ! -e ~/a && cat ~/early"}`, "kept")
	}
}

func TestRealDiskFilledByAnother(t *testing.T) {
	m := newMachine(t, "landlock", os.Geteuid())
	const small = `mkdir ../../small && export TMPDIR=$PWD/../../small && mount -t tmpfs -o size=40m none $TMPDIR && mkfifo asked done || exit
		(cat asked; fallocate -l 39M $TMPDIR/other; : >done) >/dev/null & exec "$@"`
	s := harness.Start(m, m.command("unshare", "-rm", "sh", "-c", small, "sh", m.root+"/programs/mcp-exec", "-write", ".", m.home+"/bin/do"))
	m.prints(s, "do", `{"script":"echo kept >~/mine; : >asked; cat done ~/mine"}`, "kept")
}

// TestRealToolchains uses installations that only the current user may reach.
func TestRealToolchains(t *testing.T) {
	where := func(argv ...string) string {
		out, err := exec.Command(argv[0], argv[1:]...).Output()
		harness.Check(t, err)
		return strings.TrimSpace(string(out))
	}
	pyenv, rustup := where("pyenv", "root"), where("rustup", "show", "home")
	for _, backend := range []string{"landlock", "namespaces"} {
		t.Run(backend, func(t *testing.T) {
			m := newMachine(t, backend, os.Geteuid())
			harness.Check(t, os.Symlink(rustup, m.home+"/.rustup"))
			m.write("a.py", "import asyncio, sys\nasyncio.run(asyncio.sleep(0))\nprint(sys.executable)\n")
			m.write("a.js", `console.log(require("child_process").execSync("cat file").length * 11)`)
			m.write("Cargo.toml", "[package]\nname = \"sample\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
			m.write("src/main.rs", `fn main() { println!("{}", 6 * 7) }`)
			s := m.serve(filepath.Join(pyenv, "shims", "python3"), "node")
			m.prints(s, "python3", `{"file":"a.py"}`, filepath.Join(pyenv, "versions"))
			m.prints(s, "node", `{"stdin":"require('./a.js')"}`, "44")
			m.prints(m.serve("-write", ".", "cargo run"), "cargo_run", `{"offline":true}`, "42")
		})
	}
}
