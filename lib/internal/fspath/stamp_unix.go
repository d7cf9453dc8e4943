//go:build unix

package fspath

import "golang.org/x/sys/unix"

// StampOf does not follow a link. Its time is the one that no program can set.
func StampOf(path string) (_ Stamp, isDir bool) {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	return Stamp{stat.Ino, stat.Ctim.Nano()}, stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
