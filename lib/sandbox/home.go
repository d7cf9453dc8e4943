package sandbox

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/sandbox/supervisor"
)

// maxUnused is how long the caches of a HOME are kept after their last use.
const maxUnused = 30 * 24 * time.Hour

// maxCaches bounds those of all HOMEs together, in bytes. Tests lower it.
var maxCaches int64 = 10 << 30

// A home is the folder that commands have in place of the user's. It lasts between
// starts, so builds stay warm. Sandboxes share one if they have the same project and
// the same grants, since then neither can learn anything from the other.
type home struct {
	root     string // out of the commands' sight
	dir      string // their HOME
	settings string // our copies of the user's settings, which they can only read
	layers   string // their changes to the user's package caches, once claimed

	locks    []*flock.Flock
	trimming sync.WaitGroup
}

// openHome opens the HOME for a project, which may be empty. Help is read in a temporary one.
func openHome(c Config, project string, grants []grant, p *private) (*home, error) {
	if c.forHelp {
		return makeHome(p.path("help"))
	}
	place, kind, name := state.CachePath, "sandbox", filepath.Base(project)
	var identity []string
	for _, g := range grants {
		identity = append(identity, fmt.Sprint(g.access, g.target))
	}
	for _, entry := range c.Env {
		variable, _, _ := strings.Cut(entry, "=")
		identity = append(identity, "$"+variable)
	}
	slices.Sort(identity)
	key := fmt.Sprintf("%q", []any{project, identity, c.Hide, c.Hosts, c.Net, c.Backend == None})
	if len(c.Server) > 0 {
		place, kind, name, key = state.Path, "servers", filepath.Base(c.Server[0]), fmt.Sprintf("%q", c.Server)
	}
	sum := sha256.Sum256([]byte(key))
	root, err := place(kind, fmt.Sprintf("%s-%x", plainName(name), sum[:8]))
	var h *home
	if err == nil {
		h, err = makeHome(root)
	}
	if err != nil {
		diag.Debugf("the sandbox's HOME will not last: %v", err)
		return makeHome(p.path("home"))
	}
	if len(c.Server) == 0 {
		h.trimming.Add(1)
		go trimHomes(filepath.Dir(h.root), h.trimming.Done)
	}
	return h, nil
}

// plainName keeps the start of a name, in characters that no build script trips over.
func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	return name[:min(len(name), 16)]
}

func makeHome(root string) (*home, error) {
	for {
		if err := state.MakeDir(root); err != nil {
			return nil, err
		}
		root, _ = fspath.Resolve(root)
		lock := flock.New(filepath.Join(root, lockFile))
		if err := lock.RLock(); err != nil {
			return nil, err
		}
		h := &home{root: root, dir: filepath.Join(root, "home"), settings: filepath.Join(root, "settings")}
		h.locks = []*flock.Flock{lock}
		if h.touch() == nil {
			return h, errors.Join(os.MkdirAll(h.dir, 0o700), os.MkdirAll(h.settings, 0o700))
		}
		lock.Close()
		if fspath.Exists(lock.Path()) { // otherwise it was cleared while we waited for the lock
			return nil, fmt.Errorf("cannot write in %s", root)
		}
	}
}

// touch records that the home is in use.
func (h *home) touch() error {
	return os.Chtimes(filepath.Join(h.root, lockFile), time.Time{}, time.Now())
}

// close does nothing to a nil home.
func (h *home) close() {
	if h == nil {
		return
	}
	h.trimming.Wait()
	_ = h.touch()
	for _, lock := range h.locks {
		lock.Close()
	}
}

// layer returns the folder for changes to one cache. Two overlays must not share
// one, so each sandbox that runs at the same time claims a set of its own.
func (h *home) layer(name string) string {
	for i := 0; h.layers == ""; i++ {
		dir := filepath.Join(h.root, "layers", fmt.Sprint(i))
		_ = os.MkdirAll(dir, 0o700) // if it fails, so does the overlay
		lock := flock.New(filepath.Join(dir, lockFile))
		if locked, err := lock.TryLock(); locked || err != nil {
			h.layers, h.locks = dir, append(h.locks, lock)
		}
	}
	return filepath.Join(h.layers, flatName(name))
}

