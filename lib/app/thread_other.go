//go:build !linux

package app

import (
	"io"
	"os"
)

// SingleThread changes nothing here.
func SingleThread() (in io.Reader, leave func()) { return os.Stdin, func() {} }
