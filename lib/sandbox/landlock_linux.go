package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/supervisor"
)

// maxABI is the newest ABI used. Tests lower it to stand for older kernels.
var maxABI = 1 << 10

const (
	listRights   = unix.LANDLOCK_ACCESS_FS_READ_DIR
	readRights   = listRights | unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE
	deviceRights = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	fileRights = deviceRights | unix.LANDLOCK_ACCESS_FS_EXECUTE // all that a rule for a single file may hold
	// A command can always reach a socket of its own. With this right it reaches any.
	socketRights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	writeRights  = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | socketRights)
)

// machineFacts are the parts of /proc that tell of no process.
var machineFacts = strings.Fields(`/proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version
	/proc/filesystems /proc/cgroups /proc/sys/vm /proc/sys/fs /proc/sys/kernel/osrelease /proc/sys/kernel/random`)

// landlockABI returns 0 if the kernel has no Landlock.
func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return min(int(abi), maxABI)
}

// handledRights returns the rights over files that an ABI can withhold.
func handledRights(abi int) uint64 {
	rights := uint64(unix.LANDLOCK_ACCESS_FS_MAKE_SYM<<1 - 1)
	for since, right := range map[int]uint64{
		supervisor.ABIRefer: unix.LANDLOCK_ACCESS_FS_REFER, supervisor.ABITruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE,
		supervisor.ABIIoctl: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, supervisor.ABISockets: socketRights,
	} {
		if abi >= since {
			rights |= right
		}
	}
	return rights
}

// A ruleset is one in the making. Its first error ends up in finish.
type ruleset struct {
	file    *os.File
	handled uint64
	err     error
}

func newRuleset(handled, scoped uint64) *ruleset {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: handled, Scoped: scoped}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return &ruleset{err: errno}
	}
	return &ruleset{file: os.NewFile(fd, "ruleset"), handled: handled}
}

func (set *ruleset) finish() (*os.File, error) {
	if set.err != nil {
		set.file.Close()
		return nil, fmt.Errorf("landlock: %w", set.err)
	}
	return set.file, nil
}

// socketRuleset closes what namespaces leave open, as far as the kernel can: the
// host's sockets within granted folders, and the processes of other commands.
// Sockets in the sandbox's own folders are open to all of its commands.
func socketRuleset(p supervisor.Policy, own ...string) (*os.File, error) {
	if p.ABI < supervisor.ABIScopes {
		return nil, nil
	}
	scoped := uint64(unix.LANDLOCK_SCOPE_SIGNAL)
	if p.Net {
		scoped |= unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if p.ABI < supervisor.ABISockets {
		return newRuleset(0, scoped).finish()
	}
	// A ruleset with any right over files refuses renames across folders, unless it allows them.
	set := newRuleset(socketRights|unix.LANDLOCK_ACCESS_FS_REFER, scoped)
	set.allow("/", unix.LANDLOCK_ACCESS_FS_REFER)
	for _, dir := range own {
		set.allow(dir, socketRights)
	}
	return set.finish()
}

// fileRuleset translates a view for the kernel, once for many commands.
func fileRuleset(abi int, v *view) (*os.File, error) {
	var scoped uint64
	if abi >= supervisor.ABIScopes {
		scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	set := newRuleset(handledRights(abi), scoped)
	paths := v.paths()
	for _, path := range paths {
		if a := v.rules[path].access; a > hidden {
			set.allowAround(v, path, a, paths)
		}
	}
	for _, path := range devices {
		set.allow(path, deviceRights)
	}
	for _, path := range machineFacts {
		set.allow(path, readRights)
	}
	return set.finish()
}

// allowAround gives an access to path, but for the holes: those of the other paths
// that have less. Landlock can only add rights, so a folder with a hole is granted
// entry by entry, and no entry can be made or removed in it.
func (set *ruleset) allowAround(v *view, path string, a access, others []string) {
	holes := slices.DeleteFunc(slices.Clone(others), func(other string) bool {
		return !fspath.Beneath(other, path) || v.rules[other].access >= a
	})
	switch {
	case len(holes) == 0 && a == writable:
		set.allow(path, writeRights)
		return
	case slices.ContainsFunc(holes, func(hole string) bool { return v.rules[hole].access == hidden }):
		set.allow(path, listRights)
	default:
		set.allow(path, readRights)
	}
	if len(holes) == 0 {
		return
	}
	v.follow(path)
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if inner := filepath.Join(path, entry.Name()); !slices.Contains(holes, inner) {
			set.allowAround(v, inner, a, holes)
		}
	}
}

// allow grants rights beneath path. What is gone, or is reached through a link, gets none.
func (set *ruleset) allow(path string, rights uint64) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if errors.Is(err, unix.ENOSYS) { // as within a sandbox of ours on an old kernel
		fd, err = unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	}
	if err != nil {
		return
	}
	file := os.NewFile(uintptr(fd), path)
	info, err := file.Stat()
	if err != nil || set.err != nil || info.Mode().Type() == os.ModeSymlink {
		file.Close()
		return
	}
	if !info.IsDir() {
		rights &= fileRights
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & set.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, set.file.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 {
		set.err = fmt.Errorf("%s: %w", path, errno)
	}
	// On 9p, as WSL2's /mnt/c is, a file gets a new inode once nothing holds it open, and so loses its rule.
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) == nil && system.Type == unix.V9FS_MAGIC {
		runtime.AddCleanup(set.file, func(file *os.File) { file.Close() }, file)
	} else {
		file.Close()
	}
}
