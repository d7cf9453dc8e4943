// Package proc starts processes so that they, and all that they start, can be
// ended as one: a process group on Unix, and a job object on Windows. A group
// also ends when this process dies, even by SIGKILL.
//
// Start with [Start], or with [Run] for a command that runs to its end.
package proc

import (
	"context"
	"os/exec"
	"path/filepath"

	"mcpipe/lib/internal/diag"
)

// Run runs cmd in a new session, and waits for it. If ctx ends first, its whole
// group is killed. What a command leaves running when it exits by itself is left
// alone, since that may be a daemon such as a credential agent.
//
// The session has no terminal. So a prompt fails at once, where it would hang.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	Detach(cmd)
	group, err := Start(cmd)
	if err != nil {
		return err
	}
	defer group.Release()
	diag.Debugf("started %s as process %d", filepath.Base(cmd.Path), cmd.Process.Pid)
	stop := context.AfterFunc(ctx, group.Kill)
	defer stop()
	return cmd.Wait()
}
