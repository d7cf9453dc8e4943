package registry

import (
	"fmt"
	"strings"
	"testing"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
)

func TestNamesWithOneChecksumDiffer(t *testing.T) {
	long := strings.Repeat("x", maxName)
	taken := strings.TrimPrefix(publicNames("p", []string{long})[0], "p"+separator)
	if names := publicNames("p", []string{long, taken}); names[0] == names[1] || names[1] != "p"+separator+taken {
		t.Fatalf("the names are %q", names)
	}
}

func TestStderrHidesSecretsInPieces(t *testing.T) {
	var out strings.Builder
	e := newStderr(serverlist.Server{Secrets: []string{"hush-one\nhush-two", "hush-three"}}, &out)
	for _, piece := range []string{"hush-one\nhush-two\n", strings.Repeat("x", 3*maxLine) + "hush-", "three\n"} {
		fmt.Fprint(e, piece)
	}
	if text := out.String(); strings.Contains(text, "hush") || strings.Count(text, "***") != 3 || strings.Count(text, "x") != 3*maxLine {
		t.Fatalf("it passes on %q", strings.ReplaceAll(text, "x", ""))
	}
}

// FuzzCache checks that a catalog comes back whole, whatever its names and
// secrets are, and that its public names are distinct and fit every client.
func FuzzCache(f *testing.F) {
	f.Add("a.b", "a_b", "password")
	f.Add("tab\tand\nline", strings.Repeat("long", 20), `tools/list "quoted"`)
	f.Fuzz(func(t *testing.T, first, second, secret string) {
		c := &catalog{facts: facts{Instructions: raw.String(raw.Quote(secret))}, lists: map[string][]item{}}
		for _, list := range mcp.Lists {
			c.lists[list.Method] = listingOf("p", "p", list, []string{
				raw.Object(list.Key, raw.Quote(first), "description", raw.Quote(secret)), raw.Object(list.Key, raw.Quote(second)),
			}).items
		}
		s := serverlist.Server{Secrets: []string{secret}}
		stored := string(hide(c.encode(), s))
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
