package safefile

import (
	"errors"
	"io/fs"
	"os"
)

// ErrOwner reports that a new file cannot be given to the original's owner.
var ErrOwner = errors.New("it belongs to another user or group, and would not stay theirs")

// copyMetadata gives file the owner, the extended attributes and the mode of original.
// If private is true, it leaves out all that gives others access. Call it once the
// contents are written: a write clears some of these.
func copyMetadata(file, original *os.File, private bool) error {
	want, err := original.Stat()
	if err != nil {
		return err
	}
	got, err := file.Stat()
	if err != nil {
		return err
	}
	if err := copyOwner(file, got, want); err != nil {
		return err
	}
	copyAttributes(file, original)
	mode := want.Mode()
	if private {
		mode &^= 0o077 // this masks a POSIX access list too
	} else {
		copyAccessList(file, original)
	}
	// A file system with no modes refuses the call, but shows the same for every file.
	if err := file.Chmod(mode); err != nil && got.Mode() != want.Mode() {
		return err
	}
	return nil
}

// Overwrite is for a file that must stay the same file: it writes data in place, and
// so not all at once. It refuses one with other hard links, which may lie anywhere.
func Overwrite(file *os.File, data []byte) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if Linked(info) {
		return errors.New("it has other hard links")
	}
	if _, err := file.WriteAt(data, 0); err != nil {
		return err
	}
	return errors.Join(file.Truncate(int64(len(data))), file.Sync())
}

// Unchanged reports whether two looks at a path show the same file, not written
// in between. Nil stands for no file. The earlier must come from an open file or from fspath.Stat.
func Unchanged(before, now fs.FileInfo) bool {
	if before == nil || now == nil {
		return before == now
	}
	// Files that a package manager links into place all have one time.
	return os.SameFile(before, now) && now.ModTime().Equal(before.ModTime()) &&
		now.Size() == before.Size() && now.Mode() == before.Mode()
}
