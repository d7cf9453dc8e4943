//go:build unix

package remote

import (
	"context"
	"os/exec"
	"syscall"
)

// shell returns a command that ends with ctx, and so does all that it has started.
// With no terminal a prompt fails at once, where in the background it would hang.
func shell(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
