//go:build unix

package rpc

import (
	"io"
	"syscall"
)

// tryWriter returns a function that makes one write call and counts the bytes
// taken. An error counts as none, and is met again by the full write that follows.
// The function is for one goroutine at a time.
func tryWriter(out io.Writer) func([]byte) int {
	file, ok := out.(syscall.Conn)
	if !ok {
		return nil
	}
	conn, err := file.SyscallConn()
	if err != nil {
		return nil
	}
	var (
		data  []byte
		taken int
	)
	write := func(fd uintptr) bool {
		taken, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(p []byte) int {
		data, taken = p, 0
		_ = conn.Write(write)
		return max(taken, 0)
	}
}
