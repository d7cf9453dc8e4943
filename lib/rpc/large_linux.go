package rpc

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// enlargePipe raises the capacity of stream, if it is a pipe. Its two ends can then
// work on a large message at the same time. Only a pipe that carries such a message
// is enlarged, because a user's total is limited: see pipe-user-pages-soft in pipe(7).
func enlargePipe(stream any) {
	if file, ok := stream.(syscall.Conn); ok {
		if conn, err := file.SyscallConn(); err == nil {
			_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) })
		}
	}
}

// prefault has the kernel supply the pages of a new buffer in one call, and not by a fault for each.
func prefault(buf []byte) { _ = unix.Madvise(buf, unix.MADV_POPULATE_WRITE) }
