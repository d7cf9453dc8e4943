package sandbox

import "os"

// linkCount returns how many names a file has, which matters only to a backend.
func linkCount(os.FileInfo) int { return 1 }

// owned is true because each user has a temporary folder of their own.
func owned(os.FileInfo) bool { return true }

// stampOf does not follow a link.
func stampOf(path string) (_ stamp, isDir bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return stamp{}, false
	}
	return stamp{changed: info.ModTime().UnixNano()}, info.IsDir()
}
