package cfg_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpipe/lib/clients/install"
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

// helpFlags returns each flag in a program's help, and in its commands', with
// the name of its value.
func helpFlags(t *testing.T, program string, command ...string) map[string]string {
	out, err := harness.Command(t, program, append(command, "-help")...).Output()
	harness.Check(t, err)
	flags := map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^  -([\w-]+(?:, -[\w-]+)*)(?: (\S+))?`).FindAllStringSubmatch(string(out), -1) {
		for name := range strings.SplitSeq(row[1], ", -") {
			flags[name] = row[2]
		}
	}
	if _, commands, found := strings.Cut(string(out), "\nCommands:\n"); found && command == nil {
		commands, _, _ = strings.Cut(commands, "\n\n")
		for line := range strings.Lines(commands) {
			for name, value := range helpFlags(t, program, strings.Fields(line)[0]) {
				flags[name] = value
			}
		}
	}
	return flags
}

func TestStagesMatchHelp(t *testing.T) {
	for _, program := range programs() {
		if program == "mcp-cfg" || program == "mcp-http" {
			continue // no client starts these with paths
		}
		t.Run(program, func(t *testing.T) {
			i := slices.IndexFunc(install.Stages, func(s install.Stage) bool { return s.Name == program })
			if i < 0 {
				t.Fatal("lib/clients/install/stages.go has no row for it")
			}
			stage, flags := install.Stages[i], helpFlags(t, program)
			if len(flags) <= len(install.CommonSwitches) {
				t.Fatalf("-help shows only %v", flags)
			}
			for name, value := range flags { // the table may also have flags that help hides
				if want := value == "FILE" || value == "DIR" || value == "PATH"; slices.Contains(stage.Paths, name) != want {
					t.Errorf("-%s %s: in lib/clients/install/stages.go, its being in Paths should be %v", name, value, want)
				}
				if want := value == ""; slices.Contains(slices.Concat(stage.Switches, install.CommonSwitches), name) != want {
					t.Errorf("-%s %s: in lib/clients/install/stages.go, its being in Switches should be %v", name, value, want)
				}
			}
		})
	}
}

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
		return &mcp.CallToolResult{}, nil, nil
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
