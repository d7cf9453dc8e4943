package registry

import (
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"mcpipe/lib/diag"
	"mcpipe/lib/fold"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rank"
)

// An index is a member's tools as a search needs them. It is cached in a file
// beside the catalog, which is read at the first search.
type index struct {
	items   []item
	context string
	load    func() rank.Index
}

// currentIndex returns the index of m's tools as they are now. The lock must be held.
func (m *member) currentIndex() *index {
	items := m.catalog.items(mcp.Tools)
	context := strings.TrimSpace(strings.Join(slices.Concat([]string{m.entry.Description}, m.entry.Tags, m.entry.BestFor), " "))
	if m.index == nil || m.index.context != context || !slices.Equal(m.index.items, items) {
		x := &index{items: items, context: context}
		x.load = sync.OnceValue(func() rank.Index { return x.read(m.key + indexSuffix) })
		m.index = x
	}
	return m.index
}

const indexSuffix = ".index"

func (x *index) appendTools(tools []fold.Tool) []fold.Tool {
	for _, it := range x.items {
		tools = append(tools, fold.Tool{Name: it.name, Definition: it.definition, Context: x.context})
	}
	return tools
}

// read returns the cached index if that is of these very tools, and else makes and caches it.
func (x *index) read(file string) rank.Index {
	sum := crc32.ChecksumIEEE([]byte(x.context))
	for _, it := range x.items {
		sum = crc32.Update(sum, crc32.IEEETable, unsafe.Slice(unsafe.StringData(it.definition), len(it.definition)))
	}
	format := fmt.Sprintf("mcpipe-index %d %d %08x", rank.Format, len(x.items), sum)
	if cached := readCache(file, format); cached != nil {
		return cached
	}
	made := fold.Index(x.appendTools(nil))
	if err := writeCache(file, format, made); err != nil {
		diag.Debugf("an index is not cached: %v", err)
	}
	return made
}

func loadAll(indexes []*index) []rank.Index {
	loaded := make([]rank.Index, len(indexes))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, x := range indexes {
		readers.Go(func() error {
			loaded[i] = x.load()
			return nil
		})
	}
	_ = readers.Wait()
	return loaded
}
