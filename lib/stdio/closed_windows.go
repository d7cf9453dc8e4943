package stdio

import (
	"errors"

	"golang.org/x/sys/windows"
)

// readerLeft reports whether a write failed because its reader has gone.
func readerLeft(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE) ||
		errors.Is(err, windows.ERROR_PIPE_NOT_CONNECTED)
}

// OnStdoutClosed does nothing on Windows, where a closed output shows at the next write.
func OnStdoutClosed(func()) {}
