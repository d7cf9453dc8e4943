//go:build unix

package proc

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// A Group is a started command and its descendants.
type Group struct {
	leader  *os.Process
	unwatch func()
}

// Start starts cmd as the leader of a new group. If cmd has a SysProcAttr, that
// must make it one. The caller waits for cmd, and calls End or Release.
func Start(cmd *exec.Cmd) (*Group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = newGroup()
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &Group{leader: cmd.Process, unwatch: watch(cmd.Process.Pid)}, nil
}

// Signal sends sig to every process of the group. It fails if none is left.
func (g *Group) Signal(sig syscall.Signal) error { return syscall.Kill(-g.leader.Pid, sig) }

// Kill ends every process of the group at once.
func (g *Group) Kill() {
	_ = g.Signal(syscall.SIGKILL)
	_ = g.leader.Kill() // it may have left the group
}

// End sends TERM to the group, and KILL to what is left after grace.
func (g *Group) End(grace time.Duration) {
	defer g.Release()
	if g.Signal(syscall.SIGTERM) != nil {
		_ = g.leader.Kill() // it has left the group, or more likely is gone
		return
	}
	// Only a parent can wait for a process, so the others are polled.
	deadline := time.Now().Add(grace)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		time.Sleep(pause)
		if g.Signal(0) != nil {
			return
		}
	}
	g.Kill()
}

// Release lets what is left of the group outlive us.
func (g *Group) Release() { g.unwatch() }

// Detach makes cmd start in a session of its own, out of reach of the signals
// that our process group or terminal gets.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// ControlByStdout makes the standard output of a detached cmd its controlling terminal.
func ControlByStdout(cmd *exec.Cmd) { cmd.SysProcAttr.Setctty, cmd.SysProcAttr.Ctty = true, 1 }

// Shell returns a command that gives line to the system's shell.
func Shell(line string) *exec.Cmd { return exec.Command("/bin/sh", "-c", line) }

// Alive reports whether a process with this id exists.
func Alive(pid int) bool { return syscall.Kill(pid, 0) != syscall.ESRCH }

// ExitCode returns a process's exit status as a shell would give it.
func ExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
