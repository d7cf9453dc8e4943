//go:build linux || darwin

package safefile

import (
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Linked reports whether a file has other hard links, which a rename leaves with the old contents.
func Linked(info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

func copyOwner(file *os.File, got, want fs.FileInfo) error {
	is, was := got.Sys().(*syscall.Stat_t), want.Sys().(*syscall.Stat_t)
	if (is.Uid != was.Uid || is.Gid != was.Gid) && file.Chown(int(was.Uid), int(was.Gid)) != nil {
		return ErrOwner
	}
	return nil
}

// copyAccessList has nothing to do: Linux keeps access lists among the extended attributes.
func copyAccessList(_, _ *os.File) {}

// copyAttributes copies the extended attributes that it may.
func copyAttributes(file, original *os.File) {
	const maxAttribute = 64 << 10
	to, from, buffer := int(file.Fd()), int(original.Fd()), make([]byte, maxAttribute)
	_ = unix.Fremovexattr(to, "system.posix_acl_access") // from the folder's default
	n, _ := unix.Flistxattr(from, buffer)
	for name := range strings.SplitSeq(string(buffer[:max(n, 0)]), "\x00") {
		if strings.HasPrefix(name, "security.") && name != "security.selinux" {
			continue // capabilities and signatures are for the old contents
		}
		if n, err := unix.Fgetxattr(from, name, buffer); err == nil {
			_ = unix.Fsetxattr(to, name, buffer[:n], 0)
		}
	}
}
