package container

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/sandbox"
)

// guards returns the mounts that keep a container from changing what this
// machine will obey: the chain's own files, and in a workspace git's config and
// hooks. Each is mounted read-only, and each folder above it onto itself, so
// that it cannot be renamed away.
func (s Spec) guards() []Mount {
	var guards []Mount
	for _, m := range s.Mounts {
		source, err := filepath.EvalSymlinks(m.Source)
		if err != nil || slices.Contains(strings.Split(m.Options, ","), "ro") {
			continue
		}
		files := filepath.SplitList(os.Getenv(sandbox.ProtectVariable))
		if isWorkspace(s.Command) {
			files = append(files, gitControls(source)...)
		}
		for _, file := range files {
			for _, guard := range guard(file, source, m.Target) {
				if !s.mounted(guard.Target) && !slices.ContainsFunc(guards, func(g Mount) bool { return g.Target == guard.Target }) {
					guards = append(guards, guard)
				}
			}
		}
	}
	return guards
}

func gitControls(checkout string) []string {
	git := filepath.Join(checkout, ".git")
	if info, err := os.Stat(git); err == nil && !info.IsDir() { // a worktree's, which names the real one
		return []string{git}
	}
	return []string{filepath.Join(git, "config"), filepath.Join(git, "hooks")}
}

// guard returns the mounts for file, if it lies in source, which is mounted at target.
func guard(file, source, target string) []Mount {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return nil
	}
	below, err := filepath.Rel(source, file)
	if err != nil || !filepath.IsLocal(below) {
		return nil
	}
	var mounts []Mount
	for options := "ro"; below != "."; below, options = filepath.Dir(below), "" {
		mounts = append(mounts, Mount{filepath.Join(source, below), path.Join(target, filepath.ToSlash(below)), options})
	}
	return mounts
}
