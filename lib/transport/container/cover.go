package container

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox/guard"
)

// hiddenText is what a container finds in a hidden file. It is a comment in the formats of most such files.
const hiddenText = "# mcp-docker hides this file; to show it, mount it by itself\n"

// covers are the mounts that lie over parts of the user's mounts. They hide secrets,
// and keep read-only what git, a client or an editor would run. Package guard picks the paths.
type covers struct {
	guard    *guard.Guard
	all      []Mount
	writable []string               // the sources of the writable mounts
	known    map[string]fs.FileInfo // the guarded paths of this machine, as they were when first seen
	held     []*os.File             // those files, kept open so that no new file gets the same inode number
}

func (c *container) newCovers() (*covers, error) {
	if len(c.Mounts) == 0 {
		return nil, nil
	}
	config := guard.Config{Hide: c.Hide}
	for _, m := range c.Mounts {
		// This is no usage error, since it depends on where the client starts us. So the client is told.
		if err := guard.CheckRoot("-mount", m.given); err != nil {
			return nil, err
		}
		if m.readOnly() {
			config.Read = append(config.Read, m.Source)
		} else {
			config.Write = append(config.Write, m.Source)
		}
	}
	g, err := guard.New(config)
	if err != nil {
		return nil, err
	}
	all := &covers{guard: g, writable: config.Write, known: map[string]fs.FileInfo{}}
	paths := all.accept()
	for _, m := range c.Mounts {
		more, err := c.cover(m, paths)
		if err != nil {
			all.close()
			return nil, err
		}
		all.all = append(all.all, more...)
	}
	return all, nil
}

// cover returns the covers within m. Engines mount them in the order of their depth.
func (c *container) cover(m Mount, paths guard.Paths) ([]Mount, error) {
	files := slices.Concat(paths.Hidden, paths.GitConfigs)
	if !m.readOnly() {
		files = slices.Concat(files, paths.Locked, paths.Pinned)
	}
	slices.Sort(files)
	var mounts []Mount
	for _, file := range slices.Compact(files) {
		target := path.Join(m.Target, filepath.ToSlash(strings.TrimPrefix(file, m.Source)))
		info, err := os.Lstat(file)
		// An engine follows a link, and would mount whatever of this machine it leads to.
		if err != nil || info.Mode()&fs.ModeSymlink != 0 || !fspath.Beneath(file, m.Source) || c.shadowed(target, m) {
			continue
		}
		cover := Mount{Source: file, Target: target}
		switch {
		case slices.Contains(paths.Hidden, file) && info.IsDir():
			cover, err = c.cachedMount("covers/empty", nil, target)
		case slices.Contains(paths.Hidden, file):
			cover, err = c.cachedMount("covers/hidden", []byte(hiddenText), target)
		case slices.Contains(paths.GitConfigs, file):
			cover, err = c.coverGitConfig(file, target)
		case slices.Contains(paths.Locked, file):
			cover.Options = "ro"
		}
		if err != nil {
			return nil, fmt.Errorf("cannot hide %s: %w", file, err)
		}
		mounts = append(mounts, cover)
	}
	return mounts, nil
}

func (c *container) coverGitConfig(file, target string) (Mount, error) {
	text, err := textfile.ReadBytes(file)
	if err != nil {
		return Mount{}, err
	}
	name := fmt.Sprintf("covers/%x", sha256.Sum256([]byte(file)))
	return c.cachedMount(name, []byte(gitdir.WithoutCredentials(string(text))), target)
}

// shadowed reports whether another mount of the user's lies over the part of m that is at target.
func (s Spec) shadowed(target string, m Mount) bool {
	return slices.ContainsFunc(s.Mounts, func(other Mount) bool {
		return len(other.Target) > len(m.Target) && strings.HasPrefix(target+"/", other.Target+"/")
	})
}

func (c *covers) mounts() []Mount {
	if c == nil {
		return nil
	}
	return c.all
}

// accept records the guarded paths that are new, so that outdated does not report them. It returns all.
func (c *covers) accept() guard.Paths {
	paths := c.guard.Paths()
	for _, file := range slices.Concat(paths.Hidden, paths.GitConfigs, paths.Locked) {
		if c.known[file] != nil {
			continue
		}
		c.known[file] = fspath.Stat(file)
		if runtime.GOOS == "windows" {
			continue // it reuses no number, and an open file could not be replaced
		}
		if f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			c.held = append(c.held, f)
		}
	}
	return paths
}

// outdated returns a guarded path that the user has made or replaced, or "". It has no cover:
// Linux drops a mount whose file is replaced, and none can be added to a running container.
func (c *covers) outdated() string {
	paths := c.guard.Paths()
	for _, file := range slices.Concat(paths.Hidden, paths.GitConfigs, paths.Locked) {
		if now := fspath.Stat(file); now != nil && !os.SameFile(now, c.known[file]) {
			return file
		}
	}
	return ""
}

func (c *covers) close() {
	if c == nil {
		return
	}
	c.guard.Close()
	for _, f := range c.held {
		f.Close()
	}
}
