//go:build !linux && !darwin

package rewrite

import (
	"io/fs"
	"os"
)

// lock does nothing here: swap alone notices another writer.
func lock(string) (unlock func()) { return func() {} }

// inherit does nothing here: a new file gets its access rights from its folder.
func inherit(*os.File, string, fs.FileInfo) error { return nil }
