//go:build unix

package audit

import (
	"errors"
	"io"
	"math/bits"
	"os"
	"os/exec"
	"strings"
	"time"

	"mcpipe/lib/internal/proc"
)

// writerScript waits for its input to close, which happens however we die. It
// then appends the lines of the journal to the log, or to stderr if $1 is empty.
const writerScript = `read -r _
umask 077
while IFS= read -r line; do
	case $1:$line in
	*:) ;;
	:*) printf '%s\n' "$line" >&2 ;;
	*) printf '%s\n' "$line" >>"$1" ;;
	esac
done <&3`

// A journal holds the lines that the log must get if we are killed, in a file that
// has no name. Each line has a slot, which is filled with line ends when it is free.
type journal struct {
	file   *os.File
	writer *exec.Cmd
	alive  io.Closer // the writer's input

	size int64
	free map[int][]int64 // offsets, by the size of the slot
}

func newJournal(log string) (*journal, error) {
	file, err := os.CreateTemp("", "mcpipe-audit-")
	if err != nil {
		return nil, err
	}
	j := &journal{file: file, free: map[int][]int64{}, writer: &exec.Cmd{
		Path: "/bin/sh", Args: []string{"mcpipe-audit", "-c", writerScript, "mcpipe-audit", log},
		Env: []string{}, Dir: "/", ExtraFiles: []*os.File{file},
	}}
	if log == "" {
		j.writer.Stderr = os.Stderr
	}
	proc.Detach(j.writer)
	j.alive, err = j.writer.StdinPipe()
	if err == nil {
		err = j.writer.Start()
	}
	if err := errors.Join(err, os.Remove(file.Name())); err != nil {
		file.Close()
		return nil, err
	}
	return j, nil
}

// add keeps line in the journal until remove is called.
func (j *journal) add(line string) (remove func(), err error) {
	size, at := 1<<bits.Len(uint(len(line))), j.size
	if n := len(j.free[size]); n > 0 {
		at, j.free[size] = j.free[size][n-1], j.free[size][:n-1]
	} else {
		j.size += int64(size)
	}
	fill := func(text string) error {
		_, err := j.file.WriteAt([]byte(text+strings.Repeat("\n", size-len(text))), at)
		return err
	}
	return func() {
		_ = fill("") // at worst the call has two lines
		j.free[size] = append(j.free[size], at)
	}, fill(line)
}

// closeWait bounds how long the writer may wait for a stderr that nobody reads.
const closeWait = 2 * time.Second

// close has the writer write what is left.
func (j *journal) close() {
	j.alive.Close()
	defer time.AfterFunc(closeWait, func() { _ = j.writer.Process.Kill() }).Stop()
	_ = j.writer.Wait()
	j.file.Close()
}
