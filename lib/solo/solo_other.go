//go:build !linux

package solo

import (
	"io"
	"os"
)

// Enter changes nothing here.
func Enter() (in io.Reader, leave func()) { return os.Stdin, func() {} }
