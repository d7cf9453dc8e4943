package container

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/sandbox"
)

// guards returns the mounts that keep a container from changing what this
// machine will obey: the chain's own files, and git's config and hooks. Each is
// mounted read-only, and each folder above it onto itself, so that it cannot be
// renamed away.
func (s Spec) guards() []Mount {
	var guards []Mount
	for _, m := range s.Mounts {
		source, err := filepath.EvalSymlinks(m.Source)
		if err != nil || slices.Contains(strings.Split(m.Options, ","), "ro") {
			continue
		}
		locked, pinned := sandbox.Guard(source)
		for i, file := range slices.Concat(pinned, locked) {
			guard := Mount{Source: file, Target: path.Join(m.Target, filepath.ToSlash(strings.TrimPrefix(file, source)))}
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
