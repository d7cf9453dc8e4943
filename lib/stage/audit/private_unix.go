//go:build unix

package audit

import (
	"os"
	"syscall"
)

// makePrivate leaves another user's file alone, since they may share it on purpose.
func makePrivate(f *os.File, info os.FileInfo) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if ok && int(stat.Uid) == os.Geteuid() && info.Mode()&0o077 != 0 {
		_ = f.Chmod(info.Mode() &^ 0o077) // not every file system has modes
	}
}
