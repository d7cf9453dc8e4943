//go:build unix

package workspace

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A folder is an open directory. It goes round [os.Root], which would examine
// every entry and offer every file to the poller: that was half of a search.
// It stays inside all the same, since it opens one name and follows no link.
type folder struct {
	*os.File
	fd int
}

func openFolder(root *os.Root, path string) (folder, error) {
	f, err := root.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return folder{}, err
	}
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return folder{os.NewFile(uintptr(fd), path), fd}, err
}

func (d folder) open(name string) (io.ReadCloser, error) {
	fd, err := patiently(func() (int, error) {
		return unix.Openat(d.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	})
	return descriptor(fd), err
}

type descriptor int

func (fd descriptor) Close() error { return unix.Close(int(fd)) }

func (fd descriptor) Read(p []byte) (int, error) {
	n, err := patiently(func() (int, error) { return unix.Read(int(fd), p) })
	if n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

// patiently repeats a system call that a signal interrupts.
func patiently(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
