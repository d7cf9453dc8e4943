package state_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpipe/lib/internal/state"
)

func TestWhatIsNoStoredFileIsNotRead(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge")
	if err := state.Save(huge, 1, "x"); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(huge, 65<<20); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{huge, os.DevNull} {
		if _, err := state.Load[string](path, 1); err == nil || !strings.Contains(err.Error(), "plain file of at most 64 MiB") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
