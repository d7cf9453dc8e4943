package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"mcpipe/lib/internal/fspath"
)

const (
	privatePrefix = "mcpipe-sandbox-"
	lockFile      = "lock"
)

// The folders within a private one.
const (
	tmpFolder     = "tmp"          // the commands' TMPDIR
	configsFolder = "git"          // their copies of repositories' configs
	sharedFolder  = "shared"       // they can only read it
	emptyFolder   = "shared/empty" // where help is read
	stageFolder   = "stage"        // out of their sight
)

// private is the folder that one sandbox has until it is closed.
type private struct {
	root     string
	lock     *flock.Flock // held from before anything else is made, for as long as the owner lives
	cleaning sync.WaitGroup
}

func (p *private) path(name string) string { return filepath.Join(p.root, name) }

func newPrivate() (*private, error) {
	root, err := os.MkdirTemp("", privatePrefix)
	if err != nil {
		return nil, err
	}
	root, _ = fspath.Resolve(root)
	p := &private{root: root, lock: flock.New(filepath.Join(root, lockFile))}
	err = p.lock.Lock()
	for _, name := range []string{tmpFolder, configsFolder, sharedFolder, emptyFolder, stageFolder} {
		err = errors.Join(err, os.Mkdir(p.path(name), 0o700))
	}
	if err != nil {
		_ = p.close()
		return nil, err
	}
	p.cleaning.Go(func() { removeAbandoned(filepath.Dir(root)) })
	return p, nil
}

// removeAbandoned removes this user's private folders whose owners were killed, even in the midst of removing them.
func removeAbandoned(tmp string) {
	entries, _ := os.ReadDir(tmp)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), privatePrefix) {
			continue
		}
		p := &private{root: filepath.Join(tmp, entry.Name())}
		p.lock = flock.New(p.path(lockFile))
		// A folder with nothing but its lock may be one that is being made.
		if info, err := entry.Info(); err != nil || !owned(info) || len(p.contents()) == 0 {
			continue
		}
		if free, _ := p.lock.TryLock(); free {
			_ = p.close()
		}
	}
}

func (p *private) contents() []os.DirEntry {
	entries, _ := os.ReadDir(p.root)
	return slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == lockFile })
}

// close removes the folder. It does nothing to a nil one.
func (p *private) close() (err error) {
	if p == nil {
		return nil
	}
	p.cleaning.Wait()
	for _, entry := range p.contents() {
		err = errors.Join(err, removeAll(p.path(entry.Name())))
	}
	p.lock.Close()
	return errors.Join(err, os.RemoveAll(p.root))
}

// removeAll also removes folders that cannot be written, such as those of Go's module cache.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
