package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrEnded means that the supervisor has gone, and its commands with it.
var ErrEnded = errors.New("the sandbox's supervisor has ended")

// ErrNoIDMap refuses a Public mount. It takes the host's root, Linux 5.12 and a
// file system that has ID-mapped mounts.
var ErrNoIDMap = errors.New("the system's folders cannot be mounted without owners")

// A Client is our end of one supervisor. It is safe for concurrent use.
type Client struct {
	Listeners []net.Listener // at Setup.Listen; the caller closes them
	Terminals *os.File       // the sandbox's /dev/pts, if it has its own

	cmd  *exec.Cmd
	conn *conn

	sending sync.Mutex
	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan reply // nil once the supervisor has gone
}

// Launch executes the supervisor, in new namespaces if asked, and does not wait for it.
// The caller goes on with [Client.Setup].
func Launch(namespaces, net bool) (*Client, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	far := os.NewFile(uintptr(fds[1]), "supervisor")
	defer far.Close()
	c := &Client{waiting: map[uint64]chan reply{}}
	if c.conn, err = newConn(fds[0]); err != nil {
		return nil, err
	}
	for _, attr := range attempts(namespaces, net) {
		c.cmd = again(attr, far)
		if err = c.cmd.Start(); err == nil {
			return c, nil
		}
	}
	c.conn.socket.Close()
	return nil, errors.Unwrap(err)
}

// again returns the command that executes this program as a supervisor.
func again(attr *syscall.SysProcAttr, files ...*os.File) *exec.Cmd {
	attr.Setsid = true // it must outlive a signal to our group
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{name}, Env: []string{"GOMAXPROCS=2"}, Dir: "/",
		ExtraFiles: files, SysProcAttr: attr,
	}
}

// attempts returns the ways to start a supervisor, best first. Root needs no user
// namespace, and only without one can it make Public mounts.
func attempts(namespaces, net bool) []*syscall.SysProcAttr {
	if !namespaces {
		return []*syscall.SysProcAttr{{}}
	}
	flags := uintptr(unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC)
	if !net {
		flags |= unix.CLONE_NEWNET
	}
	asUser := &syscall.SysProcAttr{
		Cloneflags: flags | unix.CLONE_NEWUSER, UidMappings: same(os.Geteuid()), GidMappings: same(os.Getegid()),
		AmbientCaps: []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_SYS_PTRACE, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE,
			unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN, // an overlay works with the rights of its maker
		},
	}
	if os.Geteuid() == 0 {
		return []*syscall.SysProcAttr{{Cloneflags: flags}, asUser}
	}
	return []*syscall.SysProcAttr{asUser}
}

func same(id int) []syscall.SysProcIDMap {
	return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
}

// withoutRoot is a user namespace that knows only nobody, or nil. Making one
// takes a process, for which a supervisor with no socket will do.
var withoutRoot = sync.OnceValue(func() *os.File {
	const nobody = 65534
	cmd := again(&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: same(nobody), GidMappings: same(nobody)})
	if cmd.Start() != nil {
		return nil
	}
	namespace, _ := os.Open(fmt.Sprintf("/proc/%d/ns/user", cmd.Process.Pid))
	_ = cmd.Process.Kill()
	go func() { _ = cmd.Wait() }()
	return namespace
})

// Setup readies the supervisor. After an error the caller closes the Client.
func (c *Client) Setup(s Setup) error {
	var fds []int
	if s.Stage != "" && os.Geteuid() == 0 && withoutRoot() != nil {
		s.HasIDMap, fds = true, []int{int(withoutRoot().Fd())}
	}
	var answer reply
	if c.conn.send(request{Setup: &s}, fds...) != nil || c.conn.decoder.Decode(&answer) != nil {
		return ErrEnded
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	for i, fd := range c.conn.incoming {
		file := os.NewFile(uintptr(fd), "sandbox")
		if i == 0 {
			c.Terminals = file
			continue
		}
		listener, err := net.FileListener(file)
		file.Close()
		if err != nil {
			return err
		}
		c.Listeners = append(c.Listeners, listener)
	}
	go c.receive()
	return nil
}

// receive hands each reply to its request, until the supervisor has gone.
func (c *Client) receive() {
	for {
		var r reply
		if c.conn.decoder.Decode(&r) != nil {
			break
		}
		c.mu.Lock()
		c.waiting[r.ID] <- r
		c.mu.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, replies := range c.waiting {
		close(replies)
	}
	c.waiting = nil
}

// Ended reports whether the supervisor has gone.
func (c *Client) Ended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waiting == nil
}

// ask sends r and waits for its first reply. Unless that is an error, the caller ends with forget.
func (c *Client) ask(r request, fds ...int) (*Process, error) {
	c.mu.Lock()
	if c.waiting == nil {
		c.mu.Unlock()
		return nil, ErrEnded
	}
	c.lastID++
	p := &Process{client: c, id: c.lastID, replies: make(chan reply, 2)}
	c.waiting[p.id] = p.replies
	c.mu.Unlock()
	r.ID = p.id
	err := c.send(r, fds...)
	if err == nil {
		err = errorOf(<-p.replies)
	}
	if err != nil {
		p.forget()
		return nil, err
	}
	return p, nil
}

func errorOf(r reply) error {
	switch {
	case r.ID == 0:
		return ErrEnded
	case r.Error == "":
		return nil
	case r.Error == ErrNoIDMap.Error():
		return ErrNoIDMap
	case r.Error == unix.E2BIG.Error():
		return unix.E2BIG
	}
	return errors.New(r.Error)
}

func (c *Client) send(r request, fds ...int) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	return c.conn.send(r, fds...)
}

// Show makes v what commands see, the running ones too. A mount whose file has been replaced is made again.
func (c *Client) Show(v View) error {
	p, err := c.ask(request{View: &v})
	if err == nil {
		p.forget()
	}
	return err
}

// Start returns once the job runs. The files are its three streams and a Landlock
// ruleset, and any may be nil.
func (c *Client) Start(job Job, files [4]*os.File) (*Process, error) {
	defer runtime.KeepAlive(files)
	r := request{Job: &job}
	var fds []int
	for i, file := range files {
		if file != nil {
			r.Files[i] = true
			fds = append(fds, int(file.Fd())) // which also makes it blocking, as commands expect
		}
	}
	return c.ask(r, fds...)
}

// Close returns once the supervisor and every command have ended.
func (c *Client) Close() {
	_ = c.conn.socket.CloseWrite()
	_ = c.cmd.Wait()
	c.conn.socket.Close()
	c.Terminals.Close()
}

// A Process is a job that has started.
type Process struct {
	client  *Client
	id      uint64
	replies chan reply
}

// Signal sends sig to the command and all that it has started.
func (p *Process) Signal(sig syscall.Signal) { _ = p.client.send(request{ID: p.id, Signal: int(sig)}) }

// Wait returns once the command has ended and what it left has been killed. It may be called once.
func (p *Process) Wait() Exit {
	defer p.forget()
	if r := <-p.replies; r.Exit != nil {
		return *r.Exit
	}
	return Exit{Code: 128 + int(syscall.SIGKILL)}
}

func (p *Process) forget() {
	p.client.mu.Lock()
	defer p.client.mu.Unlock()
	delete(p.client.waiting, p.id)
}
