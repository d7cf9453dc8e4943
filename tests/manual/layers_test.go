//go:build unix

package manual_test

import (
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "mcpipe/tests/harness"
)

// list returns a line for each package: its path, and those in a field of go list.
func list(t *testing.T, field, pattern string) [][]string {
	t.Helper()
	cmd := exec.Command("go", "list", "-tags", "urfave_cli_no_docs", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, pattern)
	cmd.Dir = h.Root()
	out, err := cmd.Output()
	h.Check(t, err)
	var lines [][]string
	for line := range strings.Lines(string(out)) {
		lines = append(lines, strings.Fields(line))
	}
	return lines
}

// layers holds the table of mcpipe(7).
type layers struct {
	byPattern map[string]string   // the layer of "PATH" or "PATH/..."
	mayImport map[string][]string // by layer
	used      map[string]bool     // the patterns that have matched
}

func readLayers(t *testing.T) layers {
	_, table, _ := strings.Cut(read(t, filepath.Join(h.Root(), "man", "mcpipe.7.md")), "### Layers")
	l := layers{map[string]string{}, map[string][]string{}, map[string]bool{}}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\w+) \\| (`.*`) \\|(.*)\\|$").FindAllStringSubmatch(table, -1) {
		l.mayImport[row[1]] = append(find(`(\w+)`, row[3]), row[1])
		for _, name := range find(`([\w/.]+)`, row[2]) {
			l.byPattern["mcpipe/lib/"+name] = row[1]
		}
	}
	return l
}

// of returns the layer of the most exact pattern that matches a package, or "".
func (l layers) of(pkg string) string {
	patterns := []string{pkg}
	for dir := pkg; dir != "."; dir = path.Dir(dir) {
		patterns = append(patterns, dir+"/...")
	}
	for _, pattern := range patterns {
		if layer, ok := l.byPattern[pattern]; ok {
			l.used[pattern] = true
			return layer
		}
	}
	return ""
}

// allows reports whether one layer may import another. A package of no layer is never allowed.
func (l layers) allows(from, to string) bool {
	return to != "" && (slices.Contains(l.mayImport[from], to) || slices.Contains(l.mayImport[from], "any"))
}

func TestImportsPointAsTheManualSays(t *testing.T) {
	l := readLayers(t)
	for _, line := range list(t, "Imports", "./lib/...") {
		from := l.of(line[0])
		for _, pkg := range line { // the first is the package itself, which must be in the table
			if strings.HasPrefix(pkg, "mcpipe/") && !l.allows(from, l.of(pkg)) {
				t.Errorf("%s (layer %q) imports %s (layer %q)", line[0], from, pkg, l.of(pkg))
			}
		}
	}
	for pattern := range l.byPattern {
		if !l.used[pattern] {
			t.Errorf("the table names %s, which matches no package", pattern)
		}
	}
}

func TestOnlyProgramsThatNeedHTTPLinkIt(t *testing.T) {
	for _, line := range list(t, "Deps", "./cmd/...") {
		needs := slices.Contains([]string{"mcp-http", "mcp-sse", "mcp-registry"}, filepath.Base(line[0]))
		if slices.Contains(line, "net/http") != needs || slices.Contains(line, "github.com/modelcontextprotocol/go-sdk/mcp") {
			t.Errorf("%s links the wrong libraries", line[0])
		}
	}
}
