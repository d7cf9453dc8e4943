package cfg_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mcpipe/lib/chain"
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
			i := slices.IndexFunc(chain.Stages, func(s chain.Stage) bool { return s.Name == program })
			if i < 0 {
				t.Fatal("lib/chain/stages.go has no row for it")
			}
			const path, bare = "in Paths", "in Switches"
			table, help := map[string]string{}, map[string]string{}
			for _, name := range chain.Stages[i].Paths {
				table[name] = path
			}
			for _, name := range slices.Concat(chain.Stages[i].Switches, chain.CommonSwitches) {
				table[name] = bare
			}
			for name, value := range helpFlags(t, program) {
				switch value {
				case "FILE", "DIR", "PATH":
					help[name] = path
				case "":
					help[name] = bare
				}
			}
			if diff := cmp.Diff(table, help); diff != "" {
				t.Errorf("lib/chain/stages.go (-) differs from -help (+):\n%s", diff)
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
