//go:build unix

package shell

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// mayHaveData reports whether a pipe has bytes, or a writer that may yet send some.
// Node gives its children sockets that it leaves open, so those count only with bytes.
func mayHaveData(file *os.File, info os.FileInfo) bool {
	fd := int(file.Fd())
	if info.Mode()&os.ModeSocket != 0 {
		n, _, _ := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		return n > 0
	}
	polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	_, _ = unix.Poll(polled, 0)
	hasBytes := info.Size() > 0 // on macOS, where an empty pipe with no writer is readable too
	if runtime.GOOS == "linux" {
		hasBytes = polled[0].Revents&unix.POLLIN != 0
	}
	return hasBytes || polled[0].Revents&unix.POLLHUP == 0
}
