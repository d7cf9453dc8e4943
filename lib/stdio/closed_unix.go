//go:build unix

package stdio

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// onClosed calls closed when out is the standard output and its reader goes
// away, which a write would tell only once there is something to write.
// The watch lasts as long as the process.
func onClosed(out io.Writer, closed func()) {
	if out != io.Writer(os.Stdout) {
		return
	}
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
