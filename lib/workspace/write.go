package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"mcpipe/lib/coding"
)

// A change reports what was done to a path.
type change struct {
	Path   string `json:"path"`
	Result string `json:"result"`
}

func (c change) String() string { return c.Path + ": " + c.Result }

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (w *Workspace) writeFile(_ request, args writeArgs) (change, error) {
	w.changing.Lock()
	defer w.changing.Unlock()
	path, err := w.resolve(args.Path)
	if err != nil {
		return change{}, err
	}
	if namesFolder(args.Path) {
		return change{}, fmt.Errorf("%s names a folder; add the name of the file", args.Path)
	}
	// read_text_file hides a byte order mark, so a model cannot know to keep it.
	start, _ := w.readStart(path, utf8.UTFMax)
	saved := coding.Of(start)
	if saved.Mark != "" {
		args.Content = strings.TrimPrefix(args.Content, "\ufeff")
	}
	content := saved.Encode([]byte(args.Content))
	return change{path, fmt.Sprintf("wrote %d bytes", len(content))}, w.replace(path, content)
}

// replace gives a file its content all at once, so that no reader and no crash
// meets half of it. A file that exists keeps its permissions and its owner.
func (w *Workspace) replace(path string, content []byte) error {
	old, err := w.root.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return notAFile(path, old)
	case old.Mode()&0o200 == 0:
		return fmt.Errorf("%s is read-only; if it should change, chmod it first", path)
	}
	if err := w.prepare(path); err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(path), ".mcpipe-"+rand.Text())
	if err = w.create(draft, content, old); err == nil {
		err = w.root.Rename(draft, path)
	}
	if err != nil {
		_ = w.root.Remove(draft)
		return fmt.Errorf("%s was not written: %w", path, errors.Unwrap(err))
	}
	return nil
}

// prepare readies path to be written.
func (w *Workspace) prepare(path string) error {
	if err := w.checkChange(path); err != nil {
		return err
	}
	return w.root.MkdirAll(filepath.Dir(path), 0o777)
}

// create writes a new file that is like old, if that is not nil.
func (w *Workspace) create(path string, content []byte, old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	f, err := w.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer f.Close()
	if old != nil {
		// Not every file system has modes, and only root may give a file away.
		_ = f.Chmod(mode)
		_ = f.Chown(owner(old))
	}
	if _, err := f.Write(content); err != nil {
		return err
	}
	return f.Sync()
}

type pathArgs struct {
	Path string `json:"path"`
}

func (w *Workspace) createDirectory(_ request, args pathArgs) (change, error) {
	w.changing.Lock()
	defer w.changing.Unlock()
	path, err := w.resolve(args.Path)
	if err != nil {
		return change{}, err
	}
	if info, err := w.root.Stat(path); err == nil && info.IsDir() {
		return change{path, "exists already"}, nil
	}
	if err := w.prepare(path); err != nil {
		return change{}, err
	}
	return change{path, "created"}, w.root.Mkdir(path, 0o777)
}

type moveArgs struct {
	Source      string `json:"source"`
	Destination string `json:"destination" jsonschema:"The whole new path, not the folder to move into."`
}

func (w *Workspace) moveFile(_ request, args moveArgs) (change, error) {
	w.changing.Lock()
	defer w.changing.Unlock()
	from, err := w.resolveEntry(args.Source)
	if err != nil {
		return change{}, err
	}
	to, err := w.resolveEntry(args.Destination)
	if err != nil {
		return change{}, err
	}
	source, err := w.root.Lstat(from)
	if err != nil {
		return change{}, err
	}
	if err := w.checkChange(from); err != nil {
		return change{}, err
	}
	// Where the file system ignores case, a new spelling names the source itself.
	existing, err := w.root.Lstat(to)
	respelled := err == nil && from != to && strings.EqualFold(from, to) && os.SameFile(source, existing)
	switch {
	case err == nil && !respelled:
		return change{}, fmt.Errorf("%s exists; give the whole new path, or remove it first", to)
	case namesFolder(args.Destination) && !source.IsDir():
		return change{}, fmt.Errorf("%s names a folder; give the whole new path", args.Destination)
	case !respelled && within(to, from):
		return change{}, fmt.Errorf("%s cannot be moved into itself", from)
	}
	if err := w.prepare(to); err != nil {
		return change{}, err
	}
	if err := w.root.Rename(from, to); err != nil {
		return change{}, fmt.Errorf("cannot move %s to %s: %w", from, to, errors.Unwrap(err))
	}
	return change{to, "moved here from " + from}, nil
}
