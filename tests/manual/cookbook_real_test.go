//go:build real && unix

package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	h "mcpipe/tests/harness"
)

// TestRealCookbook follows the recipes in order, with real toolchains and servers.
func TestRealCookbook(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	home := h.Scratch(t)
	files, err := txtar.ParseFile("cookbook.txtar")
	h.Check(t, err)
	h.Check(t, txtar.Write(files, home))
	folders := []string{h.Bin(), filepath.Dir(h.NPM(t, "mcp-server-memory")), os.Getenv("PATH")}
	env := append(h.Env(home),
		"PATH="+strings.Join(folders, ":"),
		"RUSTUP_HOME="+outputOf(t, "rustup", "show", "home"),
		"PYENV_ROOT="+outputOf(t, "pyenv", "root"))
	playSessions(t, filepath.Join(h.Root(), "man", cookbook), home, env)
}

func outputOf(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.Command(name, args...).Output()
	h.Check(t, err)
	return strings.TrimSpace(string(out))
}
