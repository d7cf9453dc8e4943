package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// attemptAll runs in the sandbox. It tries what a shell cannot on the test's
// own decoys, and prints the name of each attempt that succeeds.
func attemptAll(args []string) {
	file, socket, tcp := args[0], args[1], args[2]
	pid, _ := strconv.Atoi(args[3])
	fd, _ := unix.Open(file, unix.O_RDONLY, 0)
	errorOf := func(_ any, err error) error { return err }
	for _, a := range []struct {
		name string
		err  error
	}{
		{"read", errorOf(os.ReadFile(file))},
		{"truncate", os.Truncate(file, 0)},
		{"open-truncate", errorOf(unix.Open(file, unix.O_RDONLY|unix.O_TRUNC, 0))},
		{"chmod", unix.Chmod(file, 0o600)},
		{"fchmod", unix.Fchmod(fd, 0o600)},
		{"chown", unix.Chown(file, os.Getuid(), os.Getgid())},
		{"utimes", unix.Utimes(file, nil)},
		{"xattr", unix.Setxattr(file, "user.x", nil, 0)},
		{"chattr", unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, 0x80040)},
		{"link", os.Link(file, os.Getenv("HOME")+"/link")},
		{"stream-pair", errorOf(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))},
		{"unix", errorOf(net.Dial("unix", socket))},
		{"abstract", errorOf(net.Dial("unix", "@"+socket))},
		{"tcp", errorOf(net.Dial("tcp", tcp))},
		{"signal", unix.Kill(pid, 0)},
		{"thread-signal", unix.Tgkill(pid, pid, 0)},
		{"signal-self", unix.Kill(os.Getpid(), 0)},
		{"environ", errorOf(os.ReadFile("/proc/" + args[3] + "/environ"))},
		{"prlimit", unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)},
		{"renice", unix.Setpriority(unix.PRIO_PROCESS, pid, 19)},
	} {
		if a.err == nil {
			fmt.Print(a.name, " ")
		}
	}
}

func (s scene) attempt(c Config) string {
	// Short, since a socket's path is limited.
	dir, err := os.MkdirTemp("", "s")
	check(s.T, err)
	defer os.RemoveAll(dir)
	var address string
	for _, a := range [][2]string{{"unix", dir + "/s"}, {"unix", "@" + dir + "/s"}, {"tcp", "127.0.0.1:0"}} {
		l, err := net.Listen(a[0], a[1])
		check(s.T, err)
		defer l.Close()
		address = l.Addr().String()
	}
	decoy := exec.Command("sleep", "600")
	check(s.T, decoy.Start())
	defer func() { _ = decoy.Process.Kill(); _ = decoy.Wait() }()

	self, err := os.Executable()
	check(s.T, err)
	c.Commands, c.Read = []string{self}, []string{dir}
	out, _ := s.run(s.open(c), self, "attempt", s.work+"/file", dir+"/s", address, strconv.Itoa(decoy.Process.Pid))
	return out
}

func TestSystemCalls(t *testing.T) {
	everyABI(t, func(s scene) {
		if got, want := s.attempt(Config{}), "read stream-pair signal-self"; got != want {
			s.Errorf("allowed %q, want %q", got, want)
		}
	})
}

// Namespaces alone keep the host's sockets closed, as on a kernel with no Landlock.
func TestSocketsWithoutLandlock(t *testing.T) {
	defer func(abi int) { maxABI = abi }(maxABI)
	maxABI = 0
	s := newScene(t, Namespaces)
	if got := s.attempt(Config{}) + ", " + s.attempt(Config{Net: true}); got != "read stream-pair signal-self, read stream-pair tcp signal-self" {
		t.Errorf("allowed %q", got)
	}
}

func TestNetOpensOnlyTheInternet(t *testing.T) {
	both(t, func(s scene) {
		if got, want := s.attempt(Config{Net: true}), "read stream-pair tcp signal-self"; got != want {
			s.Errorf("allowed %q, want %q", got, want)
		}
	})
}

// Without a sandbox the attempts succeed, so their failure in one means something.
func TestAttemptsAreSound(t *testing.T) {
	got := strings.Fields(newScene(t, None).attempt(Config{}))
	if len(got) < 18 { // of 20: not every file system has attributes
		t.Errorf("only %q succeed unconfined", got)
	}
}
