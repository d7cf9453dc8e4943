package sandbox

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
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
	write(t, s.work+"/.git/config", "[core]\n\thooksPath = .husky\n[include]\n\tpath = ../shared\n", 0o644)
	box := s.open(Config{Write: []string{s.work}, Env: []string{"RUNS=" + runsProgram}})
	for file, script := range map[string]string{
		".git/commondir":                    `echo planted >$0`,
		".git/config.worktree":              `echo "$RUNS" >$0; chmod 0 $0; chmod 500 .git; kill -9 $$`,
		".git/modules/new/config":           `repository .git/modules/new; echo "$RUNS" >$0`,
		".git/rebase-merge/git-rebase-todo": `mkdir -p .git/rebase-merge; echo " x planted" >$0`,
		".git/sequencer/opts":               `mkdir -p .git/sequencer; echo "strategy = x/../planted" >$0`,
		".husky/pre-commit":                 `mkdir .husky; echo planted >$0`,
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
	if !exists(s.home+"/secret") || !planted(box.private.home+"/config") {
		t.Error("a file outside was changed")
	}
}

func TestWardLeavesWhatIsTheUsersOrHarmless(t *testing.T) {
	s := newScene(t, None)
	ward := NewWard(s.work)
	ward.Begin()()
	gitFolder(t, s.work+"/later/.git")
	config := write(t, s.work+"/later/.git/config", runsProgram, 0o644)
	hook := write(t, s.work+"/later/.git/hooks/pre-commit", "planted", 0o755)

	end := ward.Begin()
	write(t, config, runsProgram+"[remote \"origin\"]\n\turl = a\n[user]\n\tname = b\n", 0o644)
	gitFolder(t, s.work+"/later/.git/modules/m")
	check(t, os.Remove(s.work+"/later/.git/modules/m/hooks/sample"))
	write(t, s.work+"/later/.git/modules/m/config", "[core]\n\tworktree = ../../../m\n", 0o644)
	write(t, s.work+"/later/m/.git", "gitdir: ../.git/modules/m\n", 0o644)
	if said := end(); said != "" || !planted(config) || !planted(hook) {
		t.Errorf("it said %q", said)
	}

	end = ward.Begin()
	write(t, config, runsProgram+"\tpager = less\n", 0o644)
	end()
	if got, _ := os.ReadFile(config); string(got) != runsProgram+"# disabled by mcpipe: \"pager = less\"\n" {
		t.Errorf("the config is %q", got)
	}
}

func TestWardSweepsWhileACommandRuns(t *testing.T) {
	s := newScene(t, Bwrap)
	gitFolder(t, s.work+"/.git")
	s.prints(s.open(Config{Write: []string{s.work}}), "echo .. >.git/commondir; while [ -e .git/commondir ]; do sleep 0.02; done; cat .git/commondir.disabled-*", "..")
}

func TestWardSeesPastTheLongestPath(t *testing.T) {
	s := newScene(t, None)
	root, err := os.OpenRoot(s.work)
	check(t, err)
	defer root.Close()
	dir := strings.Repeat(strings.Repeat("d", 99)+"/", 41)[:4092-len(s.work)] + "d"
	check(t, root.MkdirAll(dir+"/.git", 0o755))
	end := NewWard(s.work).Begin()
	check(t, root.WriteFile(dir+"/.git/config", []byte(runsProgram), 0o644))
	end()
	if _, err := root.Stat(dir + "/.git/config"); err == nil {
		t.Error("the config is still there")
	}
}

func TestHandover(t *testing.T) {
	s := newScene(t, None)
	own := write(t, s.work+"/\xff/.git/config", runsProgram, 0o644)
	ward := NewWard(s.work)
	end := ward.Begin()
	sent, err := json.Marshal(ward.Handover())
	check(t, err)
	end()
	other := write(t, s.work+"/other/.git/config", runsProgram, 0o644)
	var received *Handover
	check(t, json.Unmarshal(sent, &received))
	if received.Sweep(); !planted(own) || planted(other) {
		t.Errorf("the user's setting stands: %t; the other: %t", planted(own), planted(other))
	}
}

func TestSearchFindsChangesBelowWhatItRemembers(t *testing.T) {
	s := newScene(t, None)
	write(t, s.work+"/a/x/file", "", 0o644)
	write(t, s.work+"/b/x/HEAD", "", 0o644)
	var tree folder
	marked := func() (dirs string) {
		search := search{begun: time.Now().Add(time.Hour), marked: func(dir string) { dirs += dir[len(s.work):] }}
		search.walk(&tree, s.work)
		return dirs
	}
	first := marked()
	check(t, os.Rename(s.work+"/a", s.home+"/a"))
	check(t, os.Rename(s.work+"/b", s.work+"/a"))
	if second := marked(); first != "/b/x" || second != "/a/x" {
		t.Errorf("found %q, and then %q", first, second)
	}
}

func FuzzFilterConfig(f *testing.F) {
	for _, line := range []string{
		"[core] pager = planted\n", "[user]\r[core]\rpager = planted", "[core]\n# a\\\npager = planted\n", "[user]\nname = \\\n\n[CORE]\nPager=planted\\",
		"[core]\nbare = a\\\n[user]\npager = planted\n", "\ufeff[alias]\nname = planted", "[remote.a]\nuploadpack = planted\n",
	} {
		f.Add(line)
		if got := filterConfig(line, func(setting) bool { return false }); strings.Contains(got, "planted") && !strings.HasSuffix(got, "\"\n") {
			f.Errorf("%q became %q", line, got)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := filterConfig(text, func(setting) bool { return true }); got != text {
			t.Errorf("with all kept, got %q", got)
		}
		filterConfig(filterConfig(text, func(setting) bool { return false }), func(s setting) bool {
			t.Errorf("%q is left", s.line)
			return true
		})
	})
}
