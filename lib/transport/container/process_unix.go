//go:build unix

package container

import "syscall"

// detached keeps a process out of the signals that our group or terminal gets.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func alive(pid int) bool { return syscall.Kill(pid, 0) != syscall.ESRCH }
