//go:build !linux

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/creack/pty"

	"mcpipe/lib/internal/proc"
	"mcpipe/lib/sandbox/guard"
	"mcpipe/lib/sandbox/supervisor"
)

// backends are those of this system, best first.
var backends = []Backend{Seatbelt}

// Enter readies a program to use this package. Only Linux has a supervisor.
func Enter() { entered = true }

// An enforcer holds what the chosen backend needs for each command.
type enforcer struct {
	paths   guard.Paths
	private privateSearch
}

func (*enforcer) close() {}

func checkLimits(l Limits) error {
	if l != (Limits{}) {
		return errors.New("resource limits are enforced only on Linux: remove resource_limits, or run under mcp-docker")
	}
	return nil
}

// try readies s.backend and runs a trial in it, or says why it does not work here.
func (s *Sandbox) try() error {
	s.makeBase()
	switch {
	case s.backend == None:
		return nil
	case runtime.GOOS == "windows":
		return errors.New("mcpipe has no sandbox for Windows: run mcp-exec in WSL, or in a container with mcp-docker")
	case s.backend != Seatbelt:
		return fmt.Errorf("%s exists only on Linux", s.backend)
	case !isProgram(sandboxExec):
		return fmt.Errorf("this system has no %s; mcp-docker can run commands in a container", sandboxExec)
	}
	argv := append(s.seatbelt(s.base, guard.Paths{}, Call), "/usr/bin/true")
	if complaint, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("seatbelt cannot be used (%w: %s); it cannot start within another sandbox",
			err, strings.TrimSpace(string(complaint)))
	}
	return nil
}

func (s *Sandbox) revive() {}

func (s *Sandbox) enforce(v *view, paths guard.Paths) error {
	if !s.config.forHelp { // no model chooses what help reads
		s.enforcer.private.hide(v, os.Geteuid() == 0)
	}
	v.simplify()
	s.enforcer.paths = paths
	return nil
}

func (s *Sandbox) describe() string {
	return sandboxExec + " confines files, network and signals; commands have no loopback, -host or resource limits"
}

// OpenTerminal returns the two ends of a new pseudo-terminal. The second is for a command.
func (s *Sandbox) OpenTerminal() (control, terminal *os.File, err error) { return pty.Open() }

func (s *Sandbox) start(c Command) (started, error) {
	argv := c.Argv
	if s.backend == Seatbelt {
		argv = append(s.seatbelt(s.view, s.enforcer.paths, c.Kind), argv...)
		argv[len(argv)-len(c.Argv)] = developerTool(c.Argv[0])
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	cmd := &exec.Cmd{
		Path: argv[0], Args: argv, Dir: c.Dir, Env: c.Env,
		Stdin: cmp.Or(c.Stdin, null), Stdout: cmp.Or(c.Stdout, null), Stderr: cmp.Or(c.Stderr, null),
	}
	proc.Detach(cmd)
	if c.Terminal {
		proc.ControlByStdout(cmd)
	}
	group, err := proc.Start(cmd)
	if err != nil {
		return nil, err
	}
	return startedGroup{cmd, group}, nil
}

// A startedGroup is a command with its process group, which outlives neither the command nor us.
type startedGroup struct {
	cmd   *exec.Cmd
	group *proc.Group
}

func (g startedGroup) Signal(sig syscall.Signal) { _ = g.group.Signal(sig) }

func (g startedGroup) Wait() supervisor.Exit {
	defer g.group.Release()
	_ = g.cmd.Wait() // ProcessState says how it ended
	g.group.Kill()
	if g.cmd.ProcessState == nil {
		return supervisor.Exit{Code: 1}
	}
	return supervisor.Exit{Code: proc.ExitCode(g.cmd.ProcessState)}
}
