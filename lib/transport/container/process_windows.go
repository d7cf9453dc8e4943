package container

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a process out of the signals that our console gets.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func alive(pid int) bool {
	p, err := os.FindProcess(pid)
	if err == nil {
		_ = p.Release()
	}
	return !errors.Is(err, windows.ERROR_INVALID_PARAMETER)
}
