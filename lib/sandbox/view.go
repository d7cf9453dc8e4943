package sandbox

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"mcpipe/lib/internal/fspath"
)

type access int

const (
	hidden access = iota
	readable
	writable
)

// An origin says why there is a rule. Of two rules for one path, the later origin counts.
type origin int

const (
	system  origin = iota // a folder of the system's, whose private files stay hidden
	implied               // by the working folder, PATH or the like
	guarded               // it takes something out of a wider grant
	named                 // by the user
)

// A rule gives the access to a path, which is free of links, and to all beneath it.
type rule struct {
	access access
	origin origin
	// With namespaces, a path can show something other than the host's file.
	copy  string // a file of ours to show in its place
	cache *cache // a package cache, whose changes go to a layer of ours
}

// A view is the file system as commands see it, in terms that every backend
// can translate. The deepest rule above a path decides; with none it is hidden.
type view struct {
	rules map[string]rule
	links map[string]string // the links on the way to granted paths, and their targets
	// The view must be made again when one of these changes, or one of those is replaced.
	stamps map[string]fspath.Stamp
	files  map[string]fs.FileInfo
	env    []string // variables that go with it
}

func newView() *view {
	return &view{
		rules: map[string]rule{}, links: map[string]string{},
		stamps: map[string]fspath.Stamp{}, files: map[string]fs.FileInfo{},
	}
}

// add makes a rule for where path leads, if that exists, and returns where.
func (v *view) add(path string, r rule) string {
	target, links := fspath.Resolve(path)
	if !fspath.Exists(target) {
		return target
	}
	v.set(target, r)
	for _, link := range links {
		if r.access > hidden {
			v.links[link.Path] = link.Target
		}
	}
	return target
}

// show lets path be read.
func (v *view) show(path string) string { return v.add(path, rule{access: readable, origin: implied}) }

func (v *view) set(path string, r rule) {
	old, ok := v.rules[path]
	if !ok || r.origin > old.origin || r.origin == old.origin && (r.access > old.access) == (r.origin != guarded) {
		v.rules[path] = r
	}
}

// deciding returns the rule that holds for a path that is free of links.
func (v *view) deciding(path string) rule {
	for {
		if r, ok := v.rules[path]; ok {
			return r
		}
		if path == filepath.Dir(path) {
			return rule{origin: implied}
		}
		path = filepath.Dir(path)
	}
}

// access returns what commands may do with a path that is free of links.
func (v *view) access(path string) access { return v.deciding(path).access }

// paths returns the paths that have rules, each folder before what is in it.
func (v *view) paths() []string { return slices.Sorted(maps.Keys(v.rules)) }

// simplify drops the rules that change nothing. No grant then lies in a writable
// folder, where a command could swap it for a link to somewhere else.
func (v *view) simplify() {
	for _, path := range v.paths() {
		r := v.rules[path]
		delete(v.rules, path)
		above := v.deciding(path)
		needed := r.access > above.access
		switch {
		case r.origin == guarded:
			needed = r.access < above.access || r.copy != "" && above.access > hidden
		case above.access == readable && r.access == readable:
			needed = r.cache != nil || above.origin == system && r.origin != system
		}
		if needed {
			v.rules[path] = r
		}
	}
}

// follow notes that the view depends on the content of a file, or the entries of a folder.
func (v *view) follow(path string) { v.stamps[path], _ = fspath.StampOf(path) }

// followIdentity notes that the view depends on which file is at path.
func (v *view) followIdentity(path string) { v.files[path], _ = os.Stat(path) }

// outdated reports whether something has changed on which the view depends.
func (v *view) outdated() bool {
	for path, then := range v.stamps {
		if now, _ := fspath.StampOf(path); now != then {
			return true
		}
	}
	for path, then := range v.files {
		now, err := os.Stat(path)
		if (err == nil) != (then != nil) || err == nil && !os.SameFile(then, now) {
			return true
		}
	}
	return false
}
