//go:build linux || darwin

package rewrite

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// lock makes our own processes take turns in a folder, and leaves no file
// there. Where the file system has no locks, swap still notices a change.
func lock(folder string) (unlock func()) {
	dir, err := os.Open(folder)
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	return func() {
		_ = dir.Sync() // makes the rename last, where folders can be synced
		dir.Close()
	}
}

// inherit gives file the owner and the extended attributes of the original.
func inherit(file *os.File, original string, info fs.FileInfo) error {
	now, err := file.Stat()
	if err != nil {
		return err
	}
	if want, got := info.Sys().(*syscall.Stat_t), now.Sys().(*syscall.Stat_t); want.Uid != got.Uid || want.Gid != got.Gid {
		if err := file.Chown(int(want.Uid), int(want.Gid)); err != nil {
			return fmt.Errorf("cannot keep the owner of %s; run this as that user: %w", original, err)
		}
	}
	// Linux keeps access lists here. Some other attributes only the system may set.
	const maxAttribute = 64 << 10
	buffer := make([]byte, maxAttribute)
	n, _ := unix.Listxattr(original, buffer)
	for name := range strings.SplitSeq(string(buffer[:max(n, 0)]), "\x00") {
		if n, err := unix.Getxattr(original, name, buffer); err == nil {
			_ = unix.Fsetxattr(int(file.Fd()), name, buffer[:n], 0)
		}
	}
	return nil
}
