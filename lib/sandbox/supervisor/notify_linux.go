package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/guard"
)

// A notification and a response are struct seccomp_notif and struct
// seccomp_notif_resp of seccomp_unotify(2).
type notification struct {
	id         uint64
	pid, flags uint32
	trap, arch uint32
	address    uint64
	args       [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// A namingCall is a system call that can make a name. Its fields are the places of its arguments.
type namingCall struct {
	trap  uint32
	path  int
	at    bool   // the argument before the path is the folder where it starts
	flags uint32 // of open(2), or 0 if it has none
}

// answerNotifications serves one job's filter until the job's last process has gone.
func (s *supervisor) answerNotifications(listener int) {
	_ = unix.SetNonblock(listener, true) // so that an idle job takes no thread
	file := os.NewFile(uintptr(listener), "seccomp")
	defer file.Close()
	conn, err := file.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(fd uintptr) (done bool) {
		for {
			ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(ready, 0); err == unix.EINTR {
				continue
			}
			if ready[0].Revents&unix.POLLIN == 0 {
				return ready[0].Revents&unix.POLLHUP != 0
			}
			var n notification
			_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n)))
			if errno == unix.ENOENT || errno == unix.EINTR {
				continue // a signal has interrupted the caller, or us
			}
			if errno != 0 {
				return true // with the listener closed, the job's calls fail and do not wait
			}
			r := response{id: n.id, errno: -int32(s.judge(n))}
			if r.errno == 0 {
				r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
			}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r)))
		}
	})
}

// judge returns the error for a call, or 0 to let it go on.
func (s *supervisor) judge(n notification) unix.Errno {
	i := slices.IndexFunc(namingCalls, func(c namingCall) bool { return c.trap == n.trap })
	if i < 0 {
		return s.judgeSignal(int(n.pid), int(int32(n.args[0])))
	}
	path, ok := s.pathOf(n, namingCalls[i])
	if !ok {
		return unix.EACCES
	}
	view := s.view.Load()
	holds := func(dir string) bool { return fspath.Beneath(path, dir) }
	hasReservedName := guard.IsReservedName(path) && slices.ContainsFunc(view.Writable, holds)
	if !hasReservedName && !slices.Contains(view.Reserved, path) {
		return 0
	}
	if _, err := os.Lstat(path); err == nil {
		return 0 // for what exists, the mounts decide
	}
	return unix.EROFS
}

// pathOf returns where the name that a call would make leads. Another thread of the
// caller can change it before the kernel reads it, so this stops only honest programs.
func (s *supervisor) pathOf(n notification, c namingCall) (string, bool) {
	name, ok := s.readString(n.pid, n.args[c.path])
	if !ok {
		return "", false
	}
	if filepath.IsAbs(name) {
		return fspath.ResolveFrom("/", name), true
	}
	start := "cwd"
	if c.at && int32(n.args[c.path-1]) != unix.AT_FDCWD {
		start = fmt.Sprint("fd/", int32(n.args[c.path-1]))
	}
	dir, err := os.Readlink(fmt.Sprintf("%s/%d/%s", s.proc, n.pid, start))
	if s.tree != nil {
		dir = strings.TrimPrefix(dir, s.tree.path("root"))
	}
	return fspath.ResolveFrom(dir, name), err == nil
}

// readString reads a path from another process's memory. A read stops short at an unmapped page.
func (s *supervisor) readString(pid uint32, address uint64) (string, bool) {
	buffer := make([]byte, fspath.MaxLength+1)
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(len(buffer))
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: len(buffer)}}
	_, err := unix.ProcessVMReadv(int(pid), local, remote, 0)
	if err != nil {
		// Docker's default seccomp profile may refuse that call. The file serves
		// instead, but not for a process that has made itself undumpable.
		var memory *os.File
		if memory, err = os.Open(fmt.Sprintf("%s/%d/mem", s.proc, pid)); err == nil {
			defer memory.Close()
			_, err = unix.Pread(int(memory.Fd()), buffer, int64(address))
		}
	}
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text), err == nil
}

// judgeSignal lets a command signal only its own processes, on kernels whose
// Landlock cannot. Every call that is asked about has its target first.
func (s *supervisor) judgeSignal(caller, target int) unix.Errno {
	if target == 0 {
		return 0 // the caller's own group
	}
	own, _ := s.tagOf(caller)
	isOwn := func(pid int) bool {
		tag, _ := s.tagOf(pid)
		p, ok := s.read(pid)
		if tag != own || !ok || target < 0 && p.group != -target {
			return false
		}
		_, below := s.childAbove(p)
		return below
	}
	switch {
	case target > 0 && isOwn(target), target < -1 && slices.ContainsFunc(numbersIn(s.proc), isOwn):
		return 0
	case target == -1 || target > 0 && unix.Kill(target, 0) != unix.ESRCH:
		return unix.EPERM
	}
	return unix.ESRCH
}
