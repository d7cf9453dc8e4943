// Package spine_test runs the main job, mcp-filter over mcp-exec, from other people's clients.
package spine_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "mcpipe/tests/harness"
)

func TestMain(m *testing.M) {
	h.Main(m, "mcp-filter", "mcp-exec", "mcp-registry", "./tests/spine/stray")
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	h.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// sdkCall has the Go SDK's client list a chain that has one tool, and call it.
func sdkCall(t *testing.T, chain []string, tool, arguments string) string {
	t.Helper()
	transport := &mcp.CommandTransport{Command: h.Command(t, chain[0], chain[1:]...)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	h.Check(t, err)
	list, err := session.ListTools(t.Context(), nil)
	if h.Check(t, err); len(list.Tools) != 1 || list.Tools[0].Name != tool {
		t.Fatalf("%d tools are listed", len(list.Tools))
	}
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	h.Check(t, err)
	h.Check(t, session.Close())
	return result.Content[0].(*mcp.TextContent).Text
}

func TestSDKClientRunsACommand(t *testing.T) {
	h.UnixOnly(t, "sandbox")
	chain := []string{"mcp-filter", "-allow", write(t, t.TempDir(), "tools.json", `["sort"]`), "--", "mcp-exec", "sort", "wc"}
	if got := sdkCall(t, chain, "sort", `{"reverse":true,"stdin":"a\nb\n"}`); got != "b\na\n" {
		t.Fatalf("got %q", got)
	}
}

func TestEachRevisionRunsACommand(t *testing.T) {
	h.UnixOnly(t, "sandbox")
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28", "none"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			s := h.Start(t, h.Command(t, "mcp-filter", "-only", "sort", "--", "mcp-exec", "sort"))
			var more []string
			if revision == "2026-07-28" {
				more = []string{h.Meta}
			} else if strings.HasPrefix(revision, "20") {
				s.Handshake(revision, "{}")
			}
			reply := s.Ask(h.Call("1", "sort", `{"stdin":"b\na\n"}`, more...))
			if h.Want(t, reply, "result.content.0.text", "a\nb\n"); reply.Get("result.resultType").Exists() != (more != nil) {
				t.Fatalf("the result is of the other era: %s", reply.Raw)
			}
		})
	}
}
