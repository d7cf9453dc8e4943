//go:build unix

package stdio

import (
	"errors"

	"golang.org/x/sys/unix"
)

// readerLeft reports whether a write failed because its reader has gone.
func readerLeft(err error) bool { return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) }

// OnStdoutClosed calls closed when the reader of the standard output goes away.
// A write would tell that only once there is something to write. The watch lasts
// as long as the process.
func OnStdoutClosed(closed func()) {
	go func() {
		fds := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLHUP}}
		_, err := unix.Poll(fds, -1)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(fds, -1)
		}
		if fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			closed()
		}
	}()
}
