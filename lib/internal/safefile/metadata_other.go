//go:build !linux && !darwin

package safefile

import (
	"io/fs"
	"os"
)

// Linked reports whether a file is known to have other hard links.
func Linked(fs.FileInfo) bool { return false }

// Here a new file gets its access rights from its folder.

func copyOwner(*os.File, fs.FileInfo, fs.FileInfo) error { return nil }
func copyAttributes(_, _ *os.File)                       {}
