package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// errNotDisowned means that the private files must be searched for instead, as
// they must in a container and before Linux 5.12.
var errNotDisowned = errors.New("the system's folders cannot be mounted without owners")

// ownMounts keeps what the keeper's thread mounts from all but its commands.
var ownMounts = sync.OnceValue(func() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
})

// disowned records that this keeper has done its mounts, which all its jobs share.
var disowned bool

// disown mounts each folder over itself so that its files are not root's. Then
// root can read there only what every user can, and nothing needs searching.
func disown(dirs []string) error {
	if disowned || len(dirs) == 0 {
		return nil
	}
	if err := ownMounts(); err != nil {
		return err
	}
	owners, err := namespaceWithoutRoot()
	if err != nil {
		return err
	}
	defer owners.Close()
	for _, dir := range dirs {
		if err := mountWithOwners(dir, owners); err != nil {
			return err
		}
	}
	disowned = true
	return nil
}

func mountWithOwners(dir string, owners *os.File) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(owners.Fd())}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
		return err
	}
	return unix.MoveMount(tree, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// namespaceWithoutRoot returns a user namespace that knows only nobody. Making
// one takes a process, for which a keeper with no orders will do.
func namespaceWithoutRoot() (*os.File, error) {
	nobody := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 65534, Size: 1}}
	cmd := exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName}, Env: []string{},
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: nobody, GidMappings: nobody},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	return os.Open(fmt.Sprintf("/proc/%d/ns/user", cmd.Process.Pid))
}
