package registry

import (
	"strings"
	"testing"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/serverlist"
)

// FuzzCache checks that a catalog comes back whole, whatever its names and
// secrets are, and that its public names are distinct and fit every client.
func FuzzCache(f *testing.F) {
	f.Add("a.b", "a_b", "password")
	f.Add("tab\tand\nline", strings.Repeat("long", 20), `tools/list "quoted"`)
	f.Fuzz(func(t *testing.T, first, second, secret string) {
		c := &catalog{facts: facts{Instructions: raw.String(raw.Quote(secret))}, lists: map[string][]item{}}
		for _, list := range mcp.Lists {
			c.lists[list.Method] = itemsOf("p", list, []string{
				raw.Object(list.Key, raw.Quote(first), "description", raw.Quote(secret)), raw.Object(list.Key, raw.Quote(second)),
			})
		}
		s := serverlist.Server{Secrets: []string{secret}}
		stored := hide(c.encode(), s)
		if len(secret) >= minSecret && !strings.Contains(secret, blank) && strings.Contains(stored, secret) {
			t.Fatalf("%q is stored in %q", secret, stored)
		}
		if !decodeCatalog(restore(stored, s)).equal(c) {
			t.Fatalf("the catalog does not come back from %q", stored)
		}
		for i, tool := range c.items(mcp.Tools) {
			if tool.name != safe(tool.name) || len(tool.name) > maxName || c.find(mcp.Tools, tool.name) != &c.items(mcp.Tools)[i] {
				t.Fatalf("bad or shared name %q", tool.name)
			}
		}
	})
}
