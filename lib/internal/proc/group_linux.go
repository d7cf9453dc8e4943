package proc

import "syscall"

// The death signal covers the moment before the watcher knows of the process.
func newGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
