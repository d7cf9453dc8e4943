package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// ProtectVariable lists, as PATH does, the rule, config and audit files of the
// stages in front of us.
const ProtectVariable = "MCPIPE_PROTECT"

// maxSearched is how many folders of each writable tree are searched for
// checkouts, nearest first.
const maxSearched = 2000

func inheritedProtect() []string { return filepath.SplitList(os.Getenv(ProtectVariable)) }

// protect locks the files through which a command could widen its own rights,
// or says why this backend cannot.
func (s *Sandbox) protect(files []string) error {
	v := s.view
	if len(v.writes) == 0 {
		return nil
	}
	for _, dir := range v.writes {
		files = append(files, gitControls(dir)...)
	}
	for _, file := range files {
		if file == "" {
			continue
		}
		if err := v.lock(file); err != nil {
			return err
		}
	}
	slices.Sort(v.locked)
	v.locked = slices.Compact(v.locked)
	if guarded := v.guarded(); s.backend == Landlock && len(guarded) > 0 {
		return fmt.Errorf("%s must stay unwritable, and landlock cannot leave it out of -write %s: install bubblewrap and use -sandbox bwrap, or grant a folder that does not hold it",
			guarded[0], v.writeAbove(guarded[0]))
	}
	return nil
}

// lock records that file must stay as it is, and under its name.
func (v *view) lock(file string) error {
	target, links := resolve(file)
	for _, l := range links {
		if dir := v.writeAbove(l.path); dir != "" {
			return fmt.Errorf("%s must stay unwritable, but under -write %s a command could replace the link %s: use the real path, or grant a folder that does not hold the link", file, dir, l.path)
		}
	}
	for _, granted := range v.writes {
		if within(granted, target) {
			return fmt.Errorf("%s must stay unwritable, so -write %s cannot be granted", target, granted)
		}
	}
	dir := v.writeAbove(target)
	if dir == "" {
		return nil
	}
	info, err := os.Stat(target)
	if err != nil {
		return fmt.Errorf("%s must stay unwritable, but under -write %s a command could create it: create it first, or keep it elsewhere", target, dir)
	}
	if !info.IsDir() && linkCount(info) > 1 {
		return fmt.Errorf("%s must stay unwritable, but under -write %s a command could reach it by a hard link: replace it with a copy", target, dir)
	}
	v.locked = append(v.locked, target)
	return nil
}

// writeAbove returns the user's writable path that holds path, if any.
func (v *view) writeAbove(path string) string {
	for _, dir := range v.writes {
		if within(path, dir) {
			return dir
		}
	}
	return ""
}

// guarded returns all that is locked or hidden within the writable folders.
func (v *view) guarded() []string {
	paths := slices.Clone(v.locked)
	for _, r := range v.rules {
		if r.access == hidden && v.writeAbove(r.path) != "" {
			paths = append(paths, r.path)
		}
	}
	return paths
}

// pinned returns the writable folders above guarded paths, from the root down.
// Renaming one would free the guarded name for a new file.
func (v *view) pinned() []string {
	var dirs []string
	for _, path := range v.guarded() {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir) && v.access(filepath.Dir(dir)) == writable; dir = filepath.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// gitControls returns the existing files, of the checkouts around and within
// top, that tell git which programs to run.
func gitControls(top string) []string {
	var files []string
	add := func(dir string, names ...string) {
		for _, name := range names {
			if path := filepath.Join(dir, name); exists(path) {
				files = append(files, path)
			}
		}
	}
	examine := func(dir string) {
		if isGitFolder(dir) || exists(filepath.Join(dir, "HEAD")) && exists(filepath.Join(dir, "commondir")) {
			add(dir, "config", "config.worktree", "hooks", "commondir")
		}
	}
	for dir := filepath.Dir(top); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		examine(dir)
	}
	queue := []string{top}
	for i := 0; i < len(queue) && i < maxSearched; i++ {
		dir := queue[i]
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name == "HEAD":
				examine(dir)
			case name == ".git" && entry.IsDir():
				add(filepath.Join(dir, name), "config", "hooks")
				queue = slices.Insert(queue, i+1, filepath.Join(dir, name))
			case name == ".git":
				add(dir, name)
			case entry.IsDir() && name != "objects" && name != "node_modules":
				queue = append(queue, filepath.Join(dir, name))
			}
		}
	}
	return files
}

// Protected reports whether path, or what it leads to, is kept from commands
// although it lies in a writable folder. A folder that holds such a path may
// be written in, but not renamed or removed: see [Sandbox.Pinned].
func (s *Sandbox) Protected(path string) bool {
	target := resolveFrom(s.dir, path)
	return slices.ContainsFunc(s.view.guarded(), func(guarded string) bool { return within(target, guarded) })
}

// Pinned reports whether path is protected or holds something that is.
func (s *Sandbox) Pinned(path string) bool {
	return s.Protected(path) || slices.Contains(s.view.pinned(), resolveFrom(s.dir, path))
}
