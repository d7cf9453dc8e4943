package container

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/ward"
)

// writable returns the mounts that a container can change, with sources free of links.
func (s Spec) writable() (mounts []Mount) {
	for _, m := range s.Mounts {
		var err error
		if m.Source, err = filepath.EvalSymlinks(m.Source); err == nil && !slices.Contains(strings.Split(m.Options, ","), "ro") {
			mounts = append(mounts, m)
		}
	}
	return mounts
}

// newWard returns nil if no mount is writable.
func (s Spec) newWard() *ward.Ward {
	var roots []string
	for _, m := range s.writable() {
		roots = append(roots, m.Source)
	}
	if roots == nil {
		return nil
	}
	return ward.New(roots...)
}

// guards returns the mounts that keep a container from changing what this
// machine will obey: the chain's own files, and git's config and hooks. Each is
// mounted read-only, and each folder above it onto itself, so that it cannot be
// renamed away.
func (s Spec) guards(w *ward.Ward) []Mount {
	var guards []Mount
	for _, m := range s.writable() {
		locked, pinned := sandbox.Guard(w, m.Source)
		for i, file := range slices.Concat(pinned, locked) {
			guard := Mount{Source: file, Target: path.Join(m.Target, filepath.ToSlash(strings.TrimPrefix(file, m.Source)))}
			if i >= len(pinned) {
				guard.Options = "ro"
			}
			if !s.covered(guard.Target, m) {
				guards = append(guards, guard)
			}
		}
	}
	return guards
}

// covered reports whether another mount hides the part of m that is at target.
func (s Spec) covered(target string, m Mount) bool {
	return slices.ContainsFunc(s.Mounts, func(other Mount) bool {
		return len(other.Target) > len(m.Target) && strings.HasPrefix(target+"/", other.Target+"/")
	})
}
