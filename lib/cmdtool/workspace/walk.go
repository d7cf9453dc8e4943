package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/textfile"
)

const (
	maxEntries    = 1_000_000 // in one folder
	manyEntries   = 50_000    // a folder with more is huge
	maxIgnoreFile = 1 << 20
	maxRules      = 50_000 // in the ignore files of a folder and those above it
	maxWalk       = 2 * time.Minute
)

var (
	errSlow   = errors.New("stopped at the limit of 2 minutes; name a smaller folder or a simpler pattern")
	errSecret = errors.New("it may hold secrets")
)

// A walker visits what lies below a folder, in the order of the names. It
// follows no link, and passes over .git and what git would ignore.
type walker struct {
	*Workspace
	ctx context.Context
	all bool // also visit what git would ignore
	// visit may return fs.SkipDir. Any other error ends the walk.
	visit   func(node) error
	omitted omissions
	// reserveMemory is called before a huge folder or line is held in memory.
	// It waits until no other call holds one.
	reserveMemory func()
}

// walker returns a walker for one call. The caller must call end.
func (w *Workspace) walker(r request, all bool) (_ *walker, end func()) {
	ctx, cancel := context.WithTimeoutCause(r, maxWalk, errSlow)
	reserved := false
	reserveMemory := sync.OnceFunc(func() {
		w.hugeInput.Lock()
		reserved = true
	})
	return &walker{Workspace: w, ctx: ctx, all: all, reserveMemory: reserveMemory}, func() {
		cancel()
		if reserved {
			w.hugeInput.Unlock()
		}
	}
}

// A node is a file or folder on a walk.
type node struct {
	dirEntry
	path  string // relative to the workspace, with slashes
	depth int    // 1 in the top folder
}

type dirEntry struct {
	name string
	kind fs.FileMode // the type bits alone
}

// omissions are the files and folders that could not be read.
type omissions struct {
	Unreadable int    `json:"unreadable,omitempty"`
	First      string `json:"first_unreadable,omitempty"` // one of them, and why
}

func (g *omissions) add(path string, err error) {
	g.merge(omissions{1, fmt.Sprintf("%s: %v", clip(path, maxExcerpt), withoutPath(err))})
}

func (g *omissions) merge(more omissions) {
	g.Unreadable, g.First = g.Unreadable+more.Unreadable, cmp.Or(g.First, more.First)
}

func (g omissions) note() string {
	switch g.Unreadable {
	case 0:
		return ""
	case 1:
		return "left out " + g.First
	}
	return fmt.Sprintf("left out %d files or folders, such as %s", g.Unreadable, g.First)
}

// walk starts at top, which is searched even if it is ignored itself.
func (w *walker) walk(top string) error {
	entries, err := w.readDir(top)
	if err != nil {
		return err
	}
	var rules ignoreRules
	base := ""
	if top != "." {
		for name := range strings.SplitSeq(top, "/") {
			rules, err = w.addRules(rules, base, w.exists)
			if err != nil {
				return err
			}
			base += name + "/"
		}
	}
	return w.descend(base, entries, rules, 1)
}

func (w *walker) exists(path string) bool {
	_, err := w.root().Lstat(path)
	return err == nil
}

// descend visits the entries of the folder base, which is "" or ends in a slash.
func (w *walker) descend(base string, entries []dirEntry, rules ignoreRules, depth int) error {
	rules, err := w.addRules(rules, base, func(path string) bool {
		return slices.ContainsFunc(entries, func(e dirEntry) bool { return e.name == path[len(base):] })
	})
	if err != nil {
		return err
	}
	for _, e := range entries {
		if w.ctx.Err() != nil {
			return context.Cause(w.ctx)
		}
		path := base + e.name
		if e.name == ".git" || rules.ignore(path, e.kind.IsDir()) {
			continue
		}
		err := w.visit(node{e, path, depth})
		if err == nil && e.kind.IsDir() {
			if below, unreadable := w.readDir(path); unreadable != nil {
				w.omitted.add(path, unreadable)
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
func (w *walker) addRules(rules ignoreRules, base string, exists func(path string) bool) (ignoreRules, error) {
	if w.all {
		return nil, nil
	}
	var files []string
	if exists(base + ".git") { // a checkout of its own, where no earlier rule holds
		rules, files = rules.with(base, "!*"), []string{base + ".git/info/exclude"}
	}
	if exists(base + ".gitignore") {
		files = append(files, base+".gitignore")
	}
	for _, file := range files {
		data, _ := w.readStart(file, maxIgnoreFile+1) // what cannot be read has no rules
		text, _, _ := textfile.Decode(data)
		rules = rules.with(base, string(text))
		if len(data) > maxIgnoreFile || len(rules) > maxRules {
			return nil, fmt.Errorf("%s is over the limit of 1 MiB, or of 50,000 rules with those above it; "+
				"set includeIgnored", file)
		}
	}
	return rules, nil
}

// readDir returns a folder's entries by name.
func (w *walker) readDir(path string) ([]dirEntry, error) {
	if len(path) > maxPath {
		return nil, errLongPath
	}
	if w.checkRead(path) != nil {
		return nil, errSecret
	}
	dir, err := openDirectory(w.root(), path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var entries []dirEntry
	for len(entries) <= maxEntries {
		if len(entries) > manyEntries {
			w.reserveMemory()
		}
		some, err := dir.ReadDir(1024)
		for _, e := range some {
			entries = append(entries, dirEntry{e.Name(), e.Type()})
		}
		if errors.Is(err, io.EOF) {
			slices.SortFunc(entries, func(a, b dirEntry) int { return strings.Compare(a.name, b.name) })
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the folder is over the limit of 1,000,000 entries; use run_command")
}
