//go:build real && unix

package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	h "mcpipe/tests/harness"
)

func TestRealPagesFitEightyColumns(t *testing.T) {
	h.Check(t, exec.Command("make", "-C", h.Root(), "man").Run())
	for _, source := range glob(t, "man/*.md") {
		name := strings.TrimSuffix(filepath.Base(source), ".md")
		man := exec.Command("man", "-l", filepath.Join(h.Root(), "bin", "man", name))
		man.Env = append(os.Environ(), "MANWIDTH=80", "LC_ALL=C.UTF-8")
		page, err := man.Output()
		h.Check(t, err)
		h.WantIn(t, string(page), "NAME")
		for line := range strings.SplitSeq(string(page), "\n") {
			if width := utf8.RuneCountInString(line); width > 80 {
				t.Errorf("%s has a line of %d columns: %s", name, width, line)
			}
		}
	}
}
