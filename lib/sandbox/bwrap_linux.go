package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mcpipe/lib/internal/fspath"

	"golang.org/x/sys/unix"
)

// probeBwrap runs bubblewrap inside itself, since many systems install it and
// yet forbid the namespaces that it needs.
func (s *Sandbox) probeBwrap() error {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return errors.New("bwrap is not in PATH (install the bubblewrap package)")
	}
	path, _ = fspath.Resolve(path)
	filter, err := newFilter(s.net, 0)
	if err != nil {
		return err
	}
	trial := &Sandbox{backend: Bwrap, net: s.net, dir: "/", view: &view{}, private: s.private, starter: starter{bwrap: path, filter: filter}}
	trial.view.addSystem(false)
	trial.view.addProgram(path, 1)
	defer trial.starter.close()
	if err := trial.try(path, "--version"); err != nil {
		return fmt.Errorf("bwrap does not work here (%w; it needs user namespaces, which containers and AppArmor often forbid)", err)
	}
	s.starter.bwrap, s.starter.filter = path, filter
	return nil
}

// try runs argv, and returns its complaint if it fails.
func (s *Sandbox) try(argv ...string) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	p, err := s.Start(Command{Argv: argv, Stderr: w})
	w.Close()
	if err != nil {
		return err
	}
	complaint, _ := io.ReadAll(io.LimitReader(r, 1024))
	if exit := p.Wait(); exit.Code != 0 {
		return fmt.Errorf("exit %d: %s", exit.Code, strings.TrimSpace(string(complaint)))
	}
	return nil
}

// bwrapArgv leaves two words for prepareBwrap to fill with descriptors. Options
// are passed in a file, since they hold the values of variables.
func bwrapArgv(bwrap string, argv []string) []string {
	return append([]string{bwrap, "--args", "", "--seccomp", "", "--"}, argv...)
}

// bwrapOptions builds a root that holds nothing but the view.
func (s *Sandbox) bwrapOptions(rules []rule, c Command) []string {
	options := []string{"--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--chdir", c.Dir}
	if s.net {
		options = append(options, "--share-net")
	}
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		options = append(options, "--setenv", name, value)
	}
	var sealed []string // our own mounts, made read-only once all stands on them
	if s.view.access("/") == hidden {
		sealed = []string{"/"}
	}
	mounts := s.view.mounts(rules)
	slices.SortStableFunc(mounts, func(a, b mount) int { return strings.Compare(a.path, b.path) })
	for _, m := range mounts {
		options = append(append(options, m.option...), m.path)
		if m.seal {
			sealed = append(sealed, m.path)
		}
	}
	for _, path := range sealed {
		options = append(options, "--remount-ro", path)
	}
	return options
}

// A mount is one of bubblewrap's options that ends in a path.
type mount struct {
	option []string
	path   string
	seal   bool
}

func (v *view) mounts(rules []rule) []mount {
	bind := func(option, path string) mount { return mount{option: []string{option, path}, path: path} }
	var mounts []mount
	for _, r := range rules {
		switch {
		case r.access == writable:
			mounts = append(mounts, bind("--bind-try", r.path))
		case r.access == readable:
			mounts = append(mounts, bind("--ro-bind-try", r.path))
		case fspath.IsFolder(r.path):
			mounts = append(mounts, mount{[]string{"--perms", "0111", "--tmpfs"}, r.path, true})
		case fspath.Exists(r.path): // a device on an ordinary mount cannot be opened
			mounts = append(mounts, mount{option: []string{"--ro-bind", os.DevNull}, path: r.path})
		}
	}
	// A mount point cannot be renamed or removed.
	for _, dir := range v.pinned() {
		mounts = append(mounts, bind("--bind-try", dir))
	}
	for _, path := range v.locked {
		if v.access(path) != hidden {
			mounts = append(mounts, bind("--ro-bind-try", path))
		}
	}
	made := map[string]bool{}
	for _, l := range v.links {
		if v.access(l.Path) == hidden && !made[l.Path] && !fspath.Within(l.Path, "/dev") && !fspath.Within(l.Path, "/proc") {
			made[l.Path] = true
			mounts = append(mounts, mount{option: []string{"--symlink", l.Target}, path: l.Path})
		}
	}
	return append(mounts, mount{[]string{"--proc"}, "/proc", true}, mount{[]string{"--dev"}, "/dev", true}, mount{[]string{"--tmpfs"}, "/dev/shm", false})
}

// prepareBwrap runs in the keeper. It completes argv with descriptors, which
// the caller closes once the command has started.
func prepareBwrap(j *job, argv []string) (fds []int, err error) {
	for i, content := range [][]byte{j.Options, j.Filter} {
		fd, err := unix.MemfdCreate("bwrap", 0)
		if err == nil {
			fds = append(fds, fd)
			_, err = unix.Pwrite(fd, content, 0)
		}
		if err != nil {
			return fds, fmt.Errorf("passing options to bwrap: %w", err)
		}
		argv[2+2*i] = strconv.Itoa(fd)
	}
	if err := sealDevices(); err != nil {
		return fds, fmt.Errorf("making /dev read-only: %w", err)
	}
	return fds, nil
}

// sealedNull makes /dev read-only for the keeper's thread, and opens its null device.
var sealedNull = sync.OnceValues(func() (int, error) {
	if err := ownMounts(); err != nil {
		return 0, err
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/dev", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return 0, err
	}
	return unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
})

// sealDevices keeps root from changing the modes of the machine's own device
// files, which bubblewrap mounts writable. They can still be read and written.
func sealDevices() error {
	var null, stream unix.Stat_t
	if err := unix.Stat(os.DevNull, &null); err != nil || int(null.Uid) != os.Geteuid() {
		return err
	}
	sealed, err := sealedNull()
	for fd := 0; fd < 3 && err == nil; fd++ {
		if unix.Fstat(fd, &stream) == nil && stream.Dev == null.Dev && stream.Ino == null.Ino {
			err = unix.Dup3(sealed, fd, 0)
		}
	}
	return err
}
