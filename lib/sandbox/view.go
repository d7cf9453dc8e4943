package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
)

type access int

const (
	hidden access = iota
	readable
	writable
)

// A rule gives the access to a path, which is free of links, and to all beneath it.
type rule struct {
	path   string
	access access
}

// A view is the file system as commands see it, in terms that every backend
// can translate. The deepest rule above a path decides; with none it is hidden.
type view struct {
	rules  []rule
	links  []fspath.Link // the links on the way to granted paths
	named  []string      // the granted paths as they were spelt
	asked  []rule        // the user's own -read and -write
	needed []rule        // those, and what else stays as it is within a system folder
	writes []string      // the user's writable paths
	locked []string      // protected files and folders within writes
	barred []string      // files that do not exist within writes, and must not
	home   string        // the user's real HOME, or empty
}

// newView holds every grant but the working folder and the private one.
func newView(c Config) (*view, error) {
	v := &view{home: realHome()}
	v.addSystem(c.Net)
	for _, path := range c.Read {
		if _, err := v.addNamed("-read", path, readable); err != nil {
			return nil, err
		}
	}
	for _, path := range c.Write {
		target, err := v.addNamed("-write", path, writable)
		if err != nil {
			return nil, err
		}
		v.writes = append(v.writes, target)
	}
	for _, command := range c.Commands {
		v.addProgram(command, maxInterpreters)
	}
	return v, nil
}

// addNamed grants a path that the user gave with flag.
func (v *view) addNamed(flag, path string, a access) (string, error) {
	if path == "" {
		return "", fmt.Errorf("%s needs a path", flag)
	}
	if _, err := os.Stat(textfile.Expand(path)); err != nil {
		return "", fmt.Errorf("%s %s: %w", flag, path, errors.Unwrap(err))
	}
	target := v.add(textfile.Expand(path), a)
	v.asked, v.needed = append(v.asked, rule{target, a}), append(v.needed, rule{target, a})
	return target, nil
}

// add makes a rule for path, if it exists, and returns where path leads.
func (v *view) add(path string, a access) string {
	target, links := fspath.Resolve(path)
	if !fspath.Exists(target) {
		return target
	}
	v.rules = append(v.rules, rule{target, a})
	if a > hidden {
		v.links = append(v.links, links...)
		v.named = append(v.named, target)
		if spelt, err := filepath.Abs(path); err == nil && spelt != target {
			v.named = append(v.named, spelt)
		}
	}
	return target
}

// access returns what commands may do with a path that is free of links.
func (v *view) access(path string) access {
	best, a := "", hidden
	for _, r := range v.rules {
		if fspath.Within(path, r.path) && (len(r.path) > len(best) || r.path == best && r.access > a) {
			best, a = r.path, r.access
		}
	}
	return a
}

// tooWide reports whether dir is the root, HOME or above HOME. Only the user's
// own -read or -write grants such a folder.
func (v *view) tooWide(dir string) bool {
	return dir == filepath.Dir(dir) || fspath.Within(v.home, dir)
}

// simplify orders the rules from the root down and drops those that change
// nothing. No grant then lies in a writable folder, where a command could swap
// it for a link and so have the next command granted the link's target.
func (v *view) simplify() {
	all := v.rules
	slices.SortFunc(all, func(a, b rule) int {
		if a.path == b.path {
			return int(b.access - a.access)
		}
		return strings.Compare(a.path, b.path)
	})
	v.rules = nil
	for _, r := range slices.CompactFunc(all, func(a, b rule) bool { return a.path == b.path }) {
		if above := v.access(r.path); r.access > above || r.access == hidden && above > hidden {
			v.rules = append(v.rules, r)
		}
	}
}
