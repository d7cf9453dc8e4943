package sandbox

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpipe/lib/internal/fspath"
)

const (
	// repository is a shell function that makes the least that git takes for one.
	repository  = `repository() { mkdir -p "$1/objects" "$1/refs" "$1/hooks"; echo ref >"$1/HEAD"; }; `
	runsProgram = "[core]\n\tfsmonitor = planted\n"
)

func TestSecretsAreClosed(t *testing.T) {
	both(t, func(s scene) {
		closed := []string{".env", "web/.env.local", "prod.env", ".npmrc", "deep/er/.netrc", ".ssh/id", "notes/a", "token"}
		for _, name := range append(closed, ".env.example", "venv/.env/lib", "opened.env") {
			write(s.T, s.work+"/"+name, "1", 0o644)
		}
		s.Setenv("MCPIPE_HIDE", s.work+"/token")
		box := s.open(Config{Hide: []string{s.work + "/notes"}, Read: []string{s.work + "/opened.env"}})
		s.prints(box, "cat .env.example venv/.env/lib opened.env", "111")
		for _, name := range closed {
			s.refuses(box, "cat "+name)
		}
		replace(s.T, s.work+"/.env", "2")
		write(s.T, s.work+"/later/.env", "2", 0o644)
		write(s.T, s.work+"/later/plain", "2", 0o644)
		s.refuses(box, "cat .env", "cat later/.env")
		s.prints(box, "cat later/plain", "2")
	})
}

func TestCommandsCannotUncoverSecrets(t *testing.T) {
	s := newScene(t, Namespaces)
	write(t, s.work+"/web/app/.env", "1", 0o644)
	gitFolder(t, s.work+"/.git")
	c := Config{Write: []string{s.work}}
	box := s.open(c)
	s.refuses(box, "mv web/app/.env x", "ln web/app/.env x", "mv web node_modules", "mv web/app a", "rm web/app/.env")
	s.prints(box, "chmod 0 web .git", "")
	for _, box := range []*Sandbox{box, s.open(c)} {
		s.refuses(box, "chmod 755 web; cat web/app/.env", "chmod 755 .git; echo >.git/hooks/pre-commit")
	}
	check(t, os.Chmod(s.work+"/web", 0o755))
	check(t, os.Chmod(s.work+"/.git", 0o755))
	s.prints(box, "cat .git/config; ls -A web/app", "[core]\n.env")
	// What a command makes in a folder of its own stays its own.
	s.prints(box, "mkdir -p new/.vscode; echo 1 >new/.env; echo >new/.vscode/tasks.json", "")
	s.prints(box, "cat new/.env; rm -r new/.vscode", "1")
	replace(t, s.work+"/new/.env", "the user's")
	s.refuses(box, "cat new/.env")
}

func TestClientFilesAreLocked(t *testing.T) {
	both(t, func(s scene) {
		for _, name := range []string{".mcp.json", ".vscode/tasks.json", ".vscode/open.json", "sub/.claude/a", "shared/rules", "src/a"} {
			write(s.T, s.work+"/"+name, "", 0o644)
		}
		check(s.T, os.Symlink("shared", s.work+"/.cursor"))
		box := s.open(Config{Write: []string{s.work, s.work + "/.vscode/open.json"}})
		s.prints(box, "echo >file; echo >src/new; echo >.vscode/open.json", "")
		replace(s.T, s.work+"/.mcp.json", "")
		s.refuses(box, "echo >.mcp.json", "rm .mcp.json", "echo >.vscode/tasks.json", "echo >.vscode/new", "mv .vscode x",
			"echo >sub/.claude/a", "mv sub x", "rm .cursor", "echo >shared/rules")
	})
}

// planted reports whether a file is there and has the word.
func planted(path string) bool {
	text, err := os.ReadFile(path)
	return strings.Contains(string(text), "planted") || os.IsPermission(err)
}

func TestWhatACallPlantsIsSetAside(t *testing.T) {
	s := newScene(t, Namespaces)
	gitFolder(t, s.work+"/.git")
	write(t, s.work+"/.git/config", "[include]\n\tpath = ../shared\n[core]\n\thooksPath = .husky/_\n", 0o644)
	write(t, s.work+"/old/x", "", 0o644)
	box := s.open(Config{Write: []string{s.work}, Env: []string{"RUNS=" + runsProgram}})
	for file, script := range map[string]string{
		".mcp.json":                         `echo planted >$0`,
		"old/.claude/settings.json":         `mkdir old/.claude; echo planted >$0`,
		"config/mcporter.json":              `mkdir config; echo planted >$0`,
		".husky/_/pre-commit":               `mkdir -p .husky/_; echo planted >$0`,
		".git/commondir":                    `echo planted >$0`,
		".git/config.worktree":              `echo "$RUNS" >$0; chmod 0 $0; chmod 500 .git; kill -9 $$`,
		".git/modules/new/config":           `repository .git/modules/new; echo "$RUNS" >$0`,
		".git/rebase-merge/git-rebase-todo": `mkdir -p .git/rebase-merge; echo " x planted" >$0`,
		".git/sequencer/opts":               `mkdir -p .git/sequencer; echo "strategy = x/../planted" >$0`,
		"shared":                            `echo "$RUNS" >$0`,
		"bare/hooks/post-update":            `repository bare; echo planted >$0`,
		"headless/.git/config":              `mkdir -p headless/.git; echo "$RUNS" >$0`,
		"linked/config":                     `repository linked; echo "# planted" >~/config; ln -s ~/config $0`,
		"away/.git":                         `mkdir away; repository ~/planted; echo "gitdir: $HOME/planted" >$0`,
		"out/config":                        `repository out; printf '[core]\nworktree = %s\n' ~/planted >$0`,
		"large/config":                      `repository large; (yes '#' | head -c 1100000; echo "$RUNS") >$0`,
	} {
		out, exit := s.run(box, "/bin/sh", "-ec", repository+script, file)
		if planted(filepath.Join(s.work, file)) || !strings.Contains(exit.Note, ".disabled-") || out != "" {
			t.Errorf("%s: printed %q, and then %q", script, out, exit.Note)
		}
		check(t, os.Chmod(s.work+"/.git", 0o755))
	}
	// A repository that was harmless after one call is checked after the next.
	s.prints(box, repository+"repository later/.git; echo '[user] name = a' >later/.git/config", "")
	s.prints(box, `echo "$RUNS" >>later/.git/config`, "")
	if planted(s.work+"/later/.git/config") || !planted(box.Home()+"/config") {
		t.Error("the wrong file was set aside")
	}
}

