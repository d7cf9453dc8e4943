package sandbox

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// TestOrdinaryUser runs the other tests again without root's rights. Its file
// sorts first, so that they run side by side.
func TestOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the tests already run as an ordinary user")
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("", "ordinary")
	check(t, err)
	defer os.RemoveAll(dir)
	if err := os.Chown(dir, nobody, nobody); err != nil {
		t.Skip("root has no rights here, as in a sandbox: ", err)
	}
	program, err := os.ReadFile(os.Args[0])
	check(t, err)
	timeout := flag.Lookup("test.timeout").Value.String() // an emulated machine needs more than others
	cmd := exec.Command(write(t, dir+"/test", string(program), 0o755), "-test.timeout="+timeout)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir, "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	check(t, cmd.Start())
	t.Parallel()
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
}
