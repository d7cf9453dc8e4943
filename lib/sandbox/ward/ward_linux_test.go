package ward

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const runsProgram = "[core]\n\tfsmonitor = planted\n"

func intact(path string) bool {
	text, _ := os.ReadFile(path)
	return strings.HasPrefix(string(text), runsProgram)
}

func scratch(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return dir
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWardLeavesWhatIsTheUsersOrHarmless(t *testing.T) {
	work := scratch(t)
	w := New(work)
	w.Begin()()
	write(t, work+"/later/.git/HEAD", "")
	config := write(t, work+"/later/.git/config", runsProgram)
	hook := write(t, work+"/later/.git/hooks/pre-commit", runsProgram)

	end := w.Begin()
	write(t, config, runsProgram+"[remote \"origin\"]\n\turl = a\n[user]\n\tname = b\n")
	write(t, work+"/later/.git/modules/m/HEAD", "")
	write(t, work+"/later/.git/modules/m/objects/x", "")
	write(t, work+"/later/.git/modules/m/config", "[core]\n\tworktree = ../../../m\n")
	write(t, work+"/later/m/.git", "gitdir: ../.git/modules/m\n")
	if said := end(); said != "" || !intact(config) || !intact(hook) {
		t.Errorf("it said %q", said)
	}

	end = w.Begin()
	write(t, config, runsProgram+"\tpager = less\n")
	end()
	if got, _ := os.ReadFile(config); string(got) != runsProgram+"# disabled by mcpipe: \"pager = less\"\n" {
		t.Errorf("the config is %q", got)
	}
}

func TestWardLeavesTheFilesUnderHooksPath(t *testing.T) {
	const setting = "[core]\n\thooksPath = scripts\n"
	for name, isHook := range map[string]bool{"pre-commit": true, "Update": true, "README": false, "run_tests": false, "pre-commit.sh": false} {
		work := scratch(t)
		config := write(t, work+"/.git/config", setting)
		check(t, os.Link(config, work+"/link"))
		write(t, work+"/scripts/pre-push", "")
		end := New(work).Begin()
		file := write(t, work+"/scripts/"+name, runsProgram)
		said := end()
		got, _ := os.ReadFile(config)
		linked, _ := os.ReadFile(work + "/link")
		if !intact(file) || string(got) != setting != isHook || strings.Contains(said, "core.hooksPath") != isHook || string(linked) != setting {
			t.Errorf("after %s it said %q; the config is %q, and its hard link %q", name, said, got, linked)
		}
	}
}

func TestWardSeesPastTheLongestPath(t *testing.T) {
	work := scratch(t)
	root, err := os.OpenRoot(work)
	check(t, err)
	defer root.Close()
	dir := strings.Repeat(strings.Repeat("d", 99)+"/", 41)[:4092-len(work)] + "d"
	check(t, root.MkdirAll(dir+"/.git", 0o755))
	end := New(work).Begin()
	check(t, root.WriteFile(dir+"/.git/config", []byte(runsProgram), 0o644))
	end()
	if _, err := root.Stat(dir + "/.git/config"); err == nil {
		t.Error("the config is still there")
	}
}

func TestHandover(t *testing.T) {
	work := scratch(t)
	own := write(t, work+"/\xff/.git/config", runsProgram)
	w := New(work)
	end := w.Begin()
	sent, err := json.Marshal(w.Handover())
	check(t, err)
	end()
	other := write(t, work+"/other/.git/config", runsProgram)
	var received *Handover
	check(t, json.Unmarshal(sent, &received))
	if received.Sweep(); !intact(own) || intact(other) {
		t.Errorf("the user's setting stands: %t; the other: %t", intact(own), intact(other))
	}
}

func TestSearchFindsChangesBelowWhatItRemembers(t *testing.T) {
	work := scratch(t)
	write(t, work+"/a/x/file", "")
	write(t, work+"/b/x/HEAD", "")
	var tree folder
	marked := func() (dirs string) {
		search := search{begun: time.Now().Add(time.Hour), marked: func(dir string) { dirs += dir[len(work):] }}
		search.walk(&tree, work)
		return dirs
	}
	first := marked()
	check(t, os.Rename(work+"/a", t.TempDir()+"/a"))
	check(t, os.Rename(work+"/b", work+"/a"))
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
