package guard

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
)

const (
	// maxFolders is how many folders are searched, nearest first.
	maxFolders = 50_000
	// maxFollowed is how many of them are followed for changes. Each takes one of
	// the user's inotify watches, which their editor needs too.
	maxFollowed = 4096
)

// An index lists the names that matter in the granted folders. It searches them
// once, and after that lists again only the folders that have changed.
type index struct {
	roots   []string
	skip    []string // folders that commands cannot see
	folders map[string]*folder
	entries map[string]kind // by path
	changed bool            // entries has, since the last refresh
	round   int             // counts the periods in which calls were open

	watcher  *watcher        // nil where the system has none
	polled   map[string]bool // followed folders that have no watch, so their stamps are compared
	followed int
	dirty    map[string]bool // folders to list again
}

type folder struct {
	info     fs.FileInfo
	stamp    fspath.Stamp
	round    int // in which it was first seen
	followed bool
	children []string // the paths of its subfolders and entries
}

// refresh brings the index up to date, and reports whether its entries have changed.
func (x *index) refresh() bool {
	var queue []string
	for dir := range x.dirty {
		queue = append(queue, dir)
	}
	clear(x.dirty)
	for dir := range x.polled {
		if stamp, _ := fspath.StampOf(dir); stamp != x.folders[dir].stamp {
			queue = append(queue, dir)
		}
	}
	for _, root := range x.roots { // which the user may have replaced
		info, err := os.Lstat(root)
		if f := x.folders[root]; err == nil && info.IsDir() && (f == nil || !os.SameFile(f.info, info)) {
			queue = append(queue, root)
		}
	}
	for i := 0; i < len(queue); i++ {
		queue = append(queue, x.list(queue[i])...)
	}
	changed := x.changed
	x.changed = false
	return changed
}

// require has dir listed and followed, whatever the limits.
func (x *index) require(dir string) {
	if info, err := os.Lstat(dir); err == nil && x.folders[dir] == nil {
		x.folders[dir] = &folder{info: info, round: x.round}
	}
	if f := x.folders[dir]; f != nil && !f.followed {
		f.followed, x.dirty[dir] = true, true
		x.followed++
	}
}

// list reads one folder, and returns its subfolders that have yet to be listed.
func (x *index) list(dir string) (unlisted []string) {
	f := x.open(dir)
	if f == nil {
		return nil
	}
	f.stamp, _ = fspath.StampOf(dir)
	entries, err := readDir(dir)
	_, searchErr := os.Lstat(dir + fspath.Separator + ".")
	if os.IsPermission(err) || os.IsPermission(searchErr) {
		x.set(dir, unsearchable)
		return nil
	}
	if x.entries[dir] == unsearchable {
		x.set(dir, kindOf(filepath.Dir(dir), filepath.Base(dir)))
	}
	gone := map[string]bool{}
	for _, path := range f.children {
		gone[path] = true
	}
	f.children = nil
	// Of a git folder, only the git folders of its submodules matter.
	isGitDir := filepath.Base(dir) == ".git" ||
		strings.Contains(filepath.ToSlash(dir), "/.git/") && fspath.Exists(filepath.Join(dir, "HEAD"))
	for _, entry := range entries {
		k := kindOf(dir, entry.Name())
		if entry.Type() == fs.ModeSocket {
			k = socket
		}
		if k == ordinary && !entry.IsDir() {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		f.children = append(f.children, path)
		delete(gone, path)
		if x.entries[path] != unsearchable || !entry.IsDir() {
			x.set(path, k)
		}
		skipped := slices.Contains(packageFolders, entry.Name()) || slices.Contains(x.skip, path)
		if entry.IsDir() && !skipped && (!isGitDir || entry.Name() == "modules") && !x.holds(path) {
			unlisted = append(unlisted, path)
		}
	}
	for path := range gone {
		x.forget(path)
	}
	return unlisted
}

func (x *index) set(path string, k kind) {
	x.changed = x.changed || x.entries[path] != k
	if k == ordinary {
		delete(x.entries, path)
	} else {
		x.entries[path] = k
	}
}

// readDir is [os.ReadDir] without the sorting.
func readDir(dir string) ([]fs.DirEntry, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadDir(-1)
}

// holds reports whether the folder that is now at dir has been listed.
func (x *index) holds(dir string) bool {
	f := x.folders[dir]
	if f == nil {
		return false
	}
	info, err := os.Lstat(dir)
	return err == nil && os.SameFile(f.info, info)
}

// open returns the record of the folder that is now at dir, or nil if there is to be none.
func (x *index) open(dir string) *folder {
	if x.holds(dir) {
		x.follow(dir) // a new folder can have the inode of a deleted one, but not its watch
		return x.folders[dir]
	}
	round := x.round
	if old := x.folders[dir]; old != nil {
		round = old.round
		x.forget(dir)
	}
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || len(x.folders) >= maxFolders {
		return nil
	}
	f := &folder{info: info, round: round, followed: x.followed < maxFollowed}
	x.folders[dir] = f
	if f.followed {
		x.followed++
	}
	x.follow(dir)
	return f
}

func (x *index) follow(dir string) {
	if x.folders[dir].followed && !x.watcher.add(dir) {
		x.polled[dir] = true
	}
}

// forget drops path and all beneath it.
func (x *index) forget(path string) {
	x.set(path, ordinary)
	f := x.folders[path]
	if f == nil {
		return
	}
	delete(x.folders, path)
	delete(x.polled, path)
	if f.followed {
		x.followed--
	}
	for _, child := range f.children {
		x.forget(child)
	}
}
