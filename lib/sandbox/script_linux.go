package sandbox

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A script is the system calls that a new process makes before it executes the
// command. Package syscall has no hook for them, and the keeper cannot make
// them itself: the command would share its sandbox, and could kill it.
type script struct {
	calls  []call
	pinner runtime.Pinner // holds what the calls point to
}

type call struct {
	name string // for errors
	trap uintptr
	args [4]uintptr
}

// outcome is how far the new process got. It lives in shared memory.
type outcome struct {
	step   int
	errno  syscall.Errno
	result uintptr // of the last call that returned
}

func (s *script) add(name string, trap uintptr, args ...uintptr) {
	c := call{name: name, trap: trap}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

// address keeps *p in place until the script has run, and returns where.
func address[T any](s *script, p *T) uintptr {
	s.pinner.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

// limit lowers a resource limit to at most value.
func (s *script) limit(resource int, value uint64) {
	now := unix.Rlimit{Cur: value}
	_ = unix.Getrlimit(resource, &now)
	value = min(value, now.Cur)
	s.add("setting a limit", unix.SYS_PRLIMIT64, 0, uintptr(resource), address(s, &unix.Rlimit{Cur: value, Max: value}))
}

// run starts a process that follows the script and then executes argv. It also
// returns the result of the script's last call, which may be a descriptor.
func (s *script) run(argv, env []string) (pid, result int, err error) {
	defer s.pinner.Unpin()
	args, err := syscall.SlicePtrFromStrings(argv)
	if err != nil {
		return 0, 0, err
	}
	vars, err := syscall.SlicePtrFromStrings(env)
	if err != nil {
		return 0, 0, err
	}
	s.add("", unix.SYS_EXECVE, address(s, args[0]), address(s, &args[0]), address(s, &vars[0]))
	page, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(outcome{})), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return 0, 0, err
	}
	out := (*outcome)(unsafe.Pointer(&page[0]))
	child, errno := fork(s.calls, out)
	switch {
	case errno != 0:
		return 0, 0, fmt.Errorf("fork: %w", errno)
	case out.errno == 0:
		return int(child), int(out.result), nil
	}
	reapUntil(int(child))
	if name := s.calls[out.step].name; name != "" {
		return 0, 0, fmt.Errorf("%s: %w", name, out.errno)
	}
	return 0, 0, out.errno
}

// fork returns once the new process has executed a program or failed; until
// then the two share their descriptors. That process has one thread and no Go
// runtime, so nothing here may allocate, grow the stack or take a lock.
//
//go:nosplit
//go:norace
func fork(calls []call, out *outcome) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_VFORK|unix.CLONE_FILES|uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	for i := 0; i < len(calls) && out.errno == 0; i++ {
		c := &calls[i]
		out.step = i
		out.result, _, out.errno = syscall.RawSyscall6(c.trap, c.args[0], c.args[1], c.args[2], c.args[3], 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 126, 0, 0, 0, 0, 0)
	}
}
