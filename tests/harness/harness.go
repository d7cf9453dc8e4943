// Package harness lets tests use the programs from outside, as users do.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// Root returns the top of the checkout.
func Root() string { return root }

// A test starts in the folder of its package, and may leave it later.
var root = findRoot()

func findRoot() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// prebuilt is a folder that holds every program already. It is for running the
// tests where there is no Go: under Wine, or in a virtual machine.
var prebuilt = os.Getenv("MCPIPE_TEST_BIN")

// coverDir, if set, is where the programs write their coverage data.
var coverDir = os.Getenv("MCPIPE_TEST_COVER")

// Bin returns the folder that [Main] builds into.
func Bin() string {
	if prebuilt != "" {
		return prebuilt
	}
	if coverDir != "" {
		return filepath.Join(Root(), "bin", "test-cover")
	}
	if race() {
		return filepath.Join(Root(), "bin", "test-race")
	}
	return filepath.Join(Root(), "bin", "test")
}

// Program returns the path of a program that [Main] has built.
func Program(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(Bin(), name)
}

// Main is a package's TestMain. It builds the named programs of cmd/ and the
// mock server, with the race detector if the test has it, and runs the tests.
// A name with a slash is a package path from the top of the checkout.
func Main(m *testing.M, programs ...string) {
	if err := build(programs); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func build(programs []string) error {
	if prebuilt != "" {
		return nil
	}
	if err := os.MkdirAll(Bin(), 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(Bin(), ".lock")) // packages are tested side by side
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-tags", "urfave_cli_no_docs", "-ldflags", "-w", "-o", Bin()+"/")
	if race() {
		cmd.Args = append(cmd.Args, "-race")
	} else {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if coverDir != "" {
		cmd.Args = append(cmd.Args, "-cover", "-covermode=atomic", "-coverpkg=mcpipe/...")
	}
	if runtime.GOOS == "windows" {
		programs = append(programs, "./tests/sh")
	}
	for _, name := range append(programs, "./tests/mock") {
		if !strings.Contains(name, "/") {
			name = "./cmd/" + name
		}
		cmd.Args = append(cmd.Args, name)
	}
	cmd.Dir, cmd.Stderr = Root(), os.Stderr
	return cmd.Run()
}

func race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Env returns a whole environment with this HOME and the programs on its PATH.
func Env(home string) []string {
	env := []string{
		"HOME=" + home,
		"PATH=" + Bin() + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
	if coverDir != "" {
		env = append(env, "GOCOVERDIR="+coverDir)
	}
	if runtime.GOOS == "windows" {
		env = append(env,
			"USERPROFILE="+home,
			"APPDATA="+filepath.Join(home, "AppData", "Roaming"),
			"LOCALAPPDATA="+filepath.Join(home, "AppData", "Local"))
		for _, name := range []string{"SystemRoot", "ComSpec", "PATHEXT", "TEMP", "TMP"} {
			env = append(env, name+"="+os.Getenv(name))
		}
	}
	return env
}

// Command returns a command with a scratch HOME and an empty working folder,
// that is killed when the test ends. A built program is found by its name.
func Command(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	if path, err := exec.LookPath(Program(name)); err == nil {
		name = path
	}
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = Env(Scratch(t)), Scratch(t), waitLimit
	return cmd
}

// UnixOnly skips a test on Windows. What names the thing that Windows lacks.
func UnixOnly(t testing.TB, what string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no " + what)
	}
}

// Scratch is t.TempDir for a folder that programs write in. The children of a
// killed one may still be doing so when the test ends.
func Scratch(t testing.TB) string {
	dir, err := os.MkdirTemp("", "mcpipe-test-")
	Check(t, err)
	t.Cleanup(func() { Eventually(t, dir+" was removed", func() bool { return os.RemoveAll(dir) == nil }) })
	return dir
}
