//go:build real

package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	h "mcpipe/tests/harness"
)

func TestRealScriptsPassTheirLinters(t *testing.T) {
	shell(t, `actionlint; shellcheck --severity=warning .ci/* .release/dist .release/install.sh .release/p* .release/completion.bash $(find examples -name '*.sh')`)
}

// TestRealReleaseWorkflow runs the workflow's own commands on a tagged clone, for one
// system. They meet a gh that only notes its arguments.
func TestRealReleaseWorkflow(t *testing.T) {
	var workflow struct {
		Jobs struct {
			Release struct {
				Steps []struct {
					Run string
					Env map[string]string
				}
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(h.Root(), ".github", "workflows", "release.yml"))
	h.Check(t, err)
	h.Check(t, yaml.Unmarshal(text, &workflow))
	clone, forge := filepath.Join(t.TempDir(), "clone"), t.TempDir()
	shell(t, `git clone -q "file://$PWD" "$1"; git -C "$1" tag "$2"`, clone, version)
	h.Check(t, os.WriteFile(filepath.Join(forge, "gh"), []byte("#!/bin/sh\necho \"$GH_TOKEN $*\" >published\n"), 0o755))
	expand := strings.NewReplacer("${{ github.server_url }}", "https://forge.example", "${{ github.repository }}", "us/mcpipe",
		"${{ github.ref_name }}", version, "${{ github.token }}", "token")
	for _, step := range workflow.Jobs.Release.Steps {
		if step.Run == "" || step.Run == "make test" { // which has just been run here
			continue
		}
		cmd := exec.CommandContext(t.Context(), "bash", "-ec", step.Run)
		cmd.Dir, cmd.Env = clone, append(os.Environ(), "GITHUB_REF_NAME="+version, "TARGETS=linux/"+runtime.GOARCH, "PATH="+forge+":"+os.Getenv("PATH"))
		for name, value := range step.Env {
			cmd.Env = append(cmd.Env, name+"="+expand.Replace(value))
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", step.Run, err, out)
		}
	}
	out, err := user(t, "", `cd "$1"; cat published; grep ^published= dist/install.sh`, clone)
	h.Check(t, err)
	for _, want := range []string{"token release create " + version, "dist/SHA256SUMS", "dist/install.sh", ".deb", ".tar.gz",
		"published=https://forge.example/us/mcpipe/releases/download/" + version} {
		h.WantIn(t, out, want)
	}
}
