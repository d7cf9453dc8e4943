// Package guard decides which paths within a granted folder stay closed or read-only.
//
// Secrets, such as an untracked .env, are hidden. Files that a client, an editor
// or git would run unasked are locked. The package only names these paths: a
// sandbox or a container enforces them by mounts, and file tools ask before they act.
//
// No mount can forbid a new name. So [Guard.Begin] also checks, once at the end
// of a call, for such files that the call made, and renames them. Nothing that
// was there before the call is ever changed.
//
// Start reading at [Guard]. names.go has the tables, and paths.go applies them.
package guard

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/internal/safefile"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/transport/child"
)

// Config names what is granted. The chain's own files and mcpipe's folders are guarded in any case.
type Config struct {
	// Read and Write are absolute and free of links. A secret or a client's
	// file that is itself named here is open.
	Read, Write []string
	Hide        []string // more paths to hide, which need not exist
	Lock        []string // more files to lock; one within Write must exist
	// Changed, if set, is called from another goroutine when Paths may have changed.
	// Only Linux tells of changes.
	Changed func()
}

// Paths is what must be enforced now. Each list is sorted, so a folder comes
// before what is in it. Only the last element of a path can be a symbolic link.
type Paths struct {
	Hidden     []string // to be neither read nor changed
	Locked     []string // within Write, and not to be changed
	Pinned     []string // the writable folders above those, which must not be renamed
	GitConfigs []string // hold credentials: show [gitdir.WithoutCredentials] instead
	GitDirs    []string // the writable git folders
	Sockets    []string // of services outside, as found at the start
	Absent     []string // would be locked, so must not be made
	Before     Snapshot // for [Recover]
	// Version changes whenever a list does, or one of the files is replaced.
	Version int
}

// A Snapshot is what there was when no call was open.
type Snapshot struct{ Present, Absent []string }

// A Guard follows the granted folders. It is safe for concurrent use. A nil Guard allows everything.
type Guard struct {
	config Config // with the chain's files, and all paths absolute

	mu      sync.Mutex
	index   index
	paths   Paths
	stale   bool                    // paths must be worked out again
	inputs  map[string]bool         // the paths on which that depends
	blind   bool                    // some of those have no watch
	tracked map[string]bool         // files with a secret's name that are in git anyway
	repos   []gitdir.Repo           // the user's writable checkouts
	indexes map[string]fspath.Stamp // of their index files, when last read

	calls       int                     // that are open
	provisional bool                    // paths was worked out while some were
	users       map[string]fs.FileInfo  // the entries that were the user's when no call was open
	absent      []string                // paths.Absent at that time
	made        map[string]fspath.Stamp // the entries that commands made and may keep, as the last call left them
	planted     []string                // those that they may not keep
	steps       map[string]bool         // of unfinished rebases, when no call was open
	notes       []string                // what was set aside since then
}

// An event is a change to one entry of a folder.
type event struct {
	dir, name string
	isDir     bool
}

// New checks c and returns at once. The folders are searched in the background.
func New(c Config) (*Guard, error) {
	c.Hide = absolute(slices.Concat(c.Hide, child.Hidden(), OwnFolders()))
	c.Lock = absolute(slices.Concat(c.Lock, child.Protected()))
	g := newGuard(c)
	for _, path := range c.Lock {
		if err := g.checkLockable(path); err != nil {
			return nil, err
		}
	}
	for _, dir := range OwnFolders() {
		if target, _ := fspath.Resolve(dir); g.granted(target) {
			_ = os.MkdirAll(target, 0o700) // a folder can be covered only once it exists
		}
	}
	g.index.watcher = newWatcher()
	go g.follow(g.index.watcher)
	return g, nil
}

func newGuard(c Config) *Guard {
	return &Guard{
		config: c, stale: true,
		tracked: map[string]bool{}, indexes: map[string]fspath.Stamp{}, made: map[string]fspath.Stamp{},
		index: index{
			roots: slices.Concat(c.Write, c.Read), skip: append([]string{"/proc", "/sys", "/dev"}, c.Hide...),
			folders: map[string]*folder{}, entries: map[string]kind{},
			polled: map[string]bool{}, dirty: map[string]bool{},
		},
	}
}

func absolute(paths []string) []string {
	var list []string
	for _, path := range paths {
		if abs, err := filepath.Abs(textfile.Expand(path)); err == nil && path != "" {
			list = append(list, abs)
		}
	}
	return list
}

// OwnFolders returns where mcpipe keeps sign-ins, server lists and caches.
func OwnFolders() []string {
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), textfile.Expand("~/.config"))
	return append(state.Roots(), filepath.Join(config, "mcpipe"))
}

// checkLockable says why a file of the chain cannot be kept from commands, if it cannot.
func (g *Guard) checkLockable(path string) error {
	target, _ := fspath.Resolve(path)
	if i := slices.IndexFunc(g.config.Write, func(dir string) bool { return fspath.Within(dir, target) }); i >= 0 {
		return fmt.Errorf("%s must stay unwritable, so -write %s cannot be granted", target, g.config.Write[i])
	}
	const problem = "%s must stay unwritable, but under -write %s a command could %s"
	dir := g.writeRoot(target)
	switch info, err := os.Stat(target); {
	case dir == "":
		return nil
	case err != nil:
		return fmt.Errorf(problem, target, dir, "create it: create it first, or keep it elsewhere")
	case !info.IsDir() && safefile.Linked(info):
		return fmt.Errorf(problem, target, dir, "reach it by a hard link: replace it with a copy")
	}
	return nil
}

