package registry

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/state"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
)

// A cache file opens with a line that has its format and a checksum of the rest.
// One that is damaged or of another format is a miss.
func heading(format string, body []byte) string {
	return fmt.Sprintf("%s %08x\n", format, crc32.ChecksumIEEE(body))
}

func cachePath(file string) (string, error) { return state.CachePath("catalogs", file) }

// maxCached is the size of the largest cache file.
const maxCached = 256 << 20

// readCache returns the body of a cache file, within buffer, or nil on a miss.
func readCache(file, format string, buffer *[]byte) []byte {
	path, _ := cachePath(file)
	start := len(heading(format, nil))
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() <= int64(start) || info.Size() > maxCached {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	data := slices.Grow((*buffer)[:0], int(info.Size()))[:info.Size()]
	*buffer = data
	if _, err := io.ReadFull(f, data); err != nil || string(data[:start]) != heading(format, data[start:]) {
		return nil
	}
	return data[start:]
}

func writeCache(file, format string, body []byte) error {
	path, err := cachePath(file)
	if err != nil {
		return err
	}
	data := slices.Concat([]byte(heading(format, body)), body)
	if len(data) > maxCached {
		return fmt.Errorf("it is over the limit of %d MiB", maxCached>>20)
	}
	return state.WriteFile(path, data)
}

// A catalog is cached as lines, so that thousands of tools load with no parsing:
// the facts, and then each item as its list's method, its public name if it has
// one, its own name and its definition, with tabs between.
const catalogFormat = "mcpipe-catalog 2"

// loadCatalog returns an empty catalog on a miss.
func loadCatalog(key string, s serverlist.Server) *catalog {
	data := readCache(key, catalogFormat, new([]byte))
	return decodeCatalog(restore(unsafe.String(unsafe.SliceData(data), len(data)), s))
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

// save writes a member's catalog as it is now, if it has changed.
func (r *Registry) save(m *member) {
	m.saving.Lock()
	defer m.saving.Unlock()
	r.mu.Lock()
	c, entry, index, unsaved := m.catalog, m.entry, m.currentIndex(), m.unsaved
	m.unsaved = false
	r.mu.Unlock()
	if !unsaved {
		return
	}
	r.pruneOld.Do(r.prune)
	if err := writeCache(m.key, catalogFormat, hide(c.encode(), entry)); err != nil {
		diag.Printf("the catalog of %s is not cached: %v", m.name, err)
	}
	index.read(new([]byte)) // which caches it
}

// prune removes the files of entries that were edited or removed long ago.
func (r *Registry) prune() {
	const keepFor = 30 * 24 * time.Hour
	r.mu.Lock()
	members := r.members
	r.mu.Unlock()
	folder, _ := cachePath("")
	files, _ := os.ReadDir(folder) // there may be none yet
	for _, f := range files {
		inUse := func(m *member) bool { return strings.HasPrefix(f.Name(), m.key) }
		if info, err := f.Info(); err == nil && time.Since(info.ModTime()) > keepFor && !slices.ContainsFunc(members, inUse) {
			os.Remove(filepath.Join(folder, f.Name()))
		}
	}
}
