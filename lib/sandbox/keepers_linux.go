package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxIdle is how many keepers wait for another job. Starting one costs more
// than all the rest of a call.
const maxIdle = 4

// keepers holds the sockets on which idle keepers take orders.
type keepers struct {
	mu     sync.Mutex
	idle   []*os.File
	closed bool
}

// start has a keeper run j, and waits until the command runs.
func (k *keepers) start(j job, c Command, ruleset *os.File) (*Process, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	control, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	keeper, err := k.order(cmp.Or(c.Stdin, null), cmp.Or(c.Stdout, null), cmp.Or(c.Stderr, null), far, cmp.Or(ruleset, null))
	far.Close()
	if err != nil {
		control.Close()
		return nil, err
	}
	finish := func(reusable bool) {
		control.Close()
		k.release(keeper, reusable)
	}
	reports := json.NewDecoder(control)
	started := report{Error: "the sandbox's helper ended early"}
	if body, err := json.Marshal(j); err == nil {
		_, _ = control.Write(body)
		_ = reports.Decode(&started)
	}
	if started.Error != "" {
		finish(false)
		if started.Error == errNotDisowned.Error() {
			return nil, errNotDisowned
		}
		return nil, errors.New(started.Error)
	}
	return &Process{control: control, wait: sync.OnceValue(func() Exit {
		ended := report{Exit: Exit{Code: 128 + int(syscall.SIGKILL)}} // if the keeper itself is killed
		finish(reports.Decode(&ended) == nil)
		return ended.Exit
	})}, nil
}

// order sends a job's files to an idle keeper, or else to a new one.
func (k *keepers) order(files ...*os.File) (*os.File, error) {
	defer runtime.KeepAlive(files)
	var fds []int
	for _, f := range files {
		fds = append(fds, int(f.Fd())) // which also makes it blocking, as commands expect
	}
	for {
		keeper, fresh, err := k.take()
		if err != nil {
			return nil, err
		}
		if err = unix.Sendmsg(int(keeper.Fd()), []byte{0}, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL); err == nil {
			return keeper, nil
		}
		keeper.Close()
		if fresh {
			return nil, err
		}
	}
}

func (k *keepers) take() (keeper *os.File, fresh bool, err error) {
	k.mu.Lock()
	if last := len(k.idle) - 1; last >= 0 {
		keeper, k.idle = k.idle[last], k.idle[:last]
	}
	k.mu.Unlock()
	if keeper != nil {
		return keeper, false, nil
	}
	keeper, err = newKeeper()
	return keeper, true, err
}

func (k *keepers) release(keeper *os.File, reusable bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if reusable && !k.closed && len(k.idle) < maxIdle {
		k.idle = append(k.idle, keeper)
	} else {
		keeper.Close()
	}
}

func (k *keepers) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, keeper := range k.idle {
		keeper.Close()
	}
	k.idle, k.closed = nil, true
}

// newKeeper executes this program again. It exits once the socket is closed.
func newKeeper() (*os.File, error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	cmd := exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName}, Env: []string{}, Dir: "/", ExtraFiles: []*os.File{far},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // it must outlive a signal to our group
	}
	if err := cmd.Start(); err != nil {
		near.Close()
		return nil, err
	}
	go func() { _ = cmd.Wait() }()
	return near, nil
}

func socketPair() (near, far *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "keeper"), nil
}
