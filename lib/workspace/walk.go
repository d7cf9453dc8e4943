package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mcpipe/lib/coding"
)

// maxIgnoreFile is how much of a .gitignore is read.
const maxIgnoreFile = 1 << 20

// A walker visits what lies below a folder, in the order of the names. It
// follows no link, and passes over .git and what git would ignore.
type walker struct {
	*Workspace
	ctx context.Context
	all bool // also visit what git would ignore
	// visit may return fs.SkipDir. Any other error ends the walk.
	visit      func(node) error
	unreadable int // counts the folders that could not be read
}

// A node is a file or folder on a walk.
type node struct {
	fs.DirEntry
	path  string // relative to the workspace, with slashes
	depth int    // 1 in the top folder
}

// walk starts at top, which is searched even if it is ignored itself.
func (w *walker) walk(top string) error {
	entries, err := readDir(w.root, top)
	if err != nil {
		return err
	}
	var rules ignoreRules
	base := ""
	if top != "." {
		for name := range strings.SplitSeq(filepath.ToSlash(top), "/") {
			rules = w.addRules(rules, base, w.exists)
			base += name + "/"
		}
	}
	return w.descend(base, entries, rules, 1)
}

func (w *walker) exists(path string) bool {
	_, err := w.root.Lstat(path)
	return err == nil
}

// descend visits the entries of the folder base, which is "" or ends in a slash.
func (w *walker) descend(base string, entries []fs.DirEntry, rules ignoreRules, depth int) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	rules = w.addRules(rules, base, func(path string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == path[len(base):] })
	})
	for _, e := range entries {
		path := base + e.Name()
		if e.Name() == ".git" || rules.ignore(path, e.IsDir()) || w.isHidden(path) {
			continue
		}
		err := w.visit(node{e, path, depth})
		if err == nil && e.IsDir() {
			if below, unreadable := readDir(w.root, path); unreadable != nil {
				w.unreadable++
			} else {
				err = w.descend(path+"/", below, rules, depth+1)
			}
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// addRules returns the rules that hold in the folder base, given those of its parent.
func (w *walker) addRules(rules ignoreRules, base string, exists func(path string) bool) ignoreRules {
	if w.all {
		return nil
	}
	if exists(base + ".git") { // a checkout of its own
		rules = ignoreRules{}.with(base, w.ignoreFile(base+".git/info/exclude"))
	}
	if exists(base + ".gitignore") {
		rules = rules.with(base, w.ignoreFile(base+".gitignore"))
	}
	return rules
}

func (w *walker) ignoreFile(path string) string {
	data, _ := w.readStart(path, maxIgnoreFile) // what cannot be read has no rules
	text, _, _ := coding.Decode(data)
	return string(text)
}

// readDir returns a folder's entries by name. It does not wait on a named pipe.
func readDir(root *os.Root, path string) ([]fs.DirEntry, error) {
	f, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}
