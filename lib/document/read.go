package document

import (
	"fmt"
	"os"
)

// ReadFile returns the bytes of a file for Parse. It refuses, unread, what is
// too large or is no regular file: a pipe would block and a device never end.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	return os.ReadFile(path)
}
