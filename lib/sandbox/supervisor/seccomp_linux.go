//go:build amd64 || arm64

package supervisor

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// newestCall is the last system call that these rules were written for.
const newestCall = unix.SYS_RSEQ_SLICE_YIELD

// NewFilter returns the seccomp program that closes what a backend leaves open.
func NewFilter(p Policy) ([]byte, error) {
	action := uint32(unix.SECCOMP_RET_ERRNO)
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action)))
	if errno != 0 {
		return nil, fmt.Errorf("this kernel has no seccomp filters (%w)", errno)
	}
	f := startFilter()
	f.sockets(p)
	f.kernel()
	f.ioctls()
	if !p.Namespaces {
		f.metadata()
		f.neighbours()
		f.oldLandlock(p.ABI)
	}
	if p.Names {
		f.newNames()
	}
	return f.finish(), nil
}

// NamesFilter returns a program that does nothing but ask about new names.
func NamesFilter() []byte {
	f := startFilter()
	f.newNames()
	return f.finish()
}

// newNames has the supervisor asked about each call that can make a name.
func (f *filter) newNames() {
	for _, c := range namingCalls {
		if c.flags == 0 {
			f.always(unix.SECCOMP_RET_USER_NOTIF, c.trap)
		} else {
			f.when(unix.SECCOMP_RET_USER_NOTIF, c.trap, test{c.flags, unix.O_CREAT, unix.O_CREAT})
		}
	}
}

// namingCalls are the calls that can make a name in a folder.
var namingCalls = append(legacyNaming(),
	namingCall{trap: unix.SYS_OPENAT, path: 1, at: true, flags: 2},
	namingCall{trap: unix.SYS_OPENAT2, path: 1, at: true},
	namingCall{trap: unix.SYS_MKDIRAT, path: 1, at: true},
	namingCall{trap: unix.SYS_MKNODAT, path: 1, at: true},
	namingCall{trap: unix.SYS_SYMLINKAT, path: 2, at: true},
	namingCall{trap: unix.SYS_LINKAT, path: 3, at: true},
	namingCall{trap: unix.SYS_RENAMEAT, path: 3, at: true},
	namingCall{trap: unix.SYS_RENAMEAT2, path: 3, at: true},
)

// sockets always allows connected pairs, which runtimes use as pipes. A datagram
// pair could send to any address, so it counts as a local socket.
func (f *filter) sockets(p Policy) {
	const kindMask = 0xf
	f.when(allow, unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), test{1, kindMask, unix.SOCK_STREAM})
	f.when(allow, unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), test{1, kindMask, unix.SOCK_SEQPACKET})
	if p.LocalSockets() {
		f.when(allow, unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX))
		f.when(allow, unix.SYS_SOCKET, is(0, unix.AF_UNIX))
	}
	internet := fail(unix.ENETUNREACH)
	if p.Net || p.Namespaces {
		internet = allow
		f.when(allow, unix.SYS_SOCKET, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE))
	}
	if p.Namespaces { // for ss and its like; /proc/net already tells the same
		f.when(allow, unix.SYS_SOCKET, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_SOCK_DIAG))
	}
	f.when(internet, unix.SYS_SOCKET, is(0, unix.AF_INET))
	f.when(internet, unix.SYS_SOCKET, is(0, unix.AF_INET6))
	f.always(fail(unix.EACCES), unix.SYS_SOCKET, unix.SYS_SOCKETPAIR)
}

// kernel refuses new user namespaces, in which mounts could be undone, the
// user's keyrings, and calls that work out of a filter's sight. Programs fall
// back on older calls after ENOSYS.
func (f *filter) kernel() {
	newUser := test{0, unix.CLONE_NEWUSER, unix.CLONE_NEWUSER}
	f.when(fail(unix.EPERM), unix.SYS_CLONE, newUser)
	f.when(fail(unix.EPERM), unix.SYS_UNSHARE, newUser)
	f.always(fail(unix.ENOSYS), unix.SYS_CLONE3,
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER)
	f.always(fail(unix.EPERM), unix.SYS_SETNS, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_FANOTIFY_INIT)
}

// ioctls allows the requests of terminals, of sockets and of copying files.
// File systems have many more, which change a file that is open only to read.
func (f *filter) ioctls() {
	const (
		family      = 0xffff_ff00
		anySize     = 0x0000_ff00
		terminal    = 'T' << 8
		socket      = 0x8900
		fioSetOwner = 0x8901
	)
	for _, request := range []uint32{unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD, fioSetOwner, unix.SIOCSPGRP} {
		f.when(fail(unix.EPERM), unix.SYS_IOCTL, is(1, request))
	}
	allowed := []test{
		{1, anySize, terminal}, {1, family, socket}, is(1, unix.FICLONE), is(1, unix.FS_IOC_GETFLAGS),
		is(1, unix.SECCOMP_IOCTL_NOTIF_RECV), is(1, unix.SECCOMP_IOCTL_NOTIF_SEND), // for a sandbox within ours
	}
	for _, t := range allowed {
		f.when(allow, unix.SYS_IOCTL, t)
	}
	f.always(fail(unix.ENOTTY), unix.SYS_IOCTL)
}

// metadata refuses changes of mode, owner, times and attributes, which Landlock
// does not see.
func (f *filter) metadata() {
	f.always(fail(unix.EPERM), append(legacyMetadata(),
		unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2,
		unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT, unix.SYS_FILE_SETATTR)...)
	// Programs that copy attributes carry on after this error.
	f.always(fail(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT)
}

// neighbours keeps a command from the limits, priorities and shared memory of
// the user's other processes, which only a namespace would hide.
func (f *filter) neighbours() {
	const ioprioProcess = 1
	byPid := []uint32{
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER,
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR,
	}
	for _, trap := range byPid {
		f.when(allow, trap, is(0, 0))
	}
	f.when(allow, unix.SYS_SETPRIORITY, is(0, unix.PRIO_PROCESS), is(1, 0))
	f.when(allow, unix.SYS_IOPRIO_SET, is(0, ioprioProcess), is(1, 0))
	f.always(fail(unix.EPERM), append(byPid, unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
		unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)...)
}

// oldLandlock stands in for what an ABI lacks.
func (f *filter) oldLandlock(abi int) {
	if abi < ABIScopes {
		f.always(unix.SECCOMP_RET_USER_NOTIF,
			unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO)
		f.always(fail(unix.ENOSYS), unix.SYS_PIDFD_SEND_SIGNAL)
		f.when(fail(unix.EPERM), unix.SYS_FCNTL, is(1, unix.F_SETOWN)) // has SIGIO sent to any process
		f.when(fail(unix.EPERM), unix.SYS_FCNTL, is(1, unix.F_SETOWN_EX))
	}
	if abi >= ABIIoctl {
		return
	}
	f.always(fail(unix.ENOSYS), unix.SYS_OPENAT2) // its flags are out of sight
	for _, open := range namingCalls {
		if open.flags == 0 {
			continue
		}
		// This mode opens any file, for ioctl alone, unseen by Landlock.
		f.when(fail(unix.EACCES), open.trap, test{open.flags, unix.O_ACCMODE, unix.O_ACCMODE})
		if abi < ABITruncate {
			truncates := test{open.flags, unix.O_ACCMODE | unix.O_TRUNC, unix.O_RDONLY | unix.O_TRUNC}
			f.when(fail(unix.EACCES), open.trap, truncates)
		}
	}
	if abi < ABITruncate {
		f.always(fail(unix.EACCES), unix.SYS_TRUNCATE)
	}
}
