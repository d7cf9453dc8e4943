//go:build unix

package child

import (
	"os"
	"syscall"
	"time"
)

// endGroup ends what is left of the process group that leader leads.
func endGroup(leader *os.Process, grace time.Duration) {
	group := -leader.Pid
	if syscall.Kill(group, syscall.SIGTERM) != nil {
		_ = leader.Kill() // it has left the group, or more likely is gone
		return
	}
	// Only a parent can wait for a process, so the others are polled.
	deadline := time.Now().Add(grace)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		if time.Sleep(pause); syscall.Kill(group, 0) != nil {
			return
		}
	}
	_ = syscall.Kill(group, syscall.SIGKILL)
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
