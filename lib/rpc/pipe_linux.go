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
