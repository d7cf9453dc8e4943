package shell

import (
	"os"

	"golang.org/x/sys/windows"
)

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// mayHaveData reports whether a pipe has bytes, or a writer that may yet send some.
func mayHaveData(file *os.File, _ os.FileInfo) bool {
	open, _, _ := peekNamedPipe.Call(file.Fd(), 0, 0, 0, 0, 0) // it fails once the pipe is empty and closed
	return open != 0
}
