package supervisor

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// start runs a job. The descriptors are its streams and its ruleset, or -1.
func (s *supervisor) start(id uint64, spec Job, fds []int) error {
	if len(fds) != 4 {
		return unix.EMFILE
	}
	// The new process shares our descriptors until it executes the command.
	for stream, fd := range fds[:3] {
		if fd < 0 {
			fd = s.null
		}
		_ = unix.Dup3(fd, stream, 0)
	}
	defer func() {
		for stream := range 3 {
			_ = unix.Dup3(s.null, stream, 0) // so that the streams end with the command
		}
	}()
	j := &job{tag: s.tags.next(), checked: spec.Checked, procFD: -1}
	err := s.launch(j, spec, fds[3])
	if err == nil {
		s.jobs[id] = j
	}
	return err
}

func (s *supervisor) launch(j *job, spec Job, ruleset int) error {
	sc, err := newScript()
	if err != nil {
		return err
	}
	defer sc.close()
	sc.add("setsid", unix.SYS_SETSID)
	if spec.Terminal {
		sc.add("taking the terminal", unix.SYS_IOCTL, 1, unix.TIOCSCTTY)
	}
	sc.limit(tagResource, j.tag)
	sc.limit(unix.RLIMIT_CORE, 0) // a crash handler outside would write the dump
	if n := s.Limits.CPUSeconds; n > 0 {
		sc.limit(unix.RLIMIT_CPU, uint64(n)+1) // in case the supervisor is starved
	}
	if n := s.Limits.MemoryMB; n > 0 {
		sc.limit(unix.RLIMIT_DATA, uint64(n)<<20)
	}
	if s.tree != nil {
		sc.enter(s.tree.path("root"), spec.ReadOnly)
	}
	if s.tree != nil || ruleset >= 0 {
		// With no new privileges, not even root gets its capabilities back by executing a program.
		sc.add("prctl", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
		header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
		sc.add("dropping capabilities", unix.SYS_CAPSET, address(sc, header), address(sc, new([2]unix.CapUserData)))
	}
	sc.add("prctl", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	sc.add("entering its folder", unix.SYS_CHDIR, sc.text(spec.Dir))
	if s.CloseProc {
		sc.allowOwnProc(ruleset)
	}
	if ruleset >= 0 {
		sc.add("landlock", unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset))
	}
	if spec.Filter != nil {
		sc.filter(spec.Filter, spec.Notify)
	}
	j.pid, err = sc.run(spec.Argv, spec.Env)
	j.procFD = int(sc.shared.procRule.Parent_fd) // while it is open, the folder keeps its inode and so its rule
	if err != nil {
		closeAll([]int{j.procFD, int(sc.shared.listener)})
	} else if spec.Notify {
		go s.answerNotifications(int(sc.shared.listener))
	}
	return err
}

// enter adds the calls that confine a process to the tree at root.
func (s *script) enter(root string, readOnly []string) {
	s.add("entering the sandbox", unix.SYS_CHROOT, s.text(root))
	if len(readOnly) == 0 {
		return
	}
	// These mounts are its own, while those that the supervisor makes later still reach it.
	s.add("unshare", unix.SYS_UNSHARE, unix.CLONE_NEWNS)
	s.add("mount", unix.SYS_MOUNT, 0, s.text("/"), 0, unix.MS_REC|unix.MS_SLAVE)
	attr := address(s, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	for _, dir := range readOnly {
		s.add("locking "+dir, unix.SYS_MOUNT, s.text(dir), s.text(dir), 0, unix.MS_BIND|unix.MS_REC)
		s.add("locking "+dir, unix.SYS_MOUNT_SETATTR, 0, s.text(dir), unix.AT_RECURSIVE, attr, unix.MOUNT_ATTR_SIZE_VER0)
	}
}

// allowOwnProc adds the calls that let a process read its own folder of /proc.
// Many runtimes do not start without it. Its children's folders stay closed.
func (s *script) allowOwnProc(ruleset int) {
	rule := &s.shared.procRule
	rule.Allowed_access = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	s.add("opening /proc/self", unix.SYS_OPENAT, 0, s.text("/proc/self"), unix.O_PATH|unix.O_CLOEXEC)
	s.keepResult(&rule.Parent_fd)
	s.add("landlock", unix.SYS_LANDLOCK_ADD_RULE,
		uintptr(ruleset), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(rule)))
}

func (s *script) filter(filter []byte, notify bool) {
	if !notify {
		s.add("seccomp", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, address(s, program(filter)))
		return
	}
	s.add("adding a seccomp listener", unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, address(s, program(filter)))
	s.keepResult(&s.shared.listener)
}

func program(filter []byte) *unix.SockFprog {
	first := (*unix.SockFilter)(unsafe.Pointer(&filter[0]))
	return &unix.SockFprog{Len: uint16(len(filter) / unix.SizeofSockFilter), Filter: first}
}

// installFilter applies a filter to this thread, and so to each process that it
// starts. The kernel then compiles it once, and not for every command.
func installFilter(filter []byte) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program(filter))))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	return nil
}
