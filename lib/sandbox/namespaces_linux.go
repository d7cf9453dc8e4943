package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/supervisor"
)

// devices are open to every command. /dev/tty can only be a terminal that we made.
var devices = strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty")

var deviceLinks = map[string]string{
	"/dev/ptmx": "pts/ptmx", "/dev/fd": "/proc/self/fd",
	"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
}

// mounts translates a view for the supervisor.
func (s *Sandbox) mounts(v *view, pinned []string) []supervisor.Mount {
	byPath := map[string]supervisor.Mount{}
	put := func(path string, kind supervisor.MountKind, source string) {
		if _, taken := byPath[path]; !taken {
			byPath[path] = supervisor.Mount{Path: path, Kind: kind, Source: source}
		}
	}
	put("/proc", supervisor.Proc, "")
	put("/dev", supervisor.Empty, "")
	put("/dev/pts", supervisor.Terminals, "")
	for _, path := range devices {
		put(path, supervisor.Device, "")
	}
	for path, target := range deviceLinks {
		put(path, supervisor.Link, target)
	}
	for path, r := range v.rules {
		if !fspath.Within(path, "/proc") {
			kind, source := s.mountFor(path, r)
			put(path, kind, source)
		}
		// Under an ID-mapped mount, root cannot even pass through a private folder.
		if r.access > hidden && s.mapsRoot() && v.isSecret(filepath.Dir(path)) {
			put(outermostPrivate(filepath.Dir(path)), supervisor.Empty, "")
		}
	}
	for path, target := range v.links {
		if v.access(path) == hidden && !fspath.Within(path, "/proc") {
			put(path, supervisor.Link, target)
		}
	}
	if s.userHome != "" && s.userHome != "/" && s.userHome != "/tmp" && v.access(s.userHome) == hidden {
		put(s.userHome, supervisor.Empty, "")
	}
	put("/dev/shm", supervisor.Memory, "")
	if v.access("/tmp") == hidden {
		put("/tmp", supervisor.Writable, s.private.path(tmpFolder))
	}
	// The folders on the way to a grant in these two are read-only, as they are
	// anywhere else. A file that was moved there would be lost.
	for _, path := range slices.Collect(maps.Keys(byPath)) {
		for _, scratch := range []string{"/tmp/", "/dev/shm/"} {
			rest, within := strings.CutPrefix(path, scratch)
			if first, _, deeper := strings.Cut(rest, "/"); within && deeper && v.access(scratch+first) == hidden {
				put(scratch+first, supervisor.Empty, "")
			}
		}
	}
	var mounts []supervisor.Mount
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		mounts = append(mounts, byPath[path])
	}
	for _, dir := range pinned {
		mounts = append(mounts, supervisor.Mount{Path: dir, Kind: supervisor.Pinned})
	}
	return mounts
}

func (s *Sandbox) mountFor(path string, r rule) (kind supervisor.MountKind, source string) {
	switch {
	case r.access == writable:
		return supervisor.Writable, ""
	case r.access == hidden && path == s.userHome:
		return supervisor.Empty, ""
	case r.access == hidden:
		return supervisor.Hidden, ""
	case r.cache != nil && (r.cache.required || r.cache.usefulLocked && !s.online()):
		return supervisor.OverlayOrReadOnly, s.home.layer(r.cache.name)
	case r.cache != nil:
		return supervisor.OverlayOrOwn, s.home.layer(r.cache.name)
	case r.origin == system && s.mapsRoot() && slices.Contains(slices.Concat(programFolders, settingsFolders), path):
		return supervisor.Public, ""
	}
	return supervisor.ReadOnly, r.copy
}

// whyNoNamespaces names the likely cause of a failed trial, and its fix.
func whyNoNamespaces(err error) string {
	setting := func(path string) string {
		text, _ := os.ReadFile("/proc/" + path)
		return strings.TrimSpace(string(text))
	}
	failedWith := func(errno syscall.Errno) bool { return strings.Contains(err.Error(), errno.Error()) }
	filtered := strings.Contains(setting("self/status"), "Seccomp:\t2")
	switch {
	case failedWith(syscall.ENOSPC) || setting("sys/user/max_user_namespaces") == "0":
		return "the limit on them is 0 or used up, and sysctl user.max_user_namespaces=10000 raises it"
	case setting("sys/kernel/unprivileged_userns_clone") == "0":
		return "they are turned off, and sysctl kernel.unprivileged_userns_clone=1 turns them on"
	case filtered && failedWith(syscall.EPERM):
		return "a container or sandbox around us forbids them; Docker allows them with " +
			"--security-opt seccomp=unconfined, apparmor=unconfined and systempaths=unconfined"
	case setting("sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		self, _ := os.Executable()
		return fmt.Sprintf("AppArmor allows them only to a program with a profile; "+
			"install the .deb, or add the profile of mcpipe-security(7) for %s", self)
	case failedWith(syscall.ENOSYS) || failedWith(syscall.EINVAL):
		return "they need Linux 5.12 or later, built with user namespaces"
	}
	return "a container, a chroot or a security module forbids them here"
}
