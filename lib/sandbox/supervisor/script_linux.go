package supervisor

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A script is the system calls that a new process makes before it executes the
// command. Package syscall has no hook for them, and the supervisor cannot make
// them itself: it would lose the rights that it needs for the next command.
type script struct {
	calls  []call
	pinner runtime.Pinner // holds what the calls point to
	shared *shared
}

type call struct {
	name   string // for errors
	trap   uintptr
	args   [5]uintptr
	result *int32 // where to keep it, or nil
}

// shared is the memory through which the new process reports.
type shared struct {
	step     int
	errno    syscall.Errno
	listener int32
	procRule unix.LandlockPathBeneathAttr
}

// sharedPage is mapped once. Only one script runs at a time.
var sharedPage []byte

func newScript() (_ *script, err error) {
	if sharedPage == nil {
		size := int(unsafe.Sizeof(shared{}))
		sharedPage, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
		if err != nil {
			return nil, err
		}
	}
	s := &script{shared: (*shared)(unsafe.Pointer(&sharedPage[0]))}
	*s.shared = shared{listener: -1, procRule: unix.LandlockPathBeneathAttr{Parent_fd: -1}}
	return s, nil
}

func (s *script) close() { s.pinner.Unpin() }

func (s *script) add(name string, trap uintptr, args ...uintptr) {
	c := call{name: name, trap: trap}
	copy(c.args[:], args)
	s.calls = append(s.calls, c)
}

// keepResult has the result of the last call stored in a field of s.shared.
func (s *script) keepResult(field *int32) { s.calls[len(s.calls)-1].result = field }

// address keeps *p in place until the script is closed, and returns where.
func address[T any](s *script, p *T) uintptr {
	s.pinner.Pin(p)
	return uintptr(unsafe.Pointer(p))
}

// text returns the address of a C string.
func (s *script) text(text string) uintptr { return address(s, &append([]byte(text), 0)[0]) }

// limit lowers a resource limit to at most value.
func (s *script) limit(resource int, value uint64) {
	now := unix.Rlimit{Cur: value, Max: value}
	_ = unix.Getrlimit(resource, &now)
	lowered := &unix.Rlimit{Cur: min(value, now.Cur), Max: min(value, now.Max)}
	s.add("setting a limit", unix.SYS_PRLIMIT64, 0, uintptr(resource), address(s, lowered))
}

// run starts a process that follows the script and then executes argv. With no argv it just exits.
func (s *script) run(argv, env []string) (pid int, err error) {
	args, err := syscall.SlicePtrFromStrings(argv)
	if err != nil {
		return 0, err
	}
	vars, err := syscall.SlicePtrFromStrings(env)
	if err != nil {
		return 0, err
	}
	if len(argv) > 0 {
		s.add("", unix.SYS_EXECVE, address(s, args[0]), address(s, &args[0]), address(s, &vars[0]))
	}
	child, errno := fork(s.calls, s.shared)
	switch {
	case errno != 0:
		return 0, fmt.Errorf("fork: %w", errno)
	case s.shared.errno == 0:
		return int(child), nil
	}
	if name := s.calls[s.shared.step].name; name != "" {
		return 0, fmt.Errorf("%s: %w", name, s.shared.errno)
	}
	return 0, s.shared.errno
}

// fork returns once the new process has executed a program or exited; until
// then the two share their descriptors. That process has one thread and no Go
// runtime, so nothing here may allocate, grow the stack or take a lock.
//
//go:nosplit
//go:norace
func fork(calls []call, out *shared) (uintptr, syscall.Errno) {
	const flags = unix.CLONE_VFORK | unix.CLONE_FILES | uintptr(unix.SIGCHLD)
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, flags, 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	for i := 0; i < len(calls) && out.errno == 0; i++ {
		c := &calls[i]
		var result uintptr
		out.step = i
		result, _, out.errno = syscall.RawSyscall6(c.trap, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], 0)
		if c.result != nil {
			*c.result = int32(result)
		}
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
}
