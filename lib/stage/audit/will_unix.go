//go:build unix

package audit

import (
	"errors"
	"io"
	"math/bits"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// executorScript waits for its input to close, which happens however we die,
// and then appends the lines of the will to the log.
const executorScript = `read -r _
umask 077
while IFS= read -r line; do
	case $line in ?*) printf '%s\n' "$line" >>"$1" ;; esac
done <&3`

// A will holds the lines that the log must get if we are killed, in a file that
// has no name. Each has a slot, which is filled with line ends when it is free.
type will struct {
	file     *os.File
	executor *exec.Cmd
	alive    io.Closer

	size int64
	free map[int][]int64 // offsets, by the size of the slot
}

func newWill(log string) (*will, error) {
	file, err := os.CreateTemp("", "mcpipe-audit-")
	if err != nil {
		return nil, err
	}
	w := &will{file: file, free: map[int][]int64{}, executor: &exec.Cmd{
		Path: "/bin/sh", Args: []string{"mcpipe-audit", "-c", executorScript, "mcpipe-audit", log},
		Env: []string{}, Dir: "/", ExtraFiles: []*os.File{file}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	if w.alive, err = w.executor.StdinPipe(); err == nil {
		err = w.executor.Start()
	}
	if err = errors.Join(err, os.Remove(file.Name())); err != nil {
		file.Close()
		return nil, err
	}
	return w, nil
}

// add puts line in the will until strike is called.
func (w *will) add(line string) (strike func(), err error) {
	size, at := 1<<bits.Len(uint(len(line))), w.size
	if n := len(w.free[size]); n > 0 {
		at, w.free[size] = w.free[size][n-1], w.free[size][:n-1]
	} else {
		w.size += int64(size)
	}
	fill := func(text string) error {
		_, err := w.file.WriteAt([]byte(text+strings.Repeat("\n", size-len(text))), at)
		return err
	}
	return func() {
		_ = fill("") // at worst the call has two lines
		w.free[size] = append(w.free[size], at)
	}, fill(line)
}

// close has what is left in the will written.
func (w *will) close() {
	w.alive.Close()
	_ = w.executor.Wait()
	w.file.Close()
}
