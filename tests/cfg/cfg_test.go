package cfg_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpipe/tests/harness"
)

// programs returns the name of each folder of cmd.
func programs() []string {
	entries, _ := os.ReadDir(filepath.Join(harness.Root(), "cmd"))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestMain(m *testing.M) { harness.Main(m, programs()...) }

func TestScripts(t *testing.T) { harness.Scripts(t, "testdata") }

func TestInstallsAtOnceAllLand(t *testing.T) {
	file := filepath.Join(t.TempDir(), "mcp.json")
	names := strings.Fields("a b c d e f")
	var sessions []*harness.Session
	for _, name := range names {
		sessions = append(sessions, harness.Start(t, harness.Command(t, "mcp-cfg",
			"install", "-client", "cursor", "-config-path", file, "-name", name, "-no-check", "--", "mock")))
	}
	for _, s := range sessions {
		if _, status := s.Finish(); status != 0 {
			t.Errorf("exit status %d", status)
		}
	}
	text, err := os.ReadFile(file)
	harness.Check(t, err)
	for _, name := range names {
		harness.WantIn(t, string(text), `"`+name+`": {`)
	}
}

// guardedServer returns the URL of a server with one tool, which wants a secret in two headers.
func guardedServer(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "remote", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the headers were right"}}}, nil, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cr3t-value" || r.Header.Get("X-Key") != "s3cr3t-value" {
			http.Error(w, "wrong headers", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(remote.Close)
	return remote.URL
}

func TestBridgeSendsItsHeaders(t *testing.T) {
	url := guardedServer(t)
	for key, want := range map[string]string{"s3cr3t-value": "starts and lists 1 tool", "wrong": "403"} {
		out, _ := harness.Command(t, "mcp-cfg", "install", "-client", "claude-desktop", "-url", url,
			"-header", "Authorization: Bearer s3cr3t-value", "-header", "X-Key: "+key).CombinedOutput()
		harness.WantIn(t, string(out), want)
	}
}
