package sandbox

import (
	"os"
	"syscall"
)

func ownSession(bool) *syscall.SysProcAttr { return nil }

func signalGroup(leader *os.Process, _ syscall.Signal) { _ = leader.Kill() }
