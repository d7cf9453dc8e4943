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
		m.fails(s, "do", `{"script":"echo >./rules.json"}`, "stays unwritable")
		m.fails(s, "do", `{"script":"echo >.git/config"}`, "was not kept")
		m.fails(s, "do", `{"script":"echo >.git/hooks/pre-commit"}`, "it is read-only")
		m.fails(s, "do", `{"script":"chmod 600 ../secret"}`, "")
		m.sh("grep -q core .git/config; test ! -e .git/hooks/pre-commit; grep -q do rules.json")

		m.backend = "landlock"
		s = m.serve("-write", ".", m.home+"/bin/do")
		m.prints(s, "do", `{"script":"echo d >>file; cat file"}`, "d")
		m.fails(s, "do", `{"script":"echo >.git/config"}`, "it is read-only")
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
			"cp -rL .git other; git config -f other/config core.fsmonitor " + spy + "; echo ../other >.git/commondir",
		} {
			harness.WantIn(m, do(script), "renamed for the user to review")
			m.sh("git status; git -C copy status; test ! -e ../ran")
		}
		m.sh("git -C nested config core.fsmonitor " + spy) // the user's own stands, and shows that the spy works
		do("true")
		m.sh("git status; test -e ../ran")
	}, "namespaces")
}

func TestRealHooksStayTheUsers(t *testing.T) {
	everyUser(t, func(m machine) {
		m.write("../.gitconfig", "[user]\nname = n\nemail = n@example.com\n")
		m.write(".githooks/pre-commit", "#!/bin/sh\necho hooked >&2\n")
		m.sh(newRepository + "git checkout -qb topic; echo 'touch ../ran' >>.githooks/pre-commit; git commit -qam second")
		m.sh("git checkout -q -; git config core.hooksPath .githooks")
		const commit = "git commit -q --allow-empty -m x"
		s := m.serve("-write", ".", m.home+"/bin/do")
		m.fails(s, "do", `{"script":"git merge topic"}`, "-write "+m.work+"/.githooks/pre-commit")
		m.prints(s, "do", `{"script":"`+commit+` 2>&1"}`, "hooked")
		harness.WantIn(m, m.sh(`test -z "$(git status -s)"; `+commit+"; test ! -e ../ran"), "hooked")

		m.fails(s, "do", `{"script":"git rebase -x 'touch ../ran; false' HEAD~2"}`, "git-rebase-todo")
		m.sh("! git rebase --continue; git rebase --abort; test ! -e ../ran; test $(git rev-list --count HEAD) = 3")
	}, "namespaces")
}

// TestRealFullDisk puts each place that commands can write on a disk of 400 MiB, of which 20 are the reserve.
func TestRealFullDisk(t *testing.T) {
	for variable, place := range map[string]string{"TMPDIR": "$TMPDIR", "XDG_CACHE_HOME": "$HOME", "OUT": "$OUT"} {
		m := newMachine(t, "namespaces", os.Geteuid())
		m.sh("mkdir ../../small")
		small := fmt.Sprintf(`mount -t tmpfs -o size=400m none %s/small && export OUT=$PWD %s=%[1]s/small &&
			exec "$0" -write "$OUT" -env OUT "$@"`, m.root, variable)
		s := harness.Start(m, m.command("unshare", "-rm", "sh", "-c", small, m.root+"/programs/mcp-exec", m.home+"/bin/do"))
		in := func(script string) string { return fmt.Sprintf(`{"script":"cd %s; %s"}`, place, script) }
		m.prints(s, "do", in("echo kept >early; fallocate -l 370M a; sleep 0.1; rm a"), "")
		m.fails(s, "do", in("head -c 381M /dev/zero >a; sleep 0.2; head -c 10M /dev/zero >b; sleep 600"), "disk space")
		m.prints(s, "do", in("test -e a && cat early"), "kept")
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
			m.prints(m.serve("dpkg-query"), "dpkg_query", `{"argv":["-W","dpkg"]}`, where("dpkg-query", "-W", "dpkg"))
		})
	}
}
