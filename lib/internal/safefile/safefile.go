// Package safefile replaces a file that belongs to another program, which may
// be running: after a backup, atomically, and only if it has not changed
// since it was read.
//
// Start with [Read] and [File.Replace]. [Draft] is the replacement alone, with no backup.
package safefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/robustio"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
)

// ErrChanged reports that another program wrote the file, or on Windows has it open. Read it again.
var ErrChanged = errors.New("another program wrote the file meanwhile")

// A File is a file as it was when it was read.
type File struct {
	Path   string // as it was named
	Target string // Path with its symbolic links followed
	Data   []byte
	// Private makes Replace close the file to all but its owner.
	Private bool

	info fs.FileInfo // nil if there is no file yet
}

// Read reads the file at path, or notes that there is none.
func Read(path string) (*File, error) {
	target, err := follow(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Target: target, info: fspath.Stat(target)}
	f.Data, err = textfile.ReadBytes(target)
	if errors.Is(err, fs.ErrNotExist) {
		f.info, err = nil, nil
	}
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

// Linked reports whether the file has other hard links, which Replace leaves with the old contents.
func (f *File) Linked() bool { return f.Exists() && Linked(f.info) }

// CheckWritable refuses a file that its owner has made read-only, which a rename would not.
func (f *File) CheckWritable() error {
	if f.Exists() && f.info.Mode()&0o200 == 0 {
		return fmt.Errorf("%s is read-only: make it writable first", f.Target)
	}
	return nil
}

// Mode returns the file's permissions, or 0 if there was no file.
func (f *File) Mode() fs.FileMode {
	if !f.Exists() {
		return 0
	}
	return f.info.Mode().Perm()
}

// Replace gives the file new contents, and returns the path of the backup, or
// "" for a new file. It keeps the mode, the owner and extended attributes. A
// new file and new folders are private.
func (f *File) Replace(data []byte) (backup string, err error) {
	if err := f.CheckWritable(); err != nil {
		return "", err
	}
	folder := filepath.Dir(f.Target)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	unlock := lock(folder)
	defer unlock()

	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	draft, err := newDraft(root, filepath.Base(f.Target), f.info, data, 0o600, f.Private)
	if errors.Is(err, ErrOwner) {
		return "", fmt.Errorf("%s is left as it is: %w; run this as its owner", f.Target, err)
	}
	if err != nil {
		return "", fmt.Errorf("%s is left as it is: %w", f.Target, err)
	}
	defer draft.Discard()
	var surplus []string
	if f.Exists() {
		backup, surplus, err = f.backUp()
		if err != nil {
			return "", fmt.Errorf("%s is left as it is, since no backup can be saved: %w", f.Target, err)
		}
	}
	if err := f.swap(draft); err != nil {
		os.Remove(backup)
		return "", err
	}
	for _, path := range surplus {
		os.Remove(path)
	}
	if !holds(f.Path, data) {
		return backup, ErrChanged
	}
	return backup, nil
}

// Delete removes the file, unless it has changed. A symbolic link to it stays.
func (f *File) Delete() error {
	unlock := lock(filepath.Dir(f.Target))
	defer unlock()
	if !holds(f.Target, f.Data) {
		return ErrChanged
	}
	return os.Remove(f.Target)
}

// Our own processes take turns in a folder, by a lock that leaves no file there. If
// it cannot be had within lockTimeout they go on, since swap still notices a change.
const (
	lockTimeout = 10 * time.Second
	lockPoll    = 10 * time.Millisecond
)

// swap puts the draft in the file's place, unless the file has changed.
// Clients take no lock, so this comes last and is kept short: the contents
// are compared first, and the far quicker look at the stamp follows.
func (f *File) swap(draft *Draft) error {
	if target, _ := follow(f.Path); target != f.Target || f.Exists() && !holds(target, f.Data) {
		return ErrChanged
	}
	err := draft.Commit()
	if errors.Is(err, ErrChanged) {
		return err
	}
	if inUse(err) {
		time.Sleep(lockPoll)
		return ErrChanged // whoever has it open may write it
	}
	if err != nil {
		return fmt.Errorf("%s cannot be replaced, and is left as it is: %w", f.Target, errors.Unwrap(err))
	}
	if folder, err := os.Open(filepath.Dir(f.Target)); err == nil {
		_ = folder.Sync() // makes the rename last, where folders can be synced
		folder.Close()
	}
	return nil
}

// inUse reports whether a rename may have failed because another program has the file open.
// Only Windows refuses for that reason.
func inUse(err error) bool {
	return robustio.IsEphemeralError(err) && !errors.Is(err, fs.ErrNotExist)
}

// holds reports whether a file's contents are data, without a second copy in memory.
func holds(path string, data []byte) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for chunk := make([]byte, 256<<10); ; {
		n, err := file.Read(chunk)
		rest, same := bytes.CutPrefix(data, chunk[:n])
		data = rest
		if !same || err != nil {
			return same && errors.Is(err, io.EOF) && len(data) == 0
		}
	}
}
