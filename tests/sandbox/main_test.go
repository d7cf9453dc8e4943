//go:build linux

package sandbox_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"mcpipe/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "mcp-exec", "mcp-filter", "mcp-http", "mcp-sse") }

// shell is a command that runs its operand as a script.
const shell = `#!/bin/sh
case $1 in --help) printf 'Usage: do [OPTION]... SCRIPT\n\nOptions:\n  -q, --quiet  say nothing\n  --help  show this\n'; exit; esac
eval "$1"
`

// A machine is one user's scratch HOME, with a project in it, under one sandbox.
type machine struct {
	*testing.T
	backend          string
	uid              int
	root, home, work string
}

func newMachine(t *testing.T, backend string, uid int) machine {
	root, err := os.MkdirTemp("", "machine") // unlike t.TempDir, within another user's reach
	harness.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(root) })
	m := machine{t, backend, uid, root, root + "/home", root + "/home/project"}
	m.write("../secret", "decoy")
	m.write("../bin/do", shell)
	m.write("file", "b\na\n")
	for _, name := range []string{"mcp-exec", "mcp-filter"} {
		program, err := os.ReadFile(harness.Program(name))
		harness.Check(t, err)
		m.write("../../programs/"+name, string(program))
	}
	return m
}

// everyUser runs test as the current user and, if that is root, as another.
func everyUser(t *testing.T, test func(machine), backends ...string) {
	for _, backend := range backends {
		t.Run(backend, func(t *testing.T) { test(newMachine(t, backend, os.Geteuid())) })
		if harness.CanChangeUser() {
			t.Run(backend+"-ordinary", func(t *testing.T) { test(newMachine(t, backend, harness.Nobody)) })
		}
	}
}

func (m machine) write(name, text string) {
	path := filepath.Join(m.work, name)
	harness.Check(m, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Check(m, os.WriteFile(path, []byte(text), 0o755))
}

// command runs as the machine's user, who is given all its files.
func (m machine) command(name string, args ...string) *exec.Cmd {
	cmd := harness.Command(m, name, args...)
	cmd.Dir = m.work
	cmd.Env = append(harness.Env(m.home), "TMPDIR="+m.root, "TOKEN=decoy")
	if m.uid != os.Geteuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(m.uid), Gid: uint32(m.uid)}}
		harness.Check(m, filepath.WalkDir(m.root, func(path string, _ fs.DirEntry, _ error) error {
			return os.Lchown(path, m.uid, m.uid)
		}))
	}
	return cmd
}

func (m machine) exec(args ...string) *exec.Cmd {
	return m.command(m.root+"/programs/mcp-exec", append([]string{"-sandbox", m.backend, "-no-man"}, args...)...)
}

func (m machine) serve(args ...string) *harness.Session { return harness.Start(m, m.exec(args...)) }

func (m machine) call(s *harness.Session, tool, arguments string) gjson.Result {
	m.Helper()
	reply := s.Ask(harness.Call("1", tool, arguments))
	if !reply.Get("result.structuredContent.exit_code").Exists() {
		m.Fatalf("%s %s did not run: %s", tool, arguments, reply.Raw)
	}
	return reply.Get("result.structuredContent")
}

func (m machine) prints(s *harness.Session, tool, arguments, want string) {
	m.Helper()
	if r := m.call(s, tool, arguments); r.Get("exit_code").Int() != 0 || !strings.Contains(r.Get("stdout").Str, want) {
		m.Errorf("%s %s: want %q, got %s", tool, arguments, want, r.Raw)
	}
}

func (m machine) fails(s *harness.Session, tool, arguments, hint string) {
	m.Helper()
	if r := m.call(s, tool, arguments); r.Get("exit_code").Int() == 0 || !strings.Contains(r.Get("hint").Str, hint) {
		m.Errorf("%s %s: want a failure with the hint %q, got %s", tool, arguments, hint, r.Raw)
	}
}
