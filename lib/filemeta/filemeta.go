// Package filemeta makes a new file like the one that it is about to replace.
package filemeta

import (
	"io/fs"
	"os"
)

// Copy gives file the owner, the extended attributes and the mode of original,
// less the bits of the mode that are in drop. Call it once the contents are
// written: a write clears some of these.
func Copy(file, original *os.File, drop fs.FileMode) error {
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
	// A file system with no modes refuses the call, but shows the same for every file.
	if err := file.Chmod(want.Mode() &^ drop); err != nil && got.Mode() != want.Mode() {
		return err
	}
	return nil
}

// Unchanged reports whether two looks at a path show the same file, not written
// in between. Nil stands for no file.
func Unchanged(before, now fs.FileInfo) bool {
	if before == nil || now == nil {
		return before == now
	}
	return os.SameFile(before, now) && now.ModTime().Equal(before.ModTime()) && now.Size() == before.Size() && now.Mode() == before.Mode()
}
