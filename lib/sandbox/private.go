package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// private is a sandbox's temporary folder.
type private struct {
	root  string // out of the commands' reach
	home  string // their HOME and TMPDIR
	empty string // where help is read
}

func newPrivate() (*private, error) {
	root, err := os.MkdirTemp("", "mcpipe-sandbox-")
	if err != nil {
		return nil, err
	}
	root, _ = resolve(root)
	p := &private{root: root, home: filepath.Join(root, "home"), empty: filepath.Join(root, "empty")}
	for _, dir := range []string{p.home, p.empty} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			_ = p.remove()
			return nil, err
		}
	}
	return p, nil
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
	spelt := filepath.Clean(expand("~"))
	if slices.ContainsFunc(granted, func(path string) bool { return within(home, path) }) {
		entries, _ := os.ReadDir(home)
		for _, entry := range entries {
			granted = append(granted, filepath.Join(home, entry.Name()))
		}
	}
	slices.Sort(granted)
	for _, path := range granted {
		for _, base := range []string{home, spelt} {
			// Both calls fail, rightly, beneath a link that is already made.
			if name, err := filepath.Rel(base, path); err == nil && beneath(path, base) {
				_ = root.MkdirAll(filepath.Dir(name), 0o700)
				_ = root.Symlink(path, name)
				break
			}
		}
	}
}

func (p *private) remove() error {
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
