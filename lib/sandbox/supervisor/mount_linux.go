package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A tree is the mounts that commands see. The supervisor itself keeps seeing the
// host's files, so that it can mount one again when the user has replaced it.
//
// The tree is built in a tmpfs, the stage, which holds:
//
//	skeleton  the folders and files on which things are mounted
//	root      the skeleton again, read-only, with all the mounts; commands are confined to it
//	pins      mounts that only keep folders from being renamed
//	proc, pts the sandbox's own /proc and /dev/pts
//	null      the null device; closed is the same, but cannot be opened
type tree struct {
	stage  string
	idMap  int // a user namespace without root, or -1
	placed map[string]placement
	pins   map[string]pin
	serial int
}

// A placement is a mount that has been made.
type placement struct {
	Mount
	id uint64
}

type pin struct {
	inode uint64
	at    string
}

const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV

func (t *tree) path(name string) string { return t.stage + "/" + name }

// newTree makes the stage. It is given the user namespace for Public mounts, or nothing.
func newTree(stage string, idMap []int) (*tree, error) {
	t := &tree{stage: stage, idMap: append(idMap, -1)[0], placed: map[string]placement{}, pins: map[string]pin{}}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, fmt.Errorf("mount: %w", err)
	}
	const plain = unix.MS_NOSUID | unix.MS_NODEV
	err := unix.Mount("tmpfs", stage, "tmpfs", plain, "mode=0700")
	for _, m := range []struct {
		name, system, options string
		flags                 uintptr
	}{
		{"skeleton", "tmpfs", "mode=0755", plain},
		{"pins", "tmpfs", "", plain},
		{"proc", "proc", "", plain | unix.MS_NOEXEC},
		{"pts", "devpts", "newinstance,ptmxmode=0666,mode=0620", unix.MS_NOSUID | unix.MS_NOEXEC},
	} {
		if err == nil {
			err = errors.Join(os.Mkdir(t.path(m.name), 0o755), unix.Mount(m.system, t.path(m.name), m.system, m.flags, m.options))
		}
		if err != nil {
			return nil, fmt.Errorf("mounting %s: %w", m.system, err)
		}
	}
	return t, errors.Join(
		t.bindNew(t.path("skeleton"), "root", readOnly),
		t.bindNew(os.DevNull, "null", unix.MOUNT_ATTR_RDONLY),
		t.bindNew(os.DevNull, "closed", readOnly),
		// What is mounted beneath these later also reaches a job that has mounts of its own.
		unix.Mount("", t.path("root"), "", unix.MS_SHARED, ""),
		unix.Mount("", t.path("pins"), "", unix.MS_SHARED, ""),
		// A grant of the folder around the stage leaves the stage out.
		unix.Mount("", stage, "", unix.MS_UNBINDABLE, ""),
	)
}

// update makes the mounts that are missing, and then removes those that are no longer wanted.
func (t *tree) update(mounts []Mount) error {
	if t == nil {
		return nil
	}
	wanted, pinned := map[string]bool{}, map[string]bool{}
	for _, m := range mounts {
		var err error
		if m.Kind == Pinned {
			pinned[m.Path], err = true, t.pin(m.Path)
		} else {
			wanted[m.Path], err = true, t.place(m)
		}
		// What is not there needs no mount. What commands cannot reach needs none either.
		switch {
		case errors.Is(err, ErrNoIDMap):
			return err
		case errors.Is(err, unix.ENOENT), errors.Is(err, unix.EACCES):
		case err != nil:
			return fmt.Errorf("mounting %s: %w", m.Path, err)
		}
	}
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(t.placed))) {
		if !wanted[path] {
			t.remove(path)
		}
	}
	for path, p := range t.pins {
		if !pinned[path] {
			_ = unix.Unmount(p.at, unix.MNT_DETACH)
			delete(t.pins, path)
		}
	}
	return nil
}

