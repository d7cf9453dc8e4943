package harness

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// Nobody is the user as whom root tries what an ordinary user would.
const Nobody = 65534

// CanChangeUser reports whether we can start a process as [Nobody]. Root in a sandbox cannot.
func CanChangeUser() bool {
	return os.Geteuid() == 0 && starts(&syscall.SysProcAttr{Credential: &syscall.Credential{Uid: Nobody, Gid: Nobody}})
}

// NeedNamespaces skips a test where the system refuses user namespaces, as a sandbox does.
func NeedNamespaces(t testing.TB) {
	t.Helper()
	self := []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	if !starts(&syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS, UidMappings: self}) {
		t.Skip("the system refuses user namespaces")
	}
}

func starts(attr *syscall.SysProcAttr) bool {
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.Dir, cmd.SysProcAttr = "/", attr
	return cmd.Run() == nil
}
