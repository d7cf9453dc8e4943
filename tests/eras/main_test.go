// Package eras_test joins clients and servers of different eras.
package eras_test

import (
	"testing"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) { h.Main(m, "mcp-filter", "mcp-http", "mcp-sse", "./tests/eras/post") }

func filter(t *testing.T, args ...string) *h.Session {
	t.Helper()
	return h.Start(t, h.Command(t, "mcp-filter", args...))
}

// meta returns the member that makes params those of a new client with these capabilities.
func meta(capabilities, more string) string {
	return `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":` + capabilities + more + "}"
}

func cancel(id string) string {
	return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
}

func answer(id, result string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`
}

const (
	text     = "result.content.0.text"
	state    = "result.structuredContent."
	ns       = `_meta.io\.modelcontextprotocol/`
	elicits  = `{"elicitation":{}}`
	accepted = `{"action":"accept","content":{"name":"Ada"}}`
)