// forgetMisses has the overlays look again for the files that they did not find. The
// user may be about to fetch the package that a command has failed for, and an overlay
// does not notice changes beneath it. A remount drops its cached lookups.
func (t *tree) forgetMisses() {
	if t == nil {
		return
	}
	for path, p := range t.placed {
		if p.Kind < OverlayOrReadOnly {
			continue
		}
		var system unix.Statfs_t
		if unix.Statfs(t.path("root")+path, &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC {
			reconfigure(t.path("root") + path)
		}
	}
}

// reconfigure remounts a file system with the options that it has. See fspick(2).
func reconfigure(path string) {
	fd, err := unix.Fspick(unix.AT_FDCWD, path, unix.FSPICK_CLOEXEC|unix.FSPICK_SYMLINK_NOFOLLOW)
	if err == nil {
		_ = unix.FsconfigReconfigure(fd)
		unix.Close(fd)
	}
}

// inPlace returns the file that is mounted at path, if that mount is the one we made.
func (t *tree) inPlace(path string) (now unix.Statx_t, ok bool) {
	old, ok := t.placed[path]
	return now, ok && stat(t.path("root")+path, &now) == nil && now.Mnt_id == old.id &&
		now.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func stat(path string, into *unix.Statx_t) error {
	return unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, into)
}

func (t *tree) remove(path string) {
	if _, ok := t.inPlace(path); ok {
		_ = unix.Unmount(t.path("root")+path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	}
	_ = os.Remove(t.path("skeleton") + path)
	delete(t.placed, path)
}

// place makes one mount, unless it is there already.
func (t *tree) place(m Mount) error {
	if m.Kind == Link {
		t.link(m)
		return nil
	}
	var host unix.Statx_t
	isBind := m.Kind == ReadOnly || m.Kind == Writable
	hostErr := stat(cmp.Or(m.Source, m.Path), &host)
	if now, ok := t.inPlace(m.Path); ok {
		if t.placed[m.Path].Mount == m && (!isBind || now.Ino == host.Ino) {
			return nil
		}
		// A folder that was only moved is covered instead, since a running command may
		// be in it, and unmounting would uncover its secrets.
		if now.Nlink == 0 || hostErr != nil || now.Mode&unix.S_IFMT != unix.S_IFDIR {
			t.remove(m.Path)
		}
	}
	isDir := host.Mode&unix.S_IFMT == unix.S_IFDIR || m.Kind == Empty || m.Kind >= OverlayOrReadOnly
	if hostErr != nil && !isDir {
		return hostErr
	}
	target, err := t.mountPoint(m.Path, isDir)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	if err := t.mount(m, target, isDir); err != nil {
		return err
	}
	var made unix.Statx_t
	err = stat(t.path("root")+m.Path, &made)
	t.placed[m.Path] = placement{m, made.Mnt_id}
	return err
}

func (t *tree) link(m Mount) {
	if t.placed[m.Path].Mount == m {
		return
	}
	t.remove(m.Path)
	t.placed[m.Path] = placement{Mount: m}
	_ = os.MkdirAll(filepath.Dir(t.path("skeleton")+m.Path), 0o755)
	// Neither call can do harm by failing. The second is for a link in the sandbox's own /tmp.
	_ = os.Symlink(m.Source, t.path("skeleton")+m.Path)
	if t.inScratch(m.Path) {
		_ = os.Symlink(m.Source, t.path("root")+m.Path)
	}
}

// inScratch reports whether path stands directly in a writable folder of the sandbox's own.
func (t *tree) inScratch(path string) bool {
	parent := t.placed[filepath.Dir(path)]
	return parent.Kind == Memory || parent.Kind == Writable && parent.Source != ""
}

// mountPoint opens the place of path in the tree. It never makes one in a folder of the user's.
func (t *tree) mountPoint(path string, isDir bool) (int, error) {
	fd, err := open(t.path("root") + path)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	place := t.path("skeleton") + path
	if t.inScratch(path) {
		place = t.path("root") + path
	}
	if err := create(place, isDir); err != nil {
		return -1, err
	}
	return open(t.path("root") + path)
}

func create(path string, isDir bool) error {
	if isDir {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := unix.Mknod(path, unix.S_IFREG|0o444, 0); err != unix.EEXIST {
		return err
	}
	return nil
}

// open follows no symbolic link, which a command could have put in the way. It opens a last one itself.
func open(path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(unix.AT_FDCWD, filepath.Clean(path), &how)
}

func (t *tree) mount(m Mount, target int, isDir bool) error {
	source, attr := cmp.Or(m.Source, m.Path), unix.MountAttr{Attr_set: readOnly}
	switch m.Kind {
	case Writable:
		attr.Attr_set = 0
	case Device:
		attr.Attr_set = unix.MOUNT_ATTR_RDONLY // it can still be written to, but its mode cannot be changed
	case Public:
		attr.Attr_set, attr.Userns_fd = readOnly|unix.MOUNT_ATTR_IDMAP, uint64(t.idMap)
		if bind(source, target, attr) != nil {
			return ErrNoIDMap
		}
		return nil
	case Hidden, Empty:
		source = t.path("closed")
		if isDir {
			source = t.path("skeleton") + m.Path
			_ = create(source, true)
		}
		if isDir && m.Kind == Hidden {
			_ = os.Chmod(source, 0o111)
		}
	case OverlayOrReadOnly, OverlayOrOwn:
		if overlay(m.Path, m.Source, target) == nil {
			return nil
		}
		source = m.Path
		if m.Kind == OverlayOrOwn {
			source, attr.Attr_set = m.Source+"/"+UpperFolder, 0
		}
	case Proc:
		source = t.path("proc")
	case Terminals:
		source, attr.Attr_set = t.path("pts"), 0
	case Memory:
		return unix.Mount("tmpfs", fdPath(target), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777")
	}
	return bind(source, target, attr)
}

func fdPath(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// bind mounts source, with all that is mounted beneath it, on target. Commands never see it without attr.
func bind(source string, target int, attr unix.MountAttr) error {
	fd, err := open(source)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	clone, err := unix.OpenTree(fd, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return err
	}
	defer unix.Close(clone)
	attr.Attr_set |= unix.MOUNT_ATTR_NOSUID
	attr.Propagation = unix.MS_PRIVATE // what the host mounts there later would arrive writable
	if err := unix.MountSetattr(clone, "", whole, &attr); err != nil {
		return err
	}
	return unix.MoveMount(clone, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// bindNew mounts source under a new name in the stage.
func (t *tree) bindNew(source, name string, attributes uint64) error {
	info, err := os.Stat(source)
	if err == nil {
		err = create(t.path(name), info.IsDir())
	}
	if err != nil {
		return err
	}
	return bindAt(source, t.path(name), attributes)
}

func bindAt(source, path string, attributes uint64) error {
	target, err := open(path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return bind(source, target, unix.MountAttr{Attr_set: attributes})
}

// overlay mounts lower on target, with its changes kept in the folder layer.
func overlay(lower, layer string, target int) error {
	_ = os.RemoveAll(layer + "/work") // a volatile overlay leaves a mark there, and refuses to start on one
	if err := errors.Join(create(layer+"/"+UpperFolder, true), create(layer+"/work", true)); err != nil {
		return err
	}
	var paths []any // by descriptor, since the options cannot hold every character
	for _, dir := range []string{lower, layer + "/" + UpperFolder, layer + "/work"} {
		fd, err := open(dir)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		paths = append(paths, fdPath(fd))
	}
	// Without "volatile", unmounting would sync the whole disk.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,userxattr,volatile", paths...)
	if err := unix.Mount("overlay", fdPath(target), "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return err
	}
	for _, dir := range []string{"/work/work", "/work/work/incompat", "/work/work/incompat/volatile"} {
		_ = os.Chmod(layer+dir, 0o700) // the kernel makes them with no rights, which would stop the user's rm -r
	}
	return nil
}

// pin keeps a folder from being renamed. Linux refuses that for a folder that is a
// mount point anywhere in the caller's namespace. So the mount is made out of
// sight, where it does not also stop files from being renamed across the folder's edge.
func (t *tree) pin(dir string) error {
	var now unix.Statx_t
	if err := stat(dir, &now); err != nil || t.pins[dir].inode == now.Ino {
		return err
	}
	if old, ok := t.pins[dir]; ok {
		_ = unix.Unmount(old.at, unix.MNT_DETACH)
	}
	t.serial++
	name := fmt.Sprint("pins/", t.serial)
	if err := t.bindNew(filepath.Dir(dir), name, readOnly); err != nil {
		return err
	}
	t.pins[dir] = pin{now.Ino, t.path(name)}
	return bindAt(dir, filepath.Join(t.path(name), filepath.Base(dir)), readOnly)
}
