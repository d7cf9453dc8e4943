package guard

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
)

// Begin marks the start of a call, and the function that it returns marks the
// end. That function renames what the call made for a client or git to run, and
// returns a sentence about it, or "".
//
// The system does not say who made a file. So whatever appears while a call is
// open counts as the call's, and Begin is not for a process that runs for long.
func (g *Guard) Begin() (end func() string) {
	if g == nil {
		return func() string { return "" }
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls == 0 {
		g.releaseChanged()
	}
	g.update(true)
	if g.calls == 0 {
		g.findSubmodules()
		g.index.round++
		g.notes, g.steps = nil, g.pendingSteps()
	}
	g.calls++
	first := len(g.notes)
	return sync.OnceValue(func() string {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.check()
		g.calls--
		if len(g.notes) == first {
			return ""
		}
		return "The command made files that a client or git would run outside the sandbox, so they were renamed " +
			"for the user to review: " + strings.Join(g.notes[first:], ", ") + "."
	})
}

// Recover does the check at the end of a call, for a process that was killed before it could.
func Recover(write []string, before Snapshot) {
	g := newGuard(Config{Write: write})
	g.calls, g.absent, g.users = 1, before.Absent, map[string]fs.FileInfo{}
	for _, path := range before.Present {
		if info, err := os.Lstat(path); err == nil {
			g.users[path] = info
		}
	}
	g.index.refresh()
	g.index.round++ // no folder counts as new
	g.update(false)
	g.steps = g.pendingSteps() // which may be the user's
	g.check()
}

// LockAll gives up the difference between the user's files and those that calls
// made. It is for when a process that no call's end will check can reach them.
func (g *Guard) LockAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls == 0 && len(g.made) > 0 {
		clear(g.made)
		g.stale = true
	}
}

// isUsers reports whether an entry of the index is the user's. Otherwise it files it under made or planted.
func (g *Guard) isUsers(path string, k kind, info fs.FileInfo) bool {
	if _, ok := g.made[path]; ok {
		return false
	}
	if g.calls == 0 || g.users[path] != nil || g.named(path) || k == socket || k == unsearchable {
		return true
	}
	for _, known := range g.users {
		if os.SameFile(known, info) { // the user has moved it
			return true
		}
	}
	// No client has been started in a folder that this call made, and the user keeps no secrets there.
	// The exception is config/mcporter.json, which belongs to the folder above.
	parent := g.index.folders[filepath.Dir(path)]
	inNewFolder := parent != nil && parent.round == g.index.round && filepath.Base(path) != "mcporter.json"
	switch {
	case k == dotGit || k == gitHead || inNewFolder:
		g.made[path] = fspath.Stamp{}
	case k == clientFile:
		g.planted = append(g.planted, path)
	default:
		return true
	}
	return false
}

// releaseChanged gives the user those of the commands' files that the user has changed since the last call.
func (g *Guard) releaseChanged() {
	for path, left := range g.made {
		now, _ := fspath.StampOf(path)
		k := g.index.entries[path]
		isRepo := k == dotGit || k == gitHead
		if isRepo && len(g.activeParts(path)) > 0 || !isRepo && now != left || !fspath.Exists(path) {
			delete(g.made, path)
			g.stale = true
		}
	}
}

// check sets aside what the open calls have planted.
func (g *Guard) check() {
	g.update(true)
	g.findSubmodules()
	suspects := slices.Concat(g.planted, g.absent)
	for path := range g.made {
		g.made[path], _ = fspath.StampOf(path)
		suspects = append(suspects, g.activeParts(path)...)
	}
	for step := range g.pendingSteps() {
		if !g.steps[step] {
			file, _, _ := strings.Cut(step, "\x00")
			suspects = append(suspects, file)
		}
	}
	for _, path := range suspects {
		if name := SetAside(path, g.config.Write); name != "" {
			g.notes = append(g.notes, fmt.Sprintf("%q to %q", path, name))
			diag.Printf("a command made %q, which would run outside the sandbox; it is now named %q", path, name)
		}
	}
}

// SetAside gives a file within one of the folders a name that nothing obeys,
// and returns that name. It returns "" if there is no such file.
func SetAside(path string, folders []string) string {
	if _, err := os.Lstat(path); os.IsNotExist(err) {
		return ""
	}
	for _, dir := range folders {
		old, err := filepath.Rel(dir, path)
		if err != nil || !fspath.Beneath(path, dir) {
			continue
		}
		root, err := os.OpenRoot(dir) // so that no link leads the rename elsewhere
		if err != nil {
			continue
		}
		defer root.Close()
		name := old + ".disabled-" + rand.Text()[:6]
		err = root.Rename(old, name)
		if info, statErr := root.Stat(filepath.Dir(old)); os.IsPermission(err) && statErr == nil {
			_ = root.Chmod(filepath.Dir(old), info.Mode()|0o700) // the command has closed the folder behind it
			err = root.Rename(old, name)
		}
		if err == nil {
			return filepath.Base(name)
		}
	}
	return ""
}

// findSubmodules adds each submodule to the index, however deep it lies,
// because "git status" runs git in all of them.
func (g *Guard) findSubmodules() {
	for _, repo := range g.repos {
		stamp, _ := fspath.StampOf(filepath.Join(repo.Dir, "index"))
		if g.indexes[repo.Dir] == stamp {
			continue
		}
		g.indexes[repo.Dir] = stamp
		for entry := range repo.Index() {
			if !entry.Submodule {
				continue
			}
			if dir := fspath.ResolveFrom(repo.Top, string(entry.Path)); g.writeRoot(dir) != "" {
				g.index.require(dir)
			}
		}
	}
	if len(g.index.dirty) > 0 {
		g.update(true)
	}
}

// pendingSteps returns what "git rebase --continue" and its like would run. Each
// key is a file's path, a NUL and a line.
func (g *Guard) pendingSteps() map[string]bool {
	steps := map[string]bool{}
	for _, repo := range g.repos {
		for _, name := range []string{"rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts"} {
			path := filepath.Join(repo.Dir, name)
			text, ok := gitdir.ReadFile(path)
			if !ok && fspath.Exists(path) {
				steps[path+"\x00"] = true
			}
			for line := range strings.Lines(text) {
				words := append(strings.Fields(line), "")
				runs := words[0] == "exec" || words[0] == "x"
				if !strings.HasSuffix(name, "todo") {
					runs = strings.Contains(line, "/") // a strategy that is a path
				}
				if runs {
					steps[path+"\x00"+strings.TrimSpace(line)] = true
				}
			}
		}
	}
	return steps
}
