package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/safefile"
	"mcpipe/lib/sandbox/ward"
	"mcpipe/lib/transport/child"
)

// Guards returns the paths within the Write folders that commands cannot
// change, and those that they cannot see.
func (s *Sandbox) Guards() (locked, hidden []string) {
	return slices.Concat(s.view.locked, s.view.barred), s.view.hiddenInWrites()
}

// Guard is for other means of confinement. It returns the paths within dir, one
// of w's roots, that must be mounted read-only, and the folders between, from the
// top down, that must be mount points to keep their names.
func Guard(w *ward.Ward, dir string) (locked, pinned []string) {
	v := &view{rules: []rule{{dir, writable}}, writes: []string{dir}}
	for _, file := range append(w.Controls(dir), child.Protected()...) {
		if target, _ := fspath.Resolve(file); fspath.Beneath(target, dir) && fspath.Exists(target) {
			v.locked = append(v.locked, target)
		}
	}
	slices.Sort(v.locked)
	v.locked = slices.Compact(v.locked)
	w.Spare(v.locked)
	return v.locked, v.pinned()
}

// protect locks the files through which a command could widen its own rights,
// or says why this backend cannot.
func (s *Sandbox) protect(files []string) error {
	v := s.view
	if len(v.writes) == 0 {
		return nil
	}
	s.ward = ward.New(v.writes...)
	for _, dir := range v.writes {
		files = append(files, s.ward.Controls(dir)...)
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
	s.ward.Spare(v.locked)
	for _, path := range v.locked {
		// This file would lead git away from the locked config and hooks, to others.
		if detour := filepath.Join(filepath.Dir(path), "commondir"); filepath.Base(path) == "config" && isGitFolder(filepath.Dir(path)) && !fspath.Exists(detour) {
			v.barred = append(v.barred, detour)
		}
	}
	if guarded := v.guarded(); s.backend == Landlock && len(guarded) > 0 {
		return fmt.Errorf("%s must stay unwritable, and landlock cannot leave it out of -write %s: install bubblewrap and use -sandbox bwrap, or grant a folder that does not hold it",
			guarded[0], v.writeAbove(guarded[0]))
	}
	return nil
}

// lock records that file must stay as it is, and under its name.
func (v *view) lock(file string) error {
	target, links := fspath.Resolve(file)
	for _, l := range links {
		if dir := v.writeAbove(l.Path); dir != "" {
			return fmt.Errorf("%s must stay unwritable, but under -write %s a command could replace the link %s: use the real path, or grant a folder that does not hold the link", file, dir, l.Path)
		}
	}
	for _, granted := range v.writes {
		if fspath.Within(granted, target) {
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
	if !info.IsDir() && safefile.Linked(info) {
		return fmt.Errorf("%s must stay unwritable, but under -write %s a command could reach it by a hard link: replace it with a copy", target, dir)
	}
	v.locked = append(v.locked, target)
	return nil
}

// writeAbove returns the user's writable path that holds path, if any.
func (v *view) writeAbove(path string) string {
	for _, dir := range v.writes {
		if fspath.Within(path, dir) {
			return dir
		}
	}
	return ""
}

// guarded returns all that is locked or hidden within the writable folders.
func (v *view) guarded() []string { return slices.Concat(v.locked, v.hiddenInWrites()) }

func (v *view) hiddenInWrites() []string {
	var paths []string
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
