package remote

import (
	"context"
	"errors"
	"os/exec"
	"strconv"
	"syscall"
)

// shell returns a command that ends with ctx, and so does all that it has started.
func shell(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /S /C "` + line + `"`} // it does not read Go's quoting
	cmd.Cancel = func() error {
		return errors.Join(exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(cmd.Process.Pid)).Run(), cmd.Process.Kill())
	}
	return cmd
}
