package shell

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/rpc"
)

// An Input is the standard input, which can be read once.
type Input struct {
	File *os.File
	read bool
}

func (in *Input) isTerminal() bool { return term.IsTerminal(int(in.File.Fd())) }

// readFile returns the bytes of a file, or of the input if name is "-".
func (in *Input) readFile(name string) ([]byte, error) {
	file := in.File
	if name != "-" {
		var err error
		file, err = os.Open(textfile.Expand(name))
		if err != nil {
			return nil, fmt.Errorf("%w; write @@ for a value that starts with @", err)
		}
		defer file.Close()
	} else if in.read {
		return nil, errors.New("the standard input can be given only once")
	}
	in.read = in.read || name == "-" || name == "/dev/stdin"
	data, err := io.ReadAll(io.LimitReader(file, rpc.DefaultLimit+1))
	if len(data) > rpc.DefaultLimit {
		return nil, fmt.Errorf("the input is over the limit of %d MiB", rpc.DefaultLimit>>20)
	}
	return data, err
}

// warnIfUnread tells the user of piped input that went nowhere. It reads none of
// it, since that may be the input of a loop around us.
func (in *Input) warnIfUnread() {
	info, err := in.File.Stat()
	if in.read || err != nil || info.Mode()&os.ModeDevice != 0 {
		return
	}
	if info.Mode().IsRegular() {
		offset, _ := in.File.Seek(0, io.SeekCurrent)
		if offset >= info.Size() {
			return
		}
	} else if !mayHaveData(in.File, info) {
		return
	}
	diag.Printf("the standard input was not read; pass it with KEY=@-, or add </dev/null")
}
