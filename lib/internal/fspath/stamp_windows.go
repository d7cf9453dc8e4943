package fspath

import "os"

// StampOf does not follow a link.
func StampOf(path string) (_ Stamp, isDir bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return Stamp{}, false
	}
	return Stamp{Changed: info.ModTime().UnixNano()}, info.IsDir()
}
