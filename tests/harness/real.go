package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// NPM returns the path of a program of tests/package.json. They need Node 22 or later.
func NPM(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "tests", "node_modules", ".bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run 'npm install' in tests/", err)
	}
	return path
}

const offlineVariable = "MCPIPE_TEST_OFFLINE"

// Offline runs a top-level test again in a network namespace that has only
// loopback, because other people's programs call home and listen everywhere.
// It reports whether this is that inner run:
//
//	if !harness.Offline(t) {
//		return
//	}
func Offline(t *testing.T) bool {
	t.Helper()
	if os.Getenv(offlineVariable) != "" {
		return true
	}
	args := []string{"--net"}
	if os.Geteuid() != 0 {
		args = append(args, "--map-root-user")
	}
	args = append(args, "sh", "-c", `ip link set lo up && exec "$@"`, "sh",
		os.Args[0], "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd := exec.CommandContext(t.Context(), "unshare", args...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), offlineVariable+"=1"), waitLimit
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	Check(t, err)
	WantIn(t, string(out), "--- PASS: "+t.Name())
	return false
}
