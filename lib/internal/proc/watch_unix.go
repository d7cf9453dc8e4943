//go:build unix

package proc

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"

	"mcpipe/lib/internal/diag"
)

// watchScript keeps a list of process groups, and ends those that are on it
// when its input closes, which happens however we die. It is given only
// numbers. A shell takes a third of the memory that a copy of ourselves would.
const watchScript = `groups=' '
while read -r sign id; do
	case $sign in
	+) groups="$groups$id " ;;
	-) groups="${groups%% $id *} ${groups#* $id }" ;;
	esac
done
signal() {
	left=1
	for id in $groups; do kill -s "$1" -- "-$id" && left=0; done
	return $left
}
signal TERM || exit 0
for _ in 1 2 3 4 5 6 7 8 9 10; do
	command -p sleep 0.1
	signal 0 || exit 0
done
signal KILL`

var watcher struct {
	sync.Mutex
	cmd   *exec.Cmd      // nil until the first watch
	input io.WriteCloser // nil if it could not start
}

// watch has the process group that pid leads ended if we die, even by SIGKILL,
// before unwatch is called.
func watch(pid int) (unwatch func()) {
	tell("+", pid)
	return sync.OnceFunc(func() { tell("-", pid) })
}

func tell(sign string, pid int) {
	watcher.Lock()
	defer watcher.Unlock()
	if watcher.cmd == nil {
		startWatcher()
	}
	if watcher.input != nil {
		fmt.Fprintln(watcher.input, sign, pid)
	}
}

func startWatcher() {
	// A session of its own keeps it out of signals sent to our group.
	watcher.cmd = &exec.Cmd{
		Path: "/bin/sh", Args: []string{"mcpipe-watcher", "-c", watchScript},
		Env: []string{}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	input, err := watcher.cmd.StdinPipe()
	if err == nil {
		err = watcher.cmd.Start()
	}
	if err != nil {
		diag.Printf("processes may outlive a SIGKILL of this one: %v", err)
		return
	}
	watcher.input = input
}

// StopWatching ends the watcher, and any group that it still watches, as the
// program's last act.
func StopWatching() {
	watcher.Lock()
	defer watcher.Unlock()
	if watcher.input != nil {
		watcher.input.Close()
		_ = watcher.cmd.Wait()
		watcher.input = nil
	}
}
