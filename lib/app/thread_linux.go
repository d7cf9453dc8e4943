package app

import (
	"io"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// SingleThread keeps the process to one thread, unless GOMAXPROCS is set. It
// returns the standard input in non-blocking mode, so that reads do not hold up
// that thread, and a function that restores the mode.
//
// A call through net/http passes between several goroutines, each of which does
// very little. Waking another thread for them costs more than it saves: on one
// thread a call takes about a third less processor time. That was measured on Linux only.
func SingleThread() (in io.Reader, leave func()) {
	flags, err := unix.FcntlInt(uintptr(unix.Stdin), unix.F_GETFL, 0)
	if err != nil || os.Getenv("GOMAXPROCS") != "" || !ownPipe(os.Stdin, os.Stdout, os.Stderr) {
		return os.Stdin, func() {}
	}
	fd, err := unix.FcntlInt(uintptr(unix.Stdin), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		return os.Stdin, func() {}
	}
	runtime.GOMAXPROCS(1)
	leave = func() { _ = unix.SetNonblock(unix.Stdin, flags&unix.O_NONBLOCK != 0) }
	return os.NewFile(uintptr(fd), os.Stdin.Name()), leave
}

// ownPipe reports whether in is a pipe or a socket, and is not the same file as any
// of outs. If it were, making it non-blocking would change them too.
func ownPipe(in *os.File, outs ...*os.File) bool {
	info, err := in.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return false
	}
	for _, out := range outs {
		if other, err := out.Stat(); err != nil || os.SameFile(info, other) {
			return false
		}
	}
	return true
}
