package ward

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
)

// maxLocked is how many repositories of each writable folder are locked, nearest
// first. Each takes three mounts at every start, and a [Ward] covers them all.
const maxLocked = 32

// Spare leaves the locked hooks to the user. A locked file is not spared: its
// mount goes when the user replaces it, even from under a running command.
func (w *Ward) Spare(locked []string) {
	for _, path := range locked {
		if fspath.IsFolder(path) {
			w.locked = append(w.locked, path)
		}
	}
}

// Controls returns the existing files, of the repositories around and within
// top, that tell git which programs to run. Those of installed packages must
// stay removable.
func (w *Ward) Controls(top string) []string {
	var dirs, files []string
	for dir := filepath.Dir(top); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if isRepository(dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range w.marked {
		if !fspath.Within(dir, top) || strings.Contains(dir[len(top):], fspath.Separator+"node_modules"+fspath.Separator) {
			continue
		}
		if isRepository(dir) {
			dirs = append(dirs, dir)
		}
		if dotGit := filepath.Join(dir, ".git"); fspath.Exists(dotGit) {
			dirs = append(dirs, dotGit)
		}
	}
	slices.SortFunc(dirs, func(a, b string) int {
		return cmp.Or(strings.Count(a, fspath.Separator)-strings.Count(b, fspath.Separator), strings.Compare(a, b))
	})
	dirs = slices.Compact(dirs)
	for _, dir := range dirs[:min(len(dirs), maxLocked)] {
		if !fspath.IsFolder(dir) {
			files = append(files, dir)
		}
		for _, name := range []string{"config", "config.worktree", "hooks", "commondir"} {
			if path := filepath.Join(dir, name); fspath.Exists(path) {
				files = append(files, path)
			}
		}
	}
	return files
}
