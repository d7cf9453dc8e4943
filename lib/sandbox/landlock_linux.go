package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"mcpipe/lib/internal/fspath"

	"golang.org/x/sys/unix"
)

// The Landlock ABIs that brought something we use. Below each, seccomp stands in.
const (
	abiRefer    = 2 // renaming across folders; before it, always refused
	abiTruncate = 3
	abiIoctl    = 5
	abiScopes   = 6 // signals
)

// maxABI is the newest ABI used. Tests lower it to stand for older kernels.
var maxABI = 1 << 10

const (
	readRights   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	deviceRights = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	fileRights   = deviceRights | unix.LANDLOCK_ACCESS_FS_EXECUTE // all that a rule for a single file may hold
	writeRights  = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
)

// devices are open to every command. /dev/tty can only be a terminal that we made.
const devices = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty"

func (s *Sandbox) probeLandlock() (err error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	s.starter.abi = min(int(abi), maxABI)
	if errno != 0 || s.starter.abi < 1 {
		return errors.New("landlock is off or missing (it needs Linux 5.13, with landlock in the lsm= boot option)")
	}
	s.starter.filter, err = newFilter(s.net, s.starter.abi)
	return err
}

// handledRights returns the rights over files that an ABI can withhold.
func handledRights(abi int) uint64 {
	rights := uint64(unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1)
	if abi >= abiRefer {
		rights |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= abiTruncate {
		rights |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= abiIoctl {
		rights |= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	return rights
}

type ruleset struct {
	file    *os.File
	handled uint64
}

// newRuleset translates rules for the kernel, once for many commands.
func newRuleset(abi int, rules []rule) (*os.File, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: handledRights(abi)}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("landlock: %w", errno)
	}
	set := ruleset{os.NewFile(fd, "ruleset"), attr.Handled_access_fs}
	var holes []string
	for _, r := range rules {
		if r.access == hidden {
			holes = append(holes, r.path)
		}
	}
	var err error
	for _, r := range rules {
		switch r.access {
		case readable:
			err = errors.Join(err, set.allowAround(r.path, holes))
		case writable:
			err = errors.Join(err, set.allow(r.path, writeRights))
		}
	}
	for device := range strings.FieldsSeq(devices) {
		err = errors.Join(err, set.allow(device, deviceRights))
	}
	if err != nil {
		set.file.Close()
		return nil, err
	}
	return set.file, nil
}

// allowAround lets path be read but for the holes in it. Landlock can only
// add rights, so a folder with a hole is granted entry by entry.
func (set ruleset) allowAround(path string, holes []string) error {
	var inside []string
	for _, hole := range holes {
		if hole == path {
			return nil
		}
		if fspath.Within(hole, path) {
			inside = append(inside, hole)
		}
	}
	if inside == nil {
		return set.allow(path, readRights)
	}
	err := set.allow(path, unix.LANDLOCK_ACCESS_FS_READ_DIR)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		err = errors.Join(err, set.allowAround(filepath.Join(path, entry.Name()), inside))
	}
	return err
}

// allow grants rights beneath path. What is gone, or is a link, gets none.
func (set ruleset) allow(path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & set.handled, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, set.file.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0); errno != 0 {
		return fmt.Errorf("landlock: %s: %w", path, errno)
	}
	return nil
}

// confine adds the calls that put a process in the sandbox. With listen, the
// last of them returns the descriptor on which the filter asks its questions.
func (s *script) confine(ruleset int, filter []byte, listen bool) {
	// With no new privileges, not even root gets its capabilities back by executing a program.
	s.add("prctl", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	s.add("dropping capabilities", unix.SYS_CAPSET,
		address(s, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), address(s, new([2]unix.CapUserData)))
	s.add("landlock", unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset))
	var flags uintptr
	if listen {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	program := &unix.SockFprog{Len: uint16(len(filter) / unix.SizeofSockFilter), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	s.add("seccomp", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, address(s, program))
}