// vacate makes way for a link to one of the user's caches. Commands will have made a
// folder there, if the user had none before. With layered, its files go to the cache's
// layer. Without, it is removed only if it holds no data.
func (h *home) vacate(name string, layered bool) {
	own := filepath.Join(h.dir, name)
	if _, links := fspath.Resolve(own); len(links) > 0 || !fspath.IsFolder(own) {
		return
	}
	root, err := os.OpenRoot(h.root) // a command could make a link on the way at any time
	if err != nil {
		return
	}
	defer root.Close()
	from, _ := filepath.Rel(h.root, own)
	switch {
	case sizeOf(own) == 0:
		_ = root.RemoveAll(from)
	case layered:
		to, _ := filepath.Rel(h.root, filepath.Join(h.layer(name), supervisor.UpperFolder))
		_ = root.MkdirAll(filepath.Dir(to), 0o700)
		_ = root.Rename(from, to) // if it fails, commands go on with their own cache
	}
}

func flatName(path string) string {
	return strings.NewReplacer("/", "_", `\`, "_", ":", "_").Replace(path)
}

// saveSettings stores our copy of a file, and returns where.
func (h *home) saveSettings(name, text string) string {
	path := filepath.Join(h.settings, flatName(name))
	if old, err := os.ReadFile(path); err != nil || string(old) != text {
		replaceFile(h.settings, filepath.Base(path), text)
	}
	return path
}

// replaceFile writes a file of ours at a stroke, in a folder where commands may have put links.
func replaceFile(dir, name, text string) {
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer root.Close()
		draft := "." + rand.Text()
		err = errors.Join(root.WriteFile(draft, []byte(text), 0o600), root.Rename(draft, name))
	}
	if err != nil {
		diag.Printf("cannot copy settings for the sandbox: %v", err)
	}
}

// link makes symbolic links in the HOME, by name. An empty target removes one.
// Whatever a command has put under such a name stays, unless it is a link.
func (h *home) link(targets map[string]string) {
	root, err := os.OpenRoot(h.dir)
	if err != nil {
		return
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		old, err := os.Readlink(filepath.Join(h.dir, name))
		if old == targets[name] {
			continue
		}
		// Each call fails, rightly, beneath a link that is already made.
		if err == nil {
			_ = root.Remove(name)
		}
		if targets[name] != "" && root.MkdirAll(filepath.Dir(name), 0o700) == nil {
			_ = root.Symlink(targets[name], name)
		}
	}
}

// trimHomes clears the caches that are long unused, and then calls done. Once a day
// it goes on to measure the rest, and clears the least recently used that do not fit.
func trimHomes(dir string, done func()) {
	used := map[string]time.Time{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		root := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(filepath.Join(root, lockFile)); err != nil {
			continue
		} else if time.Since(info.ModTime()) > maxUnused {
			clearHome(root)
		} else {
			used[root] = info.ModTime()
		}
	}
	mark := filepath.Join(dir, "measured")
	info, err := os.Stat(mark)
	due := err == nil && time.Since(info.ModTime()) > 24*time.Hour
	if err != nil {
		_ = os.WriteFile(mark, nil, 0o600)
	}
	done()
	if !due {
		return
	}
	var total int64
	newestFirst := func(a, b string) int { return used[b].Compare(used[a]) }
	for _, root := range slices.SortedFunc(maps.Keys(used), newestFirst) {
		size := sizeOf(root)
		if total+size <= maxCaches || !clearHome(root) {
			total += size
		}
	}
	_ = os.Chtimes(mark, time.Time{}, time.Now())
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// clearHome removes the caches of a home, and reports false if it is in use. A file
// or folder with a plain name stays, since a command may have moved the user's only copy there.
func clearHome(root string) bool {
	lock := flock.New(filepath.Join(root, lockFile))
	if free, _ := lock.TryLock(); !free {
		return false
	}
	defer lock.Close()
	dir := filepath.Join(root, "home")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isCache := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "go" || entry.Name() == "Library"
		if entry.IsDir() && (isCache || sizeOf(path) == 0) || entry.Type() == fs.ModeSymlink {
			_ = removeAll(path)
		}
	}
	_ = errors.Join(removeAll(filepath.Join(root, "layers")), removeAll(filepath.Join(root, "settings")))
	_ = os.Remove(dir) // only if it is empty
	_ = os.Remove(lock.Path())
	_ = os.Remove(root)
	return true
}
