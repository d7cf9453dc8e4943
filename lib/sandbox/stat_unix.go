//go:build unix

package sandbox

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// linkCount returns how many names a file has.
func linkCount(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

func owned(info os.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// stampOf does not follow a link. Its time is the one that no program can set.
func stampOf(path string) (_ stamp, isDir bool) {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	return stamp{stat.Ino, stat.Ctim.Nano()}, stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
