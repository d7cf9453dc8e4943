package ward

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mcpipe/lib/internal/fspath"
)

// maxControl is the size of the largest file of git's that is read. A larger
// one is trusted whole or not at all.
const maxControl = 1 << 20

// An inspection goes once through all that tells git to run a program. Nothing
// is deleted, since the user may have made it while a command ran.
type inspection struct {
	roots  []string
	spared []string // hooks that are locked, and what was granted by itself
	atRest bool     // no command is running
	// allow judges one thing that git would obey, by where it is and what it says.
	allow    func(path, content string) bool
	seen     map[string]bool // configs, which may include each other
	disabled []string        // in words
}

// folder inspects a folder that has HEAD or .git.
func (in *inspection) folder(dir string) {
	if dotGit := in.follow(filepath.Join(dir, ".git")); fspath.IsFolder(dotGit) {
		in.repository(dotGit) // even with no HEAD, which git init would add
	} else if text, ok := in.text(dotGit); ok {
		if to, ok := strings.CutPrefix(text, "gitdir: "); ok && !in.staysInside(dir, strings.TrimRight(to, "\r\n")) {
			in.judge(dotGit, text)
		}
	}
	if filepath.Base(dir) != ".git" && isRepository(dir) {
		in.repository(dir)
	}
}

// isRepository reports whether dir may be a git folder, or a linked worktree's part of one.
func isRepository(dir string) bool {
	return present(filepath.Join(dir, "HEAD")) && (present(filepath.Join(dir, "objects")) || present(filepath.Join(dir, "commondir")))
}

func (in *inspection) repository(dir string) {
	in.config(filepath.Join(dir, "config"), dir)
	in.config(filepath.Join(dir, "config.worktree"), dir)
	in.hooks(filepath.Join(dir, "hooks"))
	shared := filepath.Dir(filepath.Dir(dir))
	isWorktree := filepath.Base(filepath.Dir(dir)) == "worktrees" && in.rootOf(shared) != "" && isRepository(shared)
	in.file(filepath.Join(dir, "commondir"), func(text string) bool {
		return isWorktree && (text == "" || text == "../..\n") // empty while git writes it
	})
	if !in.atRest {
		return // a command's own rebase may be under way
	}
	// What git rebase --continue and git cherry-pick --continue would run.
	in.steps(filepath.Join(dir, "rebase-merge", "git-rebase-todo"))
	for _, strategy := range []string{"rebase-merge/strategy", "sequencer/opts"} {
		in.file(filepath.Join(dir, strategy), func(text string) bool { return !strings.Contains(text, "/") })
	}
}

// steps inspects what a rebase has yet to do, and leaves it able to continue.
func (in *inspection) steps(path string) {
	path = in.follow(path)
	text, _ := in.text(path)
	var filtered strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") && !in.allow(path, line) {
			line = comment(line)
		}
		filtered.WriteString(line)
	}
	if !in.rewrite(path, text, filtered.String(), "has had exec steps turned into comments") {
		in.judge(path, text)
	}
}

// hooks inspects the files in dir that could be hooks.
func (in *inspection) hooks(dir string) {
	if dir = in.follow(dir); dir == "" || slices.Contains(in.spared, dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, fs.ErrPermission) {
		in.judgeWhole(dir)
	}
	for _, entry := range entries {
		if !entry.IsDir() && couldBeHook(entry.Name()) {
			in.file(filepath.Join(dir, entry.Name()), func(string) bool { return false })
		}
	}
}

// couldBeHook goes by the shape of a name, since git gains hooks. None has a dot,
// and only one is a single word.
func couldBeHook(name string) bool {
	name = strings.ToLower(name)
	return name == "update" || !strings.Contains(name, ".") && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_") != ""
}

// hasNewHook reports whether hooks would disable something in dir, and changes nothing.
func (in *inspection) hasNewHook(dir string) (found bool) {
	trial := *in
	trial.allow = func(path, content string) bool {
		found = !in.allow(path, content) || found
		return true
	}
	trial.hooks(dir)
	return found
}

// file inspects a file that git obeys unless its text is harmless.
func (in *inspection) file(path string, harmless func(text string) bool) {
	path = in.follow(path)
	if text, ok := in.text(path); ok && !harmless(text) {
		in.judge(path, text)
	}
}

// follow judges the links on the way to path. It returns where they lead, or ""
// if there is nothing there that a command could have written.
func (in *inspection) follow(path string) string {
	if !present(path) {
		return ""
	}
	target, links := fspath.Resolve(path)
	for _, l := range links {
		if in.rootOf(l.Path) != "" && !in.judge(l.Path, l.Target) {
			return ""
		}
	}
	if in.rootOf(target) == "" {
		return ""
	}
	return target
}

// staysInside reports whether a path that is written in dir leads only to what
// is inspected too, or nowhere, as one that was made in a container does.
func (in *inspection) staysInside(dir, path string) bool {
	if len(path) > fspath.MaxLength || strings.Contains(path, "\x00") {
		return false
	}
	target, links := fspath.Resolve(fspath.From(dir, path))
	return links == nil && (in.rootOf(target) != "" || !present(target))
}

// text reads a file. What is there but cannot be read is judged whole.
func (in *inspection) text(path string) (string, bool) {
	info, err := os.Lstat(path)
	if !mayExist(err) || err == nil && info.IsDir() || slices.Contains(in.spared, path) {
		return "", false
	}
	if err == nil && info.Mode().IsRegular() && info.Size() <= maxControl {
		if f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			defer f.Close()
			if text, err := io.ReadAll(io.LimitReader(f, maxControl)); err == nil {
				return string(text), true
			}
		}
	}
	in.judgeWhole(path)
	return "", false
}

func (in *inspection) judgeWhole(path string) {
	if now, _ := fspath.StampOf(path); now != (fspath.Stamp{}) {
		in.judge(path, fmt.Sprint(now))
	} else {
		in.judge(path, rand.Text()) // out of our sight, so never the same as before
	}
}

// rootOf returns the outermost root that holds path, or "". No command can replace that one.
func (in *inspection) rootOf(path string) (outermost string) {
	for _, root := range in.roots {
		if fspath.Within(path, root) && (outermost == "" || fspath.Within(outermost, root)) {
			outermost = root
		}
	}
	return outermost
}
