package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/rogpeppe/go-internal/robustio"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
)

// The folders of the cache.
const (
	catalogFolder = "catalogs"
	lockFolder    = "locks"
	taskFolder    = "tasks"
)

const (
	// maxCached is the size of the largest cache file.
	maxCached = 256 << 20
	// catalogLifetime is how long a member that is never called goes without being listed.
	catalogLifetime = 24 * time.Hour
	// unusedLifetime is how long a file is kept after it was last written.
	unusedLifetime = 30 * 24 * time.Hour
)

// A cache is the files that all of a user's registries share.
type cache struct {
	off      bool
	pruning  sync.Once
	scanning sync.Once
	byMember map[string]string // the name of some catalog of each member, by its key
}

// heading returns the first line of a cache file: its format, and a checksum of the rest.
func heading(format string, body []byte) string {
	return fmt.Sprintf("%s %08x\n", format, crc32.ChecksumIEEE(body))
}

// read returns the body of a file, or nil if it is missing, damaged or of another format.
func (c *cache) read(file, format string) (body []byte, written time.Time) {
	path, _ := state.CachePath(catalogFolder, file)
	info, err := os.Stat(path)
	if c.off || err != nil || !info.Mode().IsRegular() || info.Size() > maxCached {
		return nil, written
	}
	data, err := robustio.ReadFile(path) // Windows refuses while another registry replaces the file
	start := len(heading(format, nil))
	if err != nil || len(data) <= start || string(data[:start]) != heading(format, data[start:]) {
		return nil, written
	}
	return data[start:], info.ModTime()
}

// write replaces a file. It does not wait for the disk, since the checksum catches a torn file.
func (c *cache) write(file, format string, body []byte) error {
	folder, err := state.CachePath(catalogFolder)
	switch {
	case c.off:
		return nil
	case err != nil:
		return err
	case len(body) >= maxCached:
		return fmt.Errorf("it is over the limit of %d MiB", maxCached>>20)
	}
	if err := state.MakeDir(folder); err != nil {
		return err
	}
	c.pruning.Do(prune)
	draft, err := os.CreateTemp(folder, ".draft")
	if err != nil {
		return err
	}
	_, err = draft.Write(slices.Concat([]byte(heading(format, body)), body))
	err = cmp.Or(err, draft.Close())
	if err == nil {
		err = robustio.Rename(draft.Name(), filepath.Join(folder, file))
	}
	if err != nil {
		os.Remove(draft.Name())
	}
	return err
}

// lock waits until no other registry is listing the member of a file, or until ctx ends.
func (c *cache) lock(ctx context.Context, file string) (unlock func()) {
	path, err := state.CachePath(lockFolder, file)
	if err == nil && !c.off {
		if unlock, err := state.Lock(ctx, path); err == nil {
			return unlock
		}
	}
	return func() {} // at worst the member is listed twice
}

// prune removes old files. A catalog that is in use is written again each day, and its index is made again.
func prune() {
	for _, name := range []string{catalogFolder, lockFolder, taskFolder} {
		folder, _ := state.CachePath(name)
		files, _ := os.ReadDir(folder) // there may be none yet
		for _, f := range files {
			if info, err := f.Info(); err == nil && time.Since(info.ModTime()) > unusedLifetime {
				os.Remove(filepath.Join(folder, f.Name()))
			}
		}
	}
}

// A catalog is cached as lines, so that thousands of tools load with no parsing.
// The first line has the facts. Each other line is an item, with tabs between
// its list's method, its public name if it has one, its own name and its definition.
const catalogFormat = "mcpipe-catalog 3"

// load returns a cached catalog, or an empty one on a miss.
func (c *cache) load(file string, s serverlist.Server) (_ *catalog, expired bool) {
	data, written := c.read(file, catalogFormat)
	loaded := decodeCatalog(restore(unsafe.String(unsafe.SliceData(data), len(data)), s))
	if s.Stages.Pin != "" {
		if pins, err := os.Stat(s.Stages.Pin); err != nil || pins.ModTime().After(written) {
			loaded.Complete = false // the user may have accepted a change
		}
	}
	return loaded, loaded.Complete && time.Since(written) > catalogLifetime
}

// anyCatalog returns the name of a member's catalog for some kind of client, or "".
func (c *cache) anyCatalog(key string) string {
	c.scanning.Do(func() {
		c.byMember = map[string]string{}
		folder, _ := state.CachePath(catalogFolder)
		files, _ := os.ReadDir(folder) // there may be none yet
		for _, f := range slices.Backward(files) {
			if key, _, _ := strings.Cut(f.Name(), "-"); !strings.HasSuffix(f.Name(), indexSuffix) {
				c.byMember[key] = f.Name()
			}
		}
	})
	return c.byMember[key]
}

// loadCatalogs is loadCatalog for all members.
func (r *Registry) loadCatalogs() {
	for _, m := range r.members {
		r.loadCatalog(m)
	}
}

// loadCatalog gives m its cached catalog for this kind of client, unless it has
// that. One for another kind stands in until m has been listed. The lock must be held.
func (r *Registry) loadCatalog(m *member) {
	file := m.key + r.profile
	if m.file == file {
		return
	}
	m.file, m.attempts, m.unsaved, r.tools = file, 0, false, nil
	m.catalog, m.expired = r.cache.load(file, m.entry)
	if m.catalog.lists != nil {
		return
	}
	if other := r.cache.anyCatalog(m.key); other != "" {
		m.catalog, _ = r.cache.load(other, m.entry)
		m.catalog.Complete = false
	}
}

// save writes a member's catalog as it is now, if it has changed.
func (r *Registry) save(m *member) {
	m.saving.Lock()
	defer m.saving.Unlock()
	r.mu.Lock()
	if !m.unsaved || r.cache.off {
		r.mu.Unlock()
		return
	}
	c, file, entry, index := m.catalog, m.file, m.entry, m.currentIndex()
	m.unsaved = false
	r.mu.Unlock()
	if err := r.cache.write(file, catalogFormat, hide(c.encode(), entry)); err != nil {
		diag.Printf("the catalog of %s is not cached: %v", m.name, err)
	}
	if len(index.items) > 0 {
		index.saved.Do(func() { index.load(&r.cache) })
	}
}

func decodeCatalog(text string) *catalog {
	c := &catalog{lists: map[string][]item{}}
	first, rest, _ := strings.Cut(text, "\n")
	if json.Unmarshal([]byte(first), &c.facts) != nil {
		return &catalog{}
	}
	all := make([]item, 0, strings.Count(rest, "\n")) // each list is a run of these
	for line := range strings.Lines(rest) {
		var it item
		method, line, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		it.name, line, _ = strings.Cut(line, "\t")
		it.original, it.definition, _ = strings.Cut(line, "\t")
		if it.name == "" {
			it.name = raw.String(it.original)
		}
		all = append(all, it)
		c.lists[method] = all[len(all)-1-len(c.lists[method]):]
	}
	return c
}

func (c *catalog) encode() string {
	parts := []string{raw.Marshal(c.facts), "\n"}
	for _, list := range mcp.Lists {
		for _, it := range c.items(list) {
			if list.Key != "name" {
				it.name = "" // a URI may hold anything
			}
			parts = append(parts, list.Method, "\t", it.name, "\t", it.original, "\t", it.definition, "\n")
		}
	}
	return strings.Join(parts, "")
}
