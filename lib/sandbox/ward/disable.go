package ward

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/safefile"
)

// judge reports whether path is allowed, and otherwise gives it a name that git ignores.
func (in *inspection) judge(path, content string) bool {
	if in.allow(path, content) {
		return true
	}
	suffix := ".disabled-" + strings.ToLower(rand.Text()[:6])
	in.change(path, "was renamed to end in "+suffix, func(root *os.Root, name string) error { return root.Rename(name, name+suffix) })
	return false
}

// closedFolder opens a folder that a command has closed, since it could hide anything.
func (in *inspection) closedFolder(dir string) bool {
	now, _ := fspath.StampOf(dir)
	if in.allow(dir, fmt.Sprint(now)) {
		return false
	}
	return in.confined(dir, unlock) == nil
}

// rewrite changes the text of a file, and reports whether the old one is gone.
func (in *inspection) rewrite(path, old, text, done string) bool {
	return text == old || in.change(path, done, func(root *os.Root, name string) error {
		info, err := root.Stat(name)
		if err != nil {
			return err
		}
		draft := name + "." + rand.Text()
		defer func() { _ = root.Remove(draft) }()
		if err := root.WriteFile(draft, []byte(text), info.Mode().Perm()); err != nil || overwrite(root, name, old, text) {
			return err
		}
		return root.Rename(draft, name)
	})
}

// overwrite tries to write a file in place, which keeps its owner and the mount
// that locks it. It must still hold old, or a command may have put a link there.
func overwrite(root *os.Root, name, old, text string) bool {
	f, err := root.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	now := make([]byte, len(old)+1)
	n, _ := f.ReadAt(now, 0)
	return string(now[:n]) == old && safefile.Overwrite(f, []byte(text)) == nil
}

// change alters path, records that it was done or why it was not, and reports which.
func (in *inspection) change(path, done string, alter func(root *os.Root, name string) error) bool {
	err := in.confined(path, func(root *os.Root, name string) error {
		err := alter(root, name)
		if errors.Is(err, fs.ErrPermission) && unlock(root, filepath.Dir(name)) == nil {
			err = alter(root, name)
		}
		return err
	})
	switch {
	case err == nil:
		in.disabled = append(in.disabled, fmt.Sprintf("%q %s", path, done))
	case !errors.Is(err, fs.ErrNotExist) && in.atRest:
		in.disabled = append(in.disabled, fmt.Sprintf("review %q, which could not be disabled (%v)", path, errors.Unwrap(err)))
	}
	return err == nil
}

// confined acts on path through an [os.Root], since a running command could put
// a link in its way.
func (in *inspection) confined(path string, act func(root *os.Root, name string) error) error {
	dir := in.rootOf(path)
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(dir, 0o700) == nil {
		root, err = os.OpenRoot(dir)
	}
	if err != nil {
		return err
	}
	defer root.Close()
	name, _ := filepath.Rel(dir, path)
	return act(root, name)
}

// unlock gives a folder's owner all rights to it.
func unlock(root *os.Root, dir string) error {
	info, err := root.Stat(dir)
	if err != nil {
		return err
	}
	return root.Chmod(dir, info.Mode()|0o700)
}
