package ward

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"mcpipe/lib/internal/fspath"
)

// coarsestClock is the longest that a file system gives two changes one time.
const coarsestClock = 2 * time.Second

// A folder remembers a tree, so that searching it again takes one stat for each
// folder that has not changed.
type folder struct {
	name     string
	stamp    fspath.Stamp // zero if it must be read again
	marked   bool         // it has an entry HEAD or .git
	children []folder
}

// A search visits the folders of a tree that git could take for its own.
type search struct {
	begun  time.Time
	marked func(dir string)
	// closed is told of a folder that cannot be read, and says if it now can.
	closed  func(dir string) bool
	folders int
}

// walk searches path, of which f is what is known. It follows no link.
func (s *search) walk(f *folder, path string) {
	now, isDir := fspath.StampOf(path)
	if !isDir || path == "/proc" || path == "/sys" || path == "/dev" {
		return
	}
	s.folders++
	if now != f.stamp {
		err := f.read(path)
		if errors.Is(err, fs.ErrPermission) && s.closed(path) {
			err = f.read(path)
		}
		if f.stamp = now; err != nil || s.begun.Sub(time.Unix(0, now.Changed)) < coarsestClock {
			f.stamp = fspath.Stamp{}
		}
	}
	if f.marked {
		s.marked(path)
	}
	for i := range f.children {
		s.walk(&f.children[i], filepath.Join(path, f.children[i].name))
	}
}

// read lists the folder again, and keeps what is known of its children.
func (f *folder) read(path string) error {
	if _, err := os.Lstat(path + fspath.Separator + "."); errors.Is(err, fs.ErrPermission) {
		return err
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	known := make(map[string]folder, len(f.children))
	for _, child := range f.children {
		known[child.name] = child
	}
	// Asked by name, since a file system may take other spellings for these.
	f.marked, f.children = present(filepath.Join(path, "HEAD")) || present(filepath.Join(path, ".git")), nil
	for {
		entries, _ := dir.ReadDir(1024)
		if len(entries) == 0 {
			return nil
		}
		for _, entry := range entries {
			if entry.IsDir() {
				child := known[entry.Name()]
				child.name = entry.Name()
				f.children = append(f.children, child)
			}
		}
	}
}

// present reports whether path may exist, be it as a broken link. Git can reach,
// by a shorter one, a path that is too long for us to ask about.
func present(path string) bool {
	_, err := os.Lstat(path)
	return mayExist(err)
}

// mayExist is present for a caller that has the error of its own Lstat.
func mayExist(err error) bool { return err == nil || errors.Is(err, syscall.ENAMETOOLONG) }
