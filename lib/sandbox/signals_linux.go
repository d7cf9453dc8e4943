package sandbox

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// question and answer are struct seccomp_notif and struct seccomp_notif_resp.
type question struct {
	id         uint64
	pid, flags uint32
	trap, arch uint32
	address    uint64
	args       [6]uint64
}

type answer struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// judgeSignals lets the command signal only its own processes, on kernels
// whose Landlock cannot. Every call asked about has its target first.
func judgeSignals(listener int) {
	defer unix.Close(listener)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err == unix.EINTR {
			continue
		}
		if ready[0].Revents&unix.POLLIN == 0 {
			return // the last process has gone
		}
		var q question
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&q)))
		if errno == unix.EINTR || errno == unix.ENOENT {
			continue
		}
		if errno != 0 {
			return // from now on the calls fail
		}
		a := answer{id: q.id, errno: -int32(refusal(int(int32(q.args[0]))))}
		if a.errno == 0 {
			a.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&a)))
	}
}

// refusal returns the error for a target of kill(2), or 0 if it is ours.
func refusal(target int) unix.Errno {
	switch {
	case target == 0:
		return 0
	case target == -1:
		return unix.EPERM
	case target < 0:
		if slices.ContainsFunc(descendants(), func(p process) bool { return p.group == -target }) {
			return 0
		}
		return unix.ESRCH
	}
	p, ok := readProcess(target)
	if !ok {
		return unix.ESRCH
	}
	for ; ok; p, ok = readProcess(p.parent) {
		if p.parent == os.Getpid() {
			return 0
		}
	}
	return unix.EPERM
}
