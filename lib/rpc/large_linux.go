package rpc

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// widen enlarges stream if it is a pipe, so that a large message streams
// through in place of its two ends taking turns. Only pipes that carry one are
// widened, since each user may have only so much.
func widen(stream any) {
	if file, ok := stream.(syscall.Conn); ok {
		if conn, err := file.SyscallConn(); err == nil {
			_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) })
		}
	}
}

// prefault has the kernel supply the pages of a new buffer in one call, and not by a fault for each.
func prefault(buf []byte) { _ = unix.Madvise(buf, unix.MADV_POPULATE_WRITE) }
