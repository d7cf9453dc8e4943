package audit

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve claims disk space for size bytes and the entries of the calls about
// to run, so that a full disk shows before them.
func reserve(f *os.File, info os.FileInfo, size int) error {
	if !info.Mode().IsRegular() {
		return nil
	}
	err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, info.Size(), int64(size)+16<<10)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return &os.PathError{Op: "write", Path: f.Name(), Err: err}
	}
	return nil // not every file system can reserve
}
