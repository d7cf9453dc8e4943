// Package filter_test drives mcp-filter, and through it what all programs share.
package filter_test

import (
	"os"
	"path/filepath"
	"testing"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-filter") }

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
