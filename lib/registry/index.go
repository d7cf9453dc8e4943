package registry

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/rank"
	"mcpipe/lib/mcp"
	"mcpipe/lib/stage/fold"
)

const indexSuffix = ".index"

// An index is a member's tools as a search needs them. It is cached in a file
// beside the catalog, and is in memory only while the client is searching.
type index struct {
	items   []item
	context string // the user's words for the member
	file    string
	saved   sync.Once
}

// currentIndex returns the index of m's tools as they are now. The lock must be held.
func (m *member) currentIndex() *index {
	words := slices.Concat([]string{m.entry.Description}, m.entry.Tags, m.entry.BestFor)
	now := &index{
		items: m.catalog.items(mcp.Tools), context: strings.TrimSpace(strings.Join(words, " ")), file: m.file + indexSuffix,
	}
	old := m.index
	if old == nil || old.file != now.file || old.context != now.context || !slices.Equal(old.items, now.items) {
		m.index = now
	}
	return m.index
}

func (x *index) appendTools(tools []fold.Tool) []fold.Tool {
	for _, it := range x.items {
		tools = append(tools, fold.Tool{Name: it.name, Definition: it.definition, Context: x.context})
	}
	return tools
}

// format returns a name for the format of the file, which only an index of these very tools has.
func (x *index) format() string {
	sum := crc32.ChecksumIEEE([]byte(x.context))
	for _, it := range x.items {
		sum = crc32.Update(sum, crc32.IEEETable, unsafe.Slice(unsafe.StringData(it.definition), len(it.definition)))
	}
	return fmt.Sprintf("mcpipe-index %d %d %08x", rank.Format, len(x.items), sum)
}

// load returns the cached index, or else makes one and caches it.
func (x *index) load(c *cache) rank.Index {
	format := x.format()
	if cached, _ := c.read(x.file, format); cached != nil {
		return cached
	}
	made := fold.Index(x.appendTools(nil))
	if err := c.write(x.file, format, made); err != nil {
		diag.Debugf("an index is not cached: %v", err)
	}
	return made
}

func (r *Registry) loadIndexes(indexes []*index) []rank.Index {
	var loaded []rank.Index
	for _, x := range indexes {
		if len(x.items) > 0 {
			loaded = append(loaded, x.load(&r.cache))
		}
	}
	return loaded
}
