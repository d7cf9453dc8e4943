package guard_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/guard"
)

// open guards a scratch folder that has these files.
func open(t *testing.T, names ...string) (g *guard.Guard, dir string) {
	home, _ := fspath.Resolve(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	dir = filepath.Join(home, "work")
	for _, name := range append(names, "file") {
		write(t, filepath.Join(dir, name))
	}
	g, err := guard.New(guard.Config{Write: []string{dir}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	g.Paths()
	return g, dir
}

func write(t *testing.T, path string) {
	if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
		t.Fatal("cannot write", path)
	}
}

func TestEveryClientsFilesAreReserved(t *testing.T) {
	g, dir := open(t)
	for _, name := range clients.ProjectPaths() {
		if g.CheckWrite(filepath.Join(dir, name)) == nil {
			t.Errorf("%s can be written", name)
		}
	}
}

func TestFileToolsAreAnswered(t *testing.T) {
	g, dir := open(t, ".git/HEAD", ".git/objects/x", "a/.env", "a/.env.example", "node_modules/a/.npmrc")
	for name, want := range map[string]string{
		"file": "rw", "a/new": "rw", "a/.env.example": "rw", "node_modules/a/.npmrc": "rw", "node_modules/a/.vscode/x": "rw",
		"a": "r", ".git/hooks/pre-commit": "r", ".MCP.json": "r", "b/.git/config": "r", "a/.env": "",
	} {
		got, path := "", filepath.Join(dir, name)
		if g.CheckRead(path) == nil {
			got += "r"
		}
		if g.CheckWrite(path) == nil {
			got += "w"
		}
		if got != want {
			t.Errorf("%s allows %q, want %q", name, got, want)
		}
	}
}

func TestOnlyWhatACallMadeIsSetAside(t *testing.T) {
	g, dir := open(t)
	write(t, filepath.Join(dir, "opencode.json"))
	end := g.Begin()
	write(t, filepath.Join(dir, ".mcp.json"))
	if note := end(); !strings.Contains(note, ".mcp.json.disabled-") || strings.Contains(note, "opencode") {
		t.Errorf("it said %q", note)
	}
	g.Begin()
	write(t, filepath.Join(dir, ".zed", "settings.json"))
	guard.Recover([]string{dir}, g.Paths().Before)
	if fspath.Exists(filepath.Join(dir, ".zed")) || !fspath.Exists(filepath.Join(dir, "opencode.json")) {
		t.Error("the wrong file was set aside")
	}
}
