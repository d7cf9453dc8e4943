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

	"mcpipe/lib/fspath"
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
	in.file(filepath.Join(dir, "rebase-merge", "git-rebase-todo"), func(text string) bool {
		for line := range strings.Lines(text) {
			if words := strings.Fields(line); len(words) > 0 && (words[0] == "exec" || words[0] == "x") && !in.allow(dir, line) {
				return false
			}
		}
		return true
	})
	for _, strategy := range []string{"rebase-merge/strategy", "sequencer/opts"} {
		in.file(filepath.Join(dir, strategy), func(text string) bool { return !strings.Contains(text, "/") })
	}
}

// hooks inspects the files in dir that could be hooks, none of whose names has a dot.
func (in *inspection) hooks(dir string) {
	if dir = in.follow(dir); dir == "" || slices.Contains(in.spared, dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, fs.ErrPermission) {
		in.judgeWhole(dir)
	}
	for _, entry := range entries {
		if !entry.IsDir() && !strings.Contains(entry.Name(), ".") {
			in.file(filepath.Join(dir, entry.Name()), func(string) bool { return false })
		}
	}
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
	if !present(path) || err == nil && info.IsDir() || slices.Contains(in.spared, path) {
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

// judge reports whether path is allowed, and otherwise gives it a name that git ignores.
func (in *inspection) judge(path, content string) bool {
	if in.allow(path, content) {
		return true
	}
	suffix := ".disabled-" + strings.ToLower(rand.Text()[:6])
	in.change(path, "was renamed to end in "+suffix, func(root *os.Root, name string) error { return root.Rename(name, name+suffix) })
	return false
}

// closedFolder opens a folder that a command has closed, since it could hide anything.
func (in *inspection) closedFolder(dir string) bool {
	now, _ := fspath.StampOf(dir)
	if in.allow(dir, fmt.Sprint(now)) {
		return false
	}
	return in.confined(dir, unlock) == nil
}

// change alters path, and records that it was done or why it was not.
func (in *inspection) change(path, done string, alter func(root *os.Root, name string) error) {
	err := in.confined(path, func(root *os.Root, name string) error {
		err := alter(root, name)
		if errors.Is(err, fs.ErrPermission) && unlock(root, filepath.Dir(name)) == nil {
			err = alter(root, name)
		}
		return err
	})
	switch {
	case err == nil:
		in.disabled = append(in.disabled, fmt.Sprintf("%q %s", path, done))
	case !errors.Is(err, fs.ErrNotExist) && in.atRest:
		in.disabled = append(in.disabled, fmt.Sprintf("review %q, which could not be disabled (%v)", path, errors.Unwrap(err)))
	}
}

// confined acts on path through an [os.Root], since a running command could put
// a link in its way.
func (in *inspection) confined(path string, act func(root *os.Root, name string) error) error {
	dir := in.rootOf(path)
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(dir, 0o700) == nil {
		root, err = os.OpenRoot(dir)
	}
	if err != nil {
		return err
	}
	defer root.Close()
	name, _ := filepath.Rel(dir, path)
	return act(root, name)
}

// unlock gives a folder's owner all rights to it.
func unlock(root *os.Root, dir string) error {
	info, err := root.Stat(dir)
	if err != nil {
		return err
	}
	return root.Chmod(dir, info.Mode()|0o700)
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