// follow makes the first search, and then takes the watcher's events as they come.
func (g *Guard) follow(w *watcher) {
	g.Paths()
	if w == nil {
		return
	}
	w.await(func() {
		g.mu.Lock()
		changed := g.takeEvents()
		g.mu.Unlock()
		if changed && g.config.Changed != nil {
			g.config.Changed()
		}
	})
}

// takeEvents marks what the waiting events make out of date, and reports whether anything is.
func (g *Guard) takeEvents() (changed bool) {
	x := &g.index
	complete := x.watcher.drain(func(e event) {
		if g.inputs[filepath.Join(e.dir, e.name)] {
			g.stale, changed = true, true
		}
		if x.folders[e.dir] != nil && (e.isDir || kindOf(e.dir, e.name) != ordinary) {
			x.dirty[e.dir], changed = true, true
		}
		if path := filepath.Join(e.dir, e.name); e.isDir && x.folders[path] != nil {
			x.dirty[path] = true
		}
	})
	if !complete {
		for dir := range x.folders {
			x.dirty[dir] = true
		}
		g.stale, changed = true, true
	}
	return changed
}

// Regrant replaces Config.Read and Config.Write, for when the user has changed where their paths lead.
// Only one goroutine at a time may call it.
func (g *Guard) Regrant(read, write []string) {
	if g == nil || slices.Equal(read, g.config.Read) && slices.Equal(write, g.config.Write) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.config.Read, g.config.Write, g.index.roots = read, write, slices.Concat(write, read)
	g.stale = true
}

// Close stops following the folders.
func (g *Guard) Close() {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.index.watcher.close()
	g.index.watcher, g.index.roots = nil, nil
}

// Paths returns what must be enforced now. The caller must not change the lists.
func (g *Guard) Paths() Paths {
	if g == nil {
		return Paths{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// A running call may be using a file that it has just made, so new names wait for its end.
	g.update(g.calls == 0)
	return g.paths
}

// update brings g.paths up to date, and with search also the index.
func (g *Guard) update(search bool) {
	g.takeEvents()
	if search && g.index.refresh() {
		g.stale = true
	}
	// What was decided while calls were open is decided again when none is.
	if g.stale || g.blind || g.provisional && g.calls == 0 {
		g.stale, g.provisional = false, g.calls > 0
		g.decide()
	}
}

// CheckRead says why a file may not be read, if it may not. The path is absolute
// and free of links. The answer rests on the last call of Paths or Begin.
func (g *Guard) CheckRead(path string) error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	_, listed := g.index.entries[path]
	unlisted := !listed && IsSecretName(path) && !g.named(path) && !inPackage(path) && isSecretFile(path)
	if unlisted || covers(g.paths.Hidden, path, g.index.roots) || covers(g.paths.GitConfigs, path, nil) {
		return fmt.Errorf("%s may hold secrets, so it is closed; starting the server with -read %[1]s opens it", path)
	}
	return nil
}

// CheckWrite is like CheckRead, for a path that is to be made, changed, moved or removed.
func (g *Guard) CheckWrite(path string) error {
	if err := g.CheckRead(path); g == nil || err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.paths.Pinned, path) {
		return fmt.Errorf("%s holds protected files, so it cannot be moved or removed", path)
	}
	isChains := func(file string) bool { return fspath.Within(path, fspath.ResolveFrom(".", file)) }
	if slices.ContainsFunc(g.config.Lock, isChains) {
		return fmt.Errorf("%s governs or records this server, so it stays unwritable", path)
	}
	locked := covers(slices.Concat(g.paths.Locked, g.paths.Absent), path, g.config.Write)
	for p := path; !locked && g.writeRoot(p) != "" && !slices.Contains(g.config.Write, p); p = filepath.Dir(p) {
		locked = IsReservedName(p)
	}
	if locked {
		return fmt.Errorf("%s decides what runs outside the sandbox, so it is read-only; "+
			"starting the server with -write %[1]s opens it", path)
	}
	return nil
}

// covers reports whether path is within one of list, and no grant reopens it.
// Case is ignored, since the file system may ignore it.
func covers(list []string, path string, grants []string) bool {
	return slices.ContainsFunc(list, func(closed string) bool {
		within := len(path) >= len(closed) && strings.EqualFold(path[:len(closed)], closed) &&
			fspath.Within(path, path[:len(closed)])
		return within && !slices.ContainsFunc(grants, func(grant string) bool {
			return fspath.Beneath(grant, closed) && fspath.Within(path, grant)
		})
	})
}

// writeRoot returns a writable grant that holds path, or "".
func (g *Guard) writeRoot(path string) string {
	for _, dir := range g.config.Write {
		if fspath.Within(path, dir) {
			return dir
		}
	}
	return ""
}

func (g *Guard) granted(path string) bool {
	holds := func(dir string) bool { return fspath.Within(path, dir) }
	return slices.ContainsFunc(g.config.Read, holds) || g.writeRoot(path) != ""
}

// named reports whether path is itself a grant.
func (g *Guard) named(path string) bool {
	return slices.Contains(g.config.Read, path) || slices.Contains(g.config.Write, path)
}
