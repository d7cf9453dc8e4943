//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// linkCount returns how many names a file has.
func linkCount(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

func owned(info os.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
