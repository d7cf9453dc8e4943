//go:build unix

package workspace

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A directory is open for listing and for reading its files. It bypasses [os.Root],
// which would stat every entry and register every file with the poller: half of
// a search's time. It still cannot leave the workspace, because it opens a single
// name and follows no link.
type directory struct {
	*os.File
	fd int
}

func openDirectory(root *os.Root, path string) (directory, error) {
	f, err := root.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return directory{}, err
	}
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return directory{os.NewFile(uintptr(fd), path), fd}, err
}

func (d directory) open(name string) (io.ReadCloser, error) {
	fd, err := ignoringEINTR(func() (int, error) {
		return unix.Openat(d.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	})
	return descriptor(fd), err
}

// A descriptor is an open file without the cost of an [os.File].
type descriptor int

func (fd descriptor) Close() error { return unix.Close(int(fd)) }

func (fd descriptor) Read(p []byte) (int, error) {
	n, err := ignoringEINTR(func() (int, error) { return unix.Read(int(fd), p) })
	if n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

// ignoringEINTR repeats a system call that a signal interrupts.
func ignoringEINTR(call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
