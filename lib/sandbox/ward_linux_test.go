package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpipe/lib/internal/fspath"
)

// repository is a shell function that makes the least that git takes for one.
const repository = `repository() { mkdir -p "$1/objects" "$1/refs" "$1/hooks"; echo ref >"$1/HEAD"; }; `

const runsProgram = "[core]\n\tfsmonitor = planted\n"

// planted reports whether a file exists, and has more than comments about the word.
func planted(path string) bool {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if strings.Contains(line, "planted") && !strings.HasPrefix(line, "#") {
			return true
		}
	}
	return os.IsPermission(err)
}

func TestGitObeysNothingThatACommandWrote(t *testing.T) {
	s := newScene(t, Bwrap)
	gitFolder(t, s.work+"/.git")
	write(t, s.work+"/.git/config", "[include]\n\tpath = ../shared\n", 0o644)
	box := s.open(Config{Write: []string{s.work}, Env: []string{"RUNS=" + runsProgram}})
	for file, script := range map[string]string{
		".git/commondir":                    `echo planted >$0`,
		".git/config.worktree":              `echo "$RUNS" >$0; chmod 0 $0; chmod 500 .git; kill -9 $$`,
		".git/modules/new/config":           `repository .git/modules/new; echo "$RUNS" >$0`,
		".git/rebase-merge/git-rebase-todo": `mkdir -p .git/rebase-merge; echo " x planted" >$0`,
		".git/sequencer/opts":               `mkdir -p .git/sequencer; echo "strategy = x/../planted" >$0`,
		"shared":                            `echo "$RUNS" >$0`,
		"bare/hooks/post-update":            `repository bare; echo planted >$0`,
		"headless/.git/config":              `mkdir -p headless/.git; echo "$RUNS" >$0`,
		"node_modules/a/.git/config":        `repository node_modules/a/.git; echo "$RUNS" >$0`,
		"closed/a/config":                   `repository closed/a; echo "$RUNS" >$0; chmod 111 closed`,
		"linked/config":                     `repository linked; echo "$RUNS" >~/config; ln -s ~/config $0`,
		"away/.git":                         `mkdir away; repository ~/planted; echo "gitdir: $HOME/planted" >$0`,
		"out/config":                        `repository out; mkdir ~/planted2; printf '[core]\nworktree = %s\n' ~/planted2 >$0`,
		"large/config":                      `repository large; (yes '#' | head -c 1100000; echo "$RUNS") >$0`,
	} {
		out, exit := s.run(box, "/bin/sh", "-ec", repository+script, file)
		if planted(filepath.Join(s.work, file)) || !strings.Contains(exit.Disabled, file) || out != "" {
			t.Errorf("%s: printed %q, and then %q", script, out, exit.Disabled)
		}
		check(t, os.Chmod(s.work+"/.git", 0o755))
	}
	if !fspath.Exists(s.home+"/secret") || !planted(box.private.home+"/config") {
		t.Error("a file outside was changed")
	}
}

func TestConfigStaysLockedWhenHooksAreTurnedOff(t *testing.T) {
	s := newScene(t, Bwrap)
	gitFolder(t, s.work+"/.git")
	write(t, s.work+"/.git/config", "[core]\n\thooksPath = .husky\n", 0o644)
	s.prints(s.open(Config{Write: []string{s.work}}), `mkdir .husky; echo new >.husky/pre-commit
		until grep -q disabled .git/config; do sleep 0.02; done; (echo >>.git/config) 2>/dev/null || cat .husky/pre-commit`, "new")
}

func TestWardSweepsWhileACommandRuns(t *testing.T) {
	s := newScene(t, Bwrap)
	gitFolder(t, s.work+"/.git")
	s.prints(s.open(Config{Write: []string{s.work}}), "echo .. >.git/commondir; while [ -e .git/commondir ]; do sleep 0.02; done; cat .git/commondir.disabled-*", "..")
}