func TestTheUsersWorkStays(t *testing.T) {
	s := newScene(t, Namespaces)
	gitFolder(t, s.work+"/.git")
	gitFolder(t, s.work+"/one/.git")
	write(t, s.work+"/one/.git/hooks/pre-commit", "planted", 0o755)
	todo := write(t, s.work+"/.git/rebase-merge/git-rebase-todo", "exec planted\n", 0o644)
	box := s.open(Config{Write: []string{s.work}})
	background, _ := s.startAs(Background, box, "/bin/sh", "-c", "exec sleep 600")
	made := write(t, s.work+"/.mcp.json", "planted", 0o644)
	call, _ := s.start(box, "/bin/sh", "-c", "exec sleep 600")
	replace(t, s.work+"/.git/config", runsProgram)
	replace(t, made, "planted again")
	check(t, os.Rename(s.work+"/one", s.work+"/two"))
	for _, p := range []*Process{call, background} {
		p.Kill()
		if note := p.Wait().Note; note != "" {
			t.Error(note)
		}
	}
	for _, path := range []string{todo, made, s.work + "/.git/config", s.work + "/two/.git/hooks/pre-commit"} {
		if !planted(path) {
			t.Errorf("%s was changed", path)
		}
	}
}

func TestLongLivedCommandsPlantNothing(t *testing.T) {
	s := newScene(t, Namespaces)
	gitFolder(t, s.work+"/.git")
	box := s.open(Config{Write: []string{s.work}})
	for _, kind := range []Kind{Background, Server} {
		s.refusesAs(kind, box, "echo >.mcp.json", "mkdir -p a/.vscode", "echo >x; mv x opencode.json", "ln -s file .mcp.json",
			"ln -sf .mcp.json l; echo >l", "cd a; mkdir ../.claude", "echo .. >.git/commondir", "mkdir -p b/.git")
		p, _ := s.startAs(kind, box, "/bin/sh", "-c", "mkdir -p node_modules/a/.vscode ~/.claude a/b && echo >.git/index")
		if code := p.Wait().Code; (code == 0) != (kind == Server) {
			t.Errorf("kind %d: exit %d", kind, code)
		}
	}
	// A file that the user replaces is covered again under a process that is running.
	write(t, s.work+"/.env", "old", 0o644)
	const script = `echo ready; until [ -e go ] && [ -c .env ]; do sleep 0.01; done; cat .env 2>/dev/null || echo closed`
	_, out := s.startAs(Background, box, "/bin/sh", "-c", script)
	lines := bufio.NewReader(out)
	_, _ = lines.ReadString('\n')
	replace(t, s.work+"/.env", "new")
	write(t, s.work+"/go", "", 0o644)
	if line, _ := lines.ReadString('\n'); line != "closed\n" {
		t.Errorf("it printed %q", line)
	}
}

func TestRepositoryConfig(t *testing.T) {
	s := newScene(t, Namespaces)
	gitFolder(t, s.work+"/.git")
	const mine = "# mine\n[remote \"origin\"]\n\turl = https://me:decoy@example.com/r\n"
	config := write(t, s.work+"/.git/config", mine+"[branch \"gone\"]\n\tremote = origin\n", 0o644)
	s.prints(s.open(Config{}), "grep url .git/config", "url = https://example.com/r")
	box := s.open(Config{Write: []string{s.work}})
	const branch = "[branch \"x\"]\n\tremote = origin\n"
	s.prints(box, `text=$(head -n 2 .git/config); printf '%s\n%s' "$text" '`+branch+`' >.git/config`, "")
	for _, text := range []string{runsProgram, "[remote \"origin\"]\npushurl = a", "[remote \"new\"]\nuploadpack = a", "["} {
		_, exit := s.run(box, "/bin/sh", "-c", `echo "$0" >>.git/config`, text)
		if exit.Code == 0 || !strings.Contains(exit.Note, "not kept") {
			t.Errorf("%q gave %+v", text, exit)
		}
	}
	if got := read(config); got != mine+branch || fspath.Exists(config+".lock") {
		t.Errorf("the config is %q", got)
	}
	replace(t, config, "[user]\nname = new\n")
	s.prints(box, "tail -n 1 .git/config", "name = new")
	s.prints(s.open(Config{Write: []string{s.work, config}}), "echo '[a] b' >.git/config", "")
	if got := read(config); got != "[a] b\n" {
		t.Errorf("the opened config is %q", got)
	}
}
