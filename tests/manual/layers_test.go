package manual_test

import (
	"os/exec"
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

func TestImportsPointAsTheManualSays(t *testing.T) {
	_, table, _ := strings.Cut(read(t, filepath.Join(h.Root(), "man", "mcpipe.7.md")), "### Layers")
	layerOf, mayImport := map[string]string{}, map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\w+) \\| (`.*`) \\|(.*)\\|$").FindAllStringSubmatch(table, -1) {
		mayImport[row[1]] = append(find(`(\w+)`, row[3]), row[1])
		for _, name := range find(`([\w/]+)`, row[2]) {
			layerOf["mcpipe/lib/"+name] = row[1]
		}
	}
	packages := list(t, "Imports", "./lib/...")
	if len(packages) != len(layerOf) {
		t.Errorf("there are %d packages, and the table has %d", len(packages), len(layerOf))
	}
	for _, line := range packages {
		for _, path := range line { // the first is the package itself, which must be in the table
			if strings.HasPrefix(path, "mcpipe/") && !slices.Contains(mayImport[layerOf[line[0]]], layerOf[path]) {
				t.Errorf("%s (layer %q) imports %s (layer %q)", line[0], layerOf[line[0]], path, layerOf[path])
			}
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
