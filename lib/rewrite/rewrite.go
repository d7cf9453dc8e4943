// Package rewrite replaces a file that belongs to another program, which may
// be running: after a backup, atomically, and only if it has not changed
// since it was read.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"mcpipe/lib/document"
)

// ErrChanged reports that another program wrote the file. Read it again.
var ErrChanged = errors.New("another program wrote the file meanwhile")

// A File is a file as it was when it was read.
type File struct {
	Path string // as it was named; backups go beside this
	Data []byte

	target string      // Path with its symbolic links followed
	info   fs.FileInfo // nil if there is no file yet
}

// Read reads the file at path, or notes that there is none.
func Read(path string) (*File, error) {
	target, err := follow(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, target: target}
	if f.Data, err = document.ReadFile(target); errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	f.info, err = os.Stat(target)
	return f, err
}

// follow returns the file that writing to path would reach, even through a
// link whose target is yet to be made.
func follow(path string) (string, error) {
	const maxLinks = 40
	for range maxLinks {
		link, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if !filepath.IsAbs(link) {
			folder, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			link = filepath.Join(folder, link)
		}
		path = link
	}
	return "", fmt.Errorf("%s: too many levels of symbolic links", path)
}

// Exists reports whether there was a file.
func (f *File) Exists() bool { return f.info != nil }

// CheckWritable refuses a file that its owner has made read-only, which a rename would not.
func (f *File) CheckWritable() error {
	if f.Exists() && f.info.Mode()&0o200 == 0 {
		return fmt.Errorf("%s is read-only: make it writable first", f.target)
	}
	return nil
}

// Replace gives the file new contents, and returns the path of the backup, or
// "" for a new file. It keeps the mode, the owner and extended attributes; a
// new file and new folders are private.
func (f *File) Replace(data []byte) (backup string, err error) {
	if err := f.CheckWritable(); err != nil {
		return "", err
	}
	folder := filepath.Dir(f.target)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	unlock := lock(folder)
	defer unlock()

	draft, err := os.CreateTemp(folder, "."+filepath.Base(f.target)+".*")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	if err := f.fill(draft, data, fs.ModePerm); err != nil {
		return "", err
	}
	if f.Exists() {
		if backup, err = f.backUp(); err != nil {
			return "", fmt.Errorf("saving a backup: %w", err)
		}
	}
	if err := f.swap(draft.Name()); err != nil {
		os.Remove(backup)
		return "", err
	}
	if written, err := document.ReadFile(f.Path); err != nil || !bytes.Equal(written, data) {
		return backup, errors.Join(ErrChanged, err)
	}
	return backup, nil
}

// fill writes and closes a new file, with the original's owner and as much of
// its mode as mask lets through.
func (f *File) fill(file *os.File, data []byte, mask fs.FileMode) error {
	_, err := file.Write(data)
	if err == nil && f.Exists() {
		if err = inherit(file, f.target, f.info); err == nil {
			err = file.Chmod(f.info.Mode() & mask)
		}
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// swap puts the draft in the file's place, unless the file has changed.
// Clients take no lock, so this comes last and is kept short: the contents
// are compared first, and the far quicker look at the stamp follows.
func (f *File) swap(draft string) error {
	now, err := Read(f.Path)
	if err != nil {
		return err
	}
	if now.target != f.target || now.Exists() != f.Exists() || !bytes.Equal(now.Data, f.Data) {
		return ErrChanged
	}
	if f.Exists() {
		info, err := os.Stat(f.target)
		if err != nil || !os.SameFile(info, f.info) || !info.ModTime().Equal(f.info.ModTime()) || info.Mode() != f.info.Mode() {
			return ErrChanged
		}
	}
	return os.Rename(draft, f.target)
}
