package cfg_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mcpipe/lib/clients"
	"mcpipe/tests/harness"
)

// TestExamplesAreSnippets holds each file of examples/clients to what a user
// gets in /home/me/project, with the programs in /usr/local/bin.
func TestExamplesAreSnippets(t *testing.T) {
	harness.UnixOnly(t, "the paths and the PATH that the examples show")
	bin := filepath.Dir(harness.Program("mcp-cfg"))
	project, err := filepath.EvalSymlinks(t.TempDir())
	harness.Check(t, err)
	elsewhere := strings.NewReplacer(bin, "/usr/local/bin", project, "/home/me/project")
	for _, client := range clients.All() {
		cmd := harness.Command(t, "mcp-cfg", "snippet", "-client", client.Name, "--", "mcp-filter", "-allow", "tools.json", "--", "mcp-exec", "jq")
		cmd.Dir, cmd.Env = project, append(cmd.Env, "PATH="+bin+":/usr/bin:/bin")
		snippet, err := cmd.Output()
		harness.Check(t, err)
		name := client.Name + "." + strings.ToLower(client.Format.String())
		example, err := os.ReadFile(filepath.Join(harness.Root(), "examples", "clients", name))
		harness.Check(t, err)
		if diff := cmp.Diff(string(example), elsewhere.Replace(string(snippet))); diff != "" {
			t.Errorf("%s (-example +snippet):\n%s", name, diff)
		}
	}
}
