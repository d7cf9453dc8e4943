package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"

	"github.com/gofrs/flock"
)

const privatePrefix = "mcpipe-sandbox-"

// private is a sandbox's temporary folder.
type private struct {
	root  string // out of the commands' reach
	home  string // their HOME and TMPDIR
	empty string // where help is read

	lock     *flock.Flock // held from before home is made, for as long as the owner lives
	sweeping sync.WaitGroup
}

func privateAt(root string) *private {
	return &private{
		root: root, home: filepath.Join(root, "home"), empty: filepath.Join(root, "empty"),
		lock: flock.New(filepath.Join(root, "lock")),
	}
}

func newPrivate() (*private, error) {
	root, err := os.MkdirTemp("", privatePrefix)
	if err != nil {
		return nil, err
	}
	root, _ = fspath.Resolve(root)
	p := privateAt(root)
	if err := errors.Join(p.lock.Lock(), os.Mkdir(p.home, 0o700), os.Mkdir(p.empty, 0o700)); err != nil {
		_ = p.remove()
		return nil, err
	}
	p.sweeping.Go(func() { removeAbandoned(filepath.Dir(root)) })
	return p, nil
}

// removeAbandoned removes this user's private folders whose owners were killed.
func removeAbandoned(tmp string) {
	entries, _ := os.ReadDir(tmp)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), privatePrefix) {
			continue
		}
		p := privateAt(filepath.Join(tmp, entry.Name()))
		if info, err := entry.Info(); err != nil || !owned(info) || !fspath.Exists(p.home) || !fspath.Exists(p.lock.Path()) {
			continue
		}
		if free, _ := p.lock.TryLock(); free {
			_ = p.remove()
		}
	}
}

// link makes each granted path under the real HOME appear at the same place
// under the private one. The links give no access by themselves.
func (p *private) link(home string, granted []string) {
	root, err := os.OpenRoot(p.home)
	if err != nil || home == "" {
		return
	}
	defer root.Close()
	granted = slices.Clone(granted)
	spelt := filepath.Clean(textfile.Expand("~"))
	if slices.ContainsFunc(granted, func(path string) bool { return fspath.Within(home, path) }) {
		entries, _ := os.ReadDir(home)
		for _, entry := range entries {
			granted = append(granted, filepath.Join(home, entry.Name()))
		}
	}
	slices.Sort(granted)
	for _, path := range granted {
		for _, base := range []string{home, spelt} {
			// Both calls fail, rightly, beneath a link that is already made.
			if name, err := filepath.Rel(base, path); err == nil && fspath.Beneath(path, base) {
				_ = root.MkdirAll(filepath.Dir(name), 0o700)
				_ = root.Symlink(path, name)
				break
			}
		}
	}
}

func (p *private) remove() error {
	p.sweeping.Wait()
	p.lock.Close()
	if os.RemoveAll(p.root) == nil {
		return nil
	}
	// A command may have left folders that cannot be written, as Go's module cache is.
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(p.root)
}
