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

func TestCallersAreKeptApart(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_STATE_HOME", base)
	for caller, want := range map[string]string{
		"": "f", "ann@b": "callers/ann@b/f", "Ann": "callers/%41nn/f", "../x": "callers/%2E%2E%2Fx/f",
	} {
		t.Setenv(state.CallerVariable, caller)
		if got, _ := state.Path("f"); got != filepath.Join(base, "mcpipe", want) {
			t.Errorf("%q has %s", caller, got)
		}
		if got := state.Roots()[0]; got != filepath.Join(base, "mcpipe") {
			t.Errorf("%q has the root %s", caller, got)
		}
	}
}

func TestLockHasOneHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	unlock, err := state.Lock(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	if second, err := state.TryLock(path); second != nil || err != nil {
		t.Fatalf("it was taken twice (%v)", err)
	}
	unlock()
	unlock, err = state.TryLock(path)
	if unlock == nil {
		t.Fatalf("it was not released (%v)", err)
	}
	unlock()
}
