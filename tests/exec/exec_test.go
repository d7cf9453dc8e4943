//go:build unix

// Package exec_test uses mcp-exec and mcp-helpschema from outside. Its commands are
// scripts that start with "#!", which Windows cannot run. See tests/windows for that.
package exec_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, "mcp-exec", "mcp-helpschema", "mcp-filter", "mcp-registry")
}

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }

// serve starts mcp-exec in dir.
func serve(t *testing.T, dir string, args ...string) *harness.Session {
	t.Helper()
	cmd := harness.Command(t, "mcp-exec", args...)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "TMPDIR="+t.TempDir()) // killed at the end, it leaves its private folder
	return harness.Start(t, cmd)
}

// call returns the result of one call.
func call(s *harness.Session, tool, arguments string) gjson.Result {
	return s.Ask(harness.Call("1", tool, strings.ReplaceAll(arguments, "\n", " "))).Get("result")
}

// folder returns a new folder with these files, each a name and its text.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Check(t, os.WriteFile(path, []byte(files[i+1]), 0o755))
	}
	return dir
}
