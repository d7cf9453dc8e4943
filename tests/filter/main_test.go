// Package filter_test drives mcp-filter, and through it what all programs share.
package filter_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-filter", "mcp-registry") }

func TestScripts(t *testing.T) { h.Scripts(t, "testdata") }

func start(t *testing.T, args ...string) *h.Session {
	t.Helper()
	return h.Start(t, h.Command(t, "mcp-filter", args...))
}

func open(t *testing.T, args ...string) *h.Session {
	t.Helper()
	s := start(t, args...)
	s.Handshake("2025-06-18", "{}")
	return s
}

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	h.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func rewrite(t *testing.T, path, text string) {
	t.Helper()
	h.Check(t, os.WriteFile(path, []byte(text), 0o600))
}

// finish runs mcp-filter with no input, and returns its output.
func finish(t *testing.T, args ...string) string {
	t.Helper()
	s := start(t, args...)
	lines, status := s.Finish()
	if status != 0 {
		t.Fatal("exit status", status)
	}
	return strings.Join(lines, "\n")
}

// registry returns the command of a registry that folds all, and whose list has one entry.
func registry(t *testing.T, name, entry string) []string {
	return []string{"mcp-registry", "-fold", "all", "-config", file(t, `{"mcpServers":{"`+name+`":`+entry+`}}`)}
}

// folded returns the call of a tool through call_tool.
func folded(id, tool, arguments string, more ...string) string {
	return h.Call(id, "call_tool", `{"name":"`+tool+`","arguments":`+arguments+`}`, more...)
}

func wantError(t *testing.T, reply gjson.Result, part string) {
	t.Helper()
	h.WantIn(t, cmp.Or(reply.Get("error.message").Str, "no error"), part)
}

func wantNotIn(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Fatalf("do not want %q in\n%.2000s", part, text)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	h.Check(t, err)
	return string(text)
}

const text = "result.content.0.text"

func cancel(id string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
}
