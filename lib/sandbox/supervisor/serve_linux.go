package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mcpipe/lib/internal/netmark"
	"mcpipe/lib/sandbox/guard"
)

const (
	// name is a supervisor's whole command line.
	name = "mcpipe-supervisor"
	// socketFD is the descriptor of its socket.
	socketFD = 3
)

// Enter does a supervisor's work and exits, if this process was started as one.
// Otherwise it returns at once.
func Enter() {
	if len(os.Args) != 1 || os.Args[0] != name {
		return
	}
	runtime.LockOSThread() // the filter is this thread's, and a command dies with the thread that started it
	if conn, err := newConn(socketFD); err == nil {
		(&supervisor{conn: conn, jobs: map[uint64]*job{}}).serve()
	}
	syscall.Exit(0)
}

// A supervisor's fields belong to the goroutine of serve, but for view and what setup sets.
type supervisor struct {
	Setup
	conn *conn
	tree *tree  // nil without namespaces
	proc string // where the /proc of our own PID namespace is
	null int
	tags tags

	view atomic.Pointer[View]
	jobs map[uint64]*job // by the ID of their request
}

// An order is a request with its descriptors.
type order struct {
	request
	fds []int
}

func (s *supervisor) serve() {
	var first request
	if s.conn.decoder.Decode(&first) != nil || first.Setup == nil {
		return
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	fds, err := s.setup(*first.Setup)
	s.answer(0, err, fds...)
	if err != nil {
		return
	}
	closeAll(fds)
	orders := make(chan order)
	go s.receive(orders)
	var measure <-chan time.Time // nil while no job runs
	for {
		select {
		case o, open := <-orders:
			if !open {
				s.shutDown()
				return
			}
			s.obey(o)
		case <-children:
			s.reap()
		case <-measure:
			measure = time.After(s.enforceLimits())
		}
		if len(s.jobs) == 0 {
			measure = nil
		} else if measure == nil {
			measure = time.After(minInterval)
		}
	}
}

// setup returns the descriptors for the client: /dev/pts, and then each listener.
func (s *supervisor) setup(setup Setup) (fds []int, err error) {
	s.Setup, s.proc, s.tags = setup, "/proc", newTags()
	s.view.Store(&View{})
	for _, fd := range numbersIn("/proc/self/fd") {
		if fd > 2 {
			syscall.CloseOnExec(fd) // whatever our own parent left open would be a way out
		}
	}
	_ = syscall.Exec("", nil, nil) // Go raised our limit on open files; Exec puts it back, even when it fails
	// Before Linux 6.12 a command in our namespaces can signal us. Each of these would end a Go program.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT,
		unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS)
	err = errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
	if err == nil && s.Net {
		err = netmark.Set()
	}
	if err != nil {
		return nil, err
	}
	if s.Stage == "" {
		s.null, err = unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
		return nil, err
	}
	if s.tree, err = newTree(s.Stage, s.conn.incoming); err != nil {
		return nil, err
	}
	s.conn.incoming = nil
	s.proc = s.tree.path("proc")
	// Through this read-only mount not even root can change the device's mode.
	if s.null, err = unix.Open(s.tree.path("null"), unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
		return nil, err
	}
	terminals, err := unix.Open(s.tree.path("pts"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	listeners, err := s.startNetwork()
	if err != nil {
		return nil, fmt.Errorf("starting its network: %w", err)
	}
	return append([]int{terminals}, listeners...), installFilter(s.Filter)
}

// startNetwork brings up the loopback interface, and returns the listeners.
func (s *supervisor) startNetwork() (fds []int, err error) {
	if s.Net {
		return nil, nil
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(socket)
	loopback, _ := unix.NewIfreq("lo")
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback); err != nil {
		return nil, err
	}
	// No port is privileged here, since there is nobody to deceive. It matters little if this fails.
	_ = os.WriteFile(s.proc+"/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	for _, address := range s.Listen {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
		if err != nil {
			return nil, err
		}
		raw, _ := listener.SyscallConn()
		_ = raw.Control(func(fd uintptr) { socket, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
		listener.Close()
		if err != nil {
			return nil, err
		}
		fds = append(fds, socket)
	}
	return fds, nil
}

func (s *supervisor) receive(orders chan<- order) {
	defer close(orders)
	for {
		var o order
		if s.conn.decoder.Decode(&o.request) != nil {
			return
		}
		for _, sent := range o.Files {
			fd := []int{-1}
			if sent {
				fd = s.conn.take(1)
			}
			o.fds = append(o.fds, fd...)
		}
		orders <- o
	}
}

func (s *supervisor) obey(o order) {
	switch {
	case o.View != nil:
		s.view.Store(o.View)
		s.answer(o.ID, s.tree.update(o.View.Mounts))
	case o.Job != nil:
		err := s.start(o.ID, *o.Job, o.fds)
		closeAll(o.fds)
		s.answer(o.ID, err)
	case s.jobs[o.ID] != nil:
		s.signal(s.jobs[o.ID], syscall.Signal(o.Signal))
	}
}

func (s *supervisor) answer(id uint64, err error, fds ...int) {
	r := reply{ID: id}
	if err != nil {
		r.Error = err.Error()
	}
	_ = s.conn.send(r, fds...) // if the client has gone, receive finds that out
}

// shutDown kills every job. The client may have been killed, so it also does the client's last check.
func (s *supervisor) shutDown() {
	unchecked := false
	for _, j := range s.jobs {
		unchecked = unchecked || j.checked
		s.signal(j, unix.SIGKILL)
	}
	for deadline := time.Now().Add(2 * time.Second); len(s.jobs) > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		s.reap()
	}
	if view := s.view.Load(); unchecked && len(view.Writable) > 0 {
		guard.Recover(view.Writable, view.Before)
	}
}

func closeAll(fds []int) {
	for _, fd := range fds {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}
