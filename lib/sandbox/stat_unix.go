//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

func owned(info os.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
