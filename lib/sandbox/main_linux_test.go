package sandbox

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/supervisor"
)

func TestMain(m *testing.M) {
	Enter()
	if len(os.Args) > 1 && os.Args[1] == "attempt" {
		attemptAll(os.Args[2:])
		syscall.Exit(0)
	}
	diag.Silence()
	programFolders = nil // root would search all of /usr for each sandbox under Landlock
	os.Exit(m.Run())
}

// A scene is a scratch HOME with a working folder in it, and one backend.
type scene struct {
	*testing.T
	backend    Backend
	home, work string
}

func newScene(t *testing.T, b Backend) scene {
	home, _ := fspath.Resolve(t.TempDir())
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "MCPIPE_PROTECT", "GIT_CONFIG_GLOBAL"} {
		t.Setenv(name, "")
	}
	t.Setenv("PATH", "/usr/bin:/bin")
	s := scene{t, b, home, home + "/work"}
	write(t, s.home+"/secret", "decoy", 0o644)
	write(t, s.work+"/file", "text", 0o644)
	return s
}

// each runs test under each backend that this machine has.
func each(t *testing.T, test func(scene), backends ...Backend) {
	for _, b := range backends {
		t.Run(string(b), func(t *testing.T) { test(newScene(t, b)) })
	}
}

func both(t *testing.T, test func(scene)) { each(t, test, Landlock, Namespaces) }

// everyABI is both, and Landlock as older kernels have it.
func everyABI(t *testing.T, test func(scene)) {
	both(t, test)
	defer func(abi int) { maxABI = abi }(maxABI)
	for _, maxABI = range []int{1, supervisor.ABIRefer, supervisor.ABITruncate, supervisor.ABIIoctl, supervisor.ABIScopes} {
		t.Run(fmt.Sprint("abi", maxABI), func(t *testing.T) { test(newScene(t, Landlock)) })
	}
}

func (s scene) try(c Config) (*Sandbox, error) {
	c.Backend, c.Dir = s.backend, filepath.Join(s.work, c.Dir)
	box, err := New(c)
	if err == nil {
		s.Cleanup(func() { check(s.T, box.Close()) })
	} else if strings.Contains(err.Error(), ErrUnavailable.Error()) {
		s.Skip(err) // tests/sandbox insists on both
	}
	return box, err
}

func (s scene) open(c Config) *Sandbox {
	s.Helper()
	box, err := s.try(c)
	check(s.T, err)
	return box
}

func (s scene) start(box *Sandbox, argv ...string) (*Process, *os.File) {
	s.Helper()
	return s.startAs(Call, box, argv...)
}

func (s scene) startAs(kind Kind, box *Sandbox, argv ...string) (*Process, *os.File) {
	s.Helper()
	r, w, err := os.Pipe()
	check(s.T, err)
	defer w.Close()
	p, err := box.Start(Command{Argv: argv, Kind: kind, Stdout: w, Stderr: w})
	check(s.T, err)
	s.Cleanup(func() { p.Kill(); p.Wait(); r.Close() })
	return p, r
}

// run returns only when every holder of the output has gone.
func (s scene) run(box *Sandbox, argv ...string) (string, Exit) {
	s.Helper()
	p, r := s.start(box, argv...)
	out, _ := io.ReadAll(r)
	return strings.TrimSpace(string(out)), p.Wait()
}

func (s scene) prints(box *Sandbox, script, want string) {
	s.Helper()
	if out, exit := s.run(box, "/bin/sh", "-c", script); out != want || exit.Code != 0 {
		s.Errorf("%s: exit %d and %q, want %q", script, exit.Code, out, want)
	}
}

func (s scene) refuses(box *Sandbox, scripts ...string) {
	s.Helper()
	s.refusesAs(Call, box, scripts...)
}

func (s scene) refusesAs(kind Kind, box *Sandbox, scripts ...string) {
	s.Helper()
	script := `for each; do if (eval "$each") >/dev/null 2>&1; then echo "allowed: $each"; fi; done`
	p, r := s.startAs(kind, box, append([]string{"/bin/sh", "-c", script, "sh"}, scripts...)...)
	if out, _ := io.ReadAll(r); len(out) > 0 || p.Wait().Code > 1 {
		s.Errorf("%+v: %s", p.Wait(), out)
	}
}

func write(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), mode))
	return path
}

func gitFolder(t *testing.T, dir string) {
	for _, name := range []string{"HEAD", "objects/x", "hooks/a.sample", "info/exclude"} {
		write(t, filepath.Join(dir, name), name, 0o644)
	}
	write(t, dir+"/config", "[core]\n", 0o644)
}

// replace writes a file as editors and git do.
func replace(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.Rename(write(t, path+".new", text, 0o644), path))
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
