package child

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// endGroup ends the tree of leader by force: Windows has no TERM.
func endGroup(leader *os.Process, _ time.Duration) {
	// The handle, which fails once the process is reaped, keeps its id from being reused.
	_ = leader.WithHandle(func(uintptr) {
		_ = exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(leader.Pid)).Run()
	})
	_ = leader.Kill()
}

func exitCode(state *os.ProcessState) int { return state.ExitCode() }

// Watch does nothing on Windows.
func Watch(int) (unwatch func()) { return func() {} }

// StopWatching does nothing on Windows.
func StopWatching() {}
