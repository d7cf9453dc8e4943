package safefile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"mcpipe/lib/internal/state"
)

// A Draft is the new contents of a file, written beside it under a temporary name.
// Commit then replaces the file in one step, so no reader and no crash sees half of it.
type Draft struct {
	root       *os.Root
	name, path string      // of the draft and of the file, within root
	before     fs.FileInfo // the file when it was read; nil if there was none
}

// NewDraft writes data for the file at path in root. Before describes that file as
// it was read. The draft gets its metadata, or the mode perm if before is nil.
// The caller must Discard the draft, even after Commit.
func NewDraft(root *os.Root, path string, before fs.FileInfo, data []byte, perm fs.FileMode) (*Draft, error) {
	return newDraft(root, path, before, data, perm, false)
}

// newDraft is [NewDraft]. If private is true, only the owner can read the draft, whatever the original allows.
func newDraft(
	root *os.Root, path string, before fs.FileInfo, data []byte, perm fs.FileMode, private bool,
) (*Draft, error) {
	var original *os.File
	if before != nil {
		var err error
		original, err = root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a named pipe by now
		if err != nil {
			return nil, ErrChanged // it could be read before
		}
		defer original.Close()
		perm = 0o600 // until it has the original's owner and mode
	}
	d := &Draft{root, filepath.Join(filepath.Dir(path), ".mcpipe-"+rand.Text()), path, before}
	file, err := root.OpenFile(d.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	if err := fill(file, data, original, private); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// Commit puts the draft in the file's place. It returns [ErrChanged] if the file was written meanwhile.
func (d *Draft) Commit() error {
	now, _ := d.root.Stat(d.path)
	if !Unchanged(d.before, now) {
		return ErrChanged
	}
	return d.root.Rename(d.name, d.path)
}

// Discard removes the draft, unless it was committed.
func (d *Draft) Discard() { _ = d.root.Remove(d.name) }

// fill writes and closes a new file. If original is not nil, the file gets its metadata.
func fill(file *os.File, data []byte, original *os.File, private bool) (err error) {
	if private {
		err = state.Restrict(file.Name())
	}
	if err == nil {
		_, err = file.Write(data)
	}
	if err == nil && original != nil {
		err = copyMetadata(file, original, private)
	}
	if err != nil {
		file.Close()
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
