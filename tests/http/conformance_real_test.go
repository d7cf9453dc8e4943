//go:build real

package http_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	h "mcpipe/tests/harness"
)

func init() {
	programs = append(programs, "mcp-sse", "./tests/http/oneera", "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
}

var headerScenarios = []string{"http-header-validation", "http-custom-header-server-validation"}

func TestRealConformance(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	conform(t, "2025-11-25", required(t, "2025-11-25", 30), nil, "--", "everything-server")
	conform(t, "2026-07-28", append(required(t, "2026-07-28", 37), headerScenarios...), nil, "--", "everything-server")
}

func TestRealConformanceOfAnOldServer(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	conform(t, "2026-07-28", append(required(t, "2026-07-28", 37), headerScenarios...), map[string]string{
		"input-required-result-basic-elicitation":       "it wants the server's own key for a question, which an old server's request does not carry",
		"input-required-result-ignore-extra-params":     "it answers under such a key a question that was never put",
		"input-required-result-multiple-input-requests": "it wants three questions in one round, and an old server does not say when it has asked its last",
	}, "-modern", "--", "oneera", "old", "everything-server")
}

func TestRealConformanceOfANewServer(t *testing.T) {
	if !h.Offline(t) {
		return
	}
	const why = "the tool asks by a request of its own, which the server refuses to send in the new era"
	conform(t, "2025-11-25", required(t, "2025-11-25", 30), map[string]string{
		"tools-call-sampling": why, "tools-call-elicitation": why, "elicitation-sep1034-defaults": why, "elicitation-sep1330-enums": why,
	}, "--", "oneera", "new", "everything-server")
}

// required returns the scenarios that the suite requires of a server.
func required(t *testing.T, revision string, want int) []string {
	text, err := os.ReadFile(filepath.Join(h.Root(), "tests/node_modules/@modelcontextprotocol/conformance/requirements", revision+".yaml"))
	h.Check(t, err)
	var requirements struct{ Server []string }
	h.Check(t, yaml.Unmarshal(text, &requirements))
	same(t, "the number of scenarios", len(requirements.Server), want)
	return requirements.Server
}

// conform runs each scenario against a new mcp-http. Just the exceptions must fail.
func conform(t *testing.T, revision string, scenarios []string, exceptions map[string]string, args ...string) {
	t.Run(revision, func(t *testing.T) {
		for _, scenario := range scenarios {
			t.Run(scenario, func(t *testing.T) {
				t.Parallel()
				cmd := h.Command(t, h.NPM(t, "conformance"), "server", "--url", serve(t, args...).base+"/mcp",
					"--scenario", scenario, "--spec-version", revision, "-o", "out")
				out, _ := cmd.CombinedOutput() // the checks tell more than the status
				files, _ := filepath.Glob(filepath.Join(cmd.Dir, "out", "*", "checks.json"))
				if len(files) != 1 {
					t.Fatalf("no checks were written:\n%s", out)
				}
				text, err := os.ReadFile(files[0])
				h.Check(t, err)
				passed := gjson.GetBytes(text, `#(status="SUCCESS")#|#`).Int()
				var faults []string
				for _, status := range []string{"FAILURE", "WARNING"} {
					for _, check := range gjson.GetBytes(text, `#(status="`+status+`")#`).Array() {
						faults = append(faults, check.Get("id").Str+": "+check.Get("errorMessage").Str)
					}
				}
				switch why, excepted := exceptions[scenario]; {
				case excepted && faults == nil:
					t.Error("the scenario passes, so it is no exception")
				case excepted:
					t.Logf("an exception: %s", why)
				case faults != nil || passed == 0:
					t.Errorf("%d checks passed, and these did not:\n%s", passed, strings.Join(slices.Compact(faults), "\n"))
				}
			})
		}
	})
}
