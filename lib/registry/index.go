package registry

import (
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/memory"
	"mcpipe/lib/internal/rank"
	"mcpipe/lib/mcp"
	"mcpipe/lib/stage/fold"
)

// An index is a member's tools as a search needs them. It is cached in a file
// beside the catalog, which each search reads: they are few, and memory is dear.
type index struct {
	items   []item
	context string
	file    string
	format  func() string // which only an index of these very tools has

	made atomic.Pointer[rank.Index] // if the file has once been lacking
}

// currentIndex returns the index of m's tools as they are now. The lock must be held.
func (m *member) currentIndex() *index {
	items := m.catalog.items(mcp.Tools)
	context := strings.TrimSpace(strings.Join(slices.Concat([]string{m.entry.Description}, m.entry.Tags, m.entry.BestFor), " "))
	if m.index == nil || m.index.context != context || !slices.Equal(m.index.items, items) {
		m.index = &index{items: items, context: context, file: m.key + ".index"}
		m.index.format = sync.OnceValue(m.index.fingerprint)
	}
	return m.index
}

func (x *index) appendTools(tools []fold.Tool) []fold.Tool {
	for _, it := range x.items {
		tools = append(tools, fold.Tool{Name: it.name, Definition: it.definition, Context: x.context})
	}
	return tools
}

func (x *index) fingerprint() string {
	sum := crc32.ChecksumIEEE([]byte(x.context))
	for _, it := range x.items {
		sum = crc32.Update(sum, crc32.IEEETable, unsafe.Slice(unsafe.StringData(it.definition), len(it.definition)))
	}
	return fmt.Sprintf("mcpipe-index %d %d %08x", rank.Format, len(x.items), sum)
}

// read returns the cached index, in buffer, or else one that it makes and caches.
func (x *index) read(buffer *[]byte) (_ rank.Index, made bool) {
	if cached := readCache(x.file, x.format(), buffer); cached != nil {
		return cached, false
	}
	fresh := fold.Index(x.appendTools(nil))
	if err := writeCache(x.file, x.format(), fresh); err != nil {
		diag.Debugf("an index is not cached: %v", err)
	}
	return fresh, true
}

// readAll yields each index in turn. One that it has to make, it keeps.
func readAll(indexes []*index) iter.Seq[rank.Index] {
	return func(yield func(rank.Index) bool) {
		// The catalogs are most of the heap, and the collector would let garbage grow as large.
		defer memory.Spent()
		var buffer []byte
		for _, x := range indexes {
			current := x.made.Load()
			if current == nil {
				read, made := x.read(&buffer)
				if current = &read; made {
					x.made.Store(current)
				}
			}
			if !yield(*current) {
				return
			}
		}
	}
}
