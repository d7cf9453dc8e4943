//go:build !linux

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"mcpipe/lib/internal/proc"
)

// Enter readies a program to use this package. Only Linux needs a helper.
func Enter() { entered = true }

// A Process is a running command with its process group, which outlives
// neither the command nor us. Its methods are safe for concurrent use.
type Process struct {
	group *proc.Group
	wait  func() Exit
}

// Signal sends sig to the command and its process group.
func (p *Process) Signal(sig syscall.Signal) { _ = p.group.Signal(sig) }

// Kill ends the command and its process group.
func (p *Process) Kill() { p.Signal(syscall.SIGKILL) }

// Wait returns once the command has ended and what it left has been killed.
func (p *Process) Wait() Exit { return p.wait() }

type starter struct{}

func (starter) close() {}

// programs returns the executables that confinement itself rests on.
func (starter) programs() []string {
	self, _ := os.Executable()
	return []string{self}
}

func preferred(bool) []Backend { return []Backend{Seatbelt} }

func checkLimits(l Limits) error {
	if l != (Limits{}) {
		return errors.New("resource limits are enforced only on Linux: remove resource_limits, or run under mcp-docker")
	}
	return nil
}

// probe says why s.backend does not work here, if it does not.
func (s *Sandbox) probe() error {
	if s.backend != Seatbelt || !isProgram(sandboxExec) {
		return fmt.Errorf("%s does not exist on %s (mcp-docker can run the command in a container)", s.backend, runtime.GOOS)
	}
	return nil
}

func (s *Sandbox) describe() string { return sandboxExec + " confines files, network and signals" }

func (s *Sandbox) start(c Command) (*Process, error) {
	argv := c.Argv
	if s.backend == Seatbelt {
		argv = append(s.seatbelt(c.Terminal), argv...)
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
	p := &Process{group: group}
	p.wait = sync.OnceValue(func() Exit {
		defer group.Release()
		_ = cmd.Wait() // ProcessState says how it ended
		group.Kill()
		if cmd.ProcessState == nil {
			return Exit{Code: 1}
		}
		return Exit{Code: proc.ExitCode(cmd.ProcessState)}
	})
	return p, nil
}
