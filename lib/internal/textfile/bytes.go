package textfile

import (
	"fmt"
	"os"

	"github.com/rogpeppe/go-internal/robustio"
)

// MaxBytes is the size of the largest file that [ReadBytes] reads.
const MaxBytes = 256 << 20

// ReadBytes returns the bytes of a file, undecoded. It refuses, unread, what is
// too large or is no regular file: a pipe would block and a device never end.
func ReadBytes(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > MaxBytes:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxBytes>>20)
	}
	return robustio.ReadFile(path) // Windows refuses while another program replaces the file
}
