package sandbox

import (
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox/ward"

	"golang.org/x/sys/unix"
)

// A keeper is this program executed again, as the parent of one command at a
// time. It confines the command, adopts its orphans, and kills them all when
// the command ends or the job's control socket closes. A process group could
// not do that: setsid leaves it.
//
// Over the control socket it receives a job and then one byte for each signal
// to send. It answers with two reports, at the command's start and at its end.
const keeperName = "mcpipe-keeper"

// ordersFD is the socket on which a keeper receives each job's descriptors.
const ordersFD = 3

// The places in an order, after the three streams.
const (
	orderControl = 3 + iota
	orderRuleset
	orderLength
)

// A job says what to run. Text is in bytes, since JSON strings must be UTF-8.
type job struct {
	Backend      Backend
	Argv, Env    []byte
	Dir, Home    []byte
	Disown       []byte // the folders in which root is to own nothing
	Options      []byte // for bubblewrap
	Filter       []byte // the seccomp program
	JudgeSignals bool   // the filter asks the keeper about each signal
	Terminal     bool
	Limits       Limits
	Handover     *ward.Handover
}

type report struct {
	Error string
	Exit  Exit
}

// Enter does the helper's work and exits, if this process was started as the
// sandbox's helper. Otherwise it returns at once.
func Enter() {
	entered = true
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		keep()
		syscall.Exit(0)
	}
}

func keep() {
	runtime.LockOSThread() // a command's parent is this thread, in this thread's namespaces
	// Whatever our own parent left open would be a way out.
	for fd := range numbered("/proc/self/fd") {
		if fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	// Go raised our limit on open files. Exec puts it back, even when it fails.
	_ = syscall.Exec("", nil, nil)
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil || unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != nil {
		return
	}
	for {
		fds := receiveOrder()
		if len(fds) != orderLength {
			return
		}
		serve(fds, null)
	}
}

func receiveOrder() []int {
	space := make([]byte, unix.CmsgSpace(4*orderLength))
	_, n, _, _, err := unix.Recvmsg(ordersFD, make([]byte, 1), space, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil
	}
	messages, _ := unix.ParseSocketControlMessage(space[:n])
	if len(messages) != 1 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	return fds
}

// serve runs one job, and returns when nothing of it is left.
func serve(fds []int, null int) {
	_ = unix.SetNonblock(fds[orderControl], true) // so that a deadline ends a read
	control := os.NewFile(uintptr(fds[orderControl]), "control")
	defer control.Close()
	for stream, fd := range fds[:3] {
		_ = unix.Dup3(fd, stream, 0)
		unix.Close(fd)
	}
	var j job
	var pid int
	err := json.NewDecoder(control).Decode(&j)
	disk := newDisk(string(j.Home))
	if err == nil {
		pid, err = j.launch(fds[orderRuleset])
	}
	unix.Close(fds[orderRuleset])
	for stream := range 3 {
		_ = unix.Dup3(null, stream, 0) // so that the streams end with the command
	}
	reports := json.NewEncoder(control)
	if err != nil {
		_ = reports.Encode(report{Error: err.Error()})
		return
	}
	_ = reports.Encode(report{})
	if reports.Encode(report{Exit: j.supervise(pid, control, disk)}) != nil {
		j.Handover.Sweep()
	}
}

// supervise waits for the command, and kills what it leaves.
func (j *job) supervise(pid int, control *os.File, d *disk) Exit {
	var exit Exit
	var helpers sync.WaitGroup
	ended := make(chan struct{})
	helpers.Go(func() { j.relaySignals(control) })
	helpers.Go(func() { exit.Limit = j.watchLimits(ended, d) })
	status, usage := reapUntil(pid)
	sweep()
	close(ended)
	_ = control.SetReadDeadline(time.Now())
	helpers.Wait()
	exit.Code = status.ExitStatus()
	if status.Signaled() {
		exit.Code = 128 + int(status.Signal())
	}
	if exit.Limit == diskLimit || d.filled() { // space can be taken at a stroke, between two looks
		d.reclaim()
		exit.Code, exit.Limit = 128+int(syscall.SIGKILL), diskLimit
	}
	if exit.Code != 0 && exit.Limit == "" {
		exit.Limit = j.Limits.exceededBy(use{cpu: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())})
	}
	return exit
}

// launch starts the command and returns its process id.
func (j *job) launch(ruleset int) (int, error) {
	if disown(fspath.Unpack(j.Disown)) != nil {
		return 0, errNotDisowned
	}
	var s script
	s.add("entering its folder", unix.SYS_CHDIR, address(&s, &append(j.Dir, 0)[0]))
	s.add("setsid", unix.SYS_SETSID)
	s.add("prctl", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	if j.Terminal {
		s.add("taking the terminal", unix.SYS_IOCTL, 1, unix.TIOCSCTTY)
	}
	s.limit(unix.RLIMIT_CORE, 0) // a crash handler outside would write the dump
	if n := j.Limits.CPUSeconds; n > 0 {
		s.limit(unix.RLIMIT_CPU, uint64(n)+1) // in case the keeper is starved
	}
	if n := j.Limits.MemoryMB; n > 0 {
		s.limit(unix.RLIMIT_DATA, uint64(n)<<20)
	}
	argv := fspath.Unpack(j.Argv)
	switch j.Backend {
	case Landlock:
		s.confine(ruleset, j.Filter, j.JudgeSignals)
	case Bwrap:
		fds, err := prepareBwrap(j, argv)
		for _, fd := range fds {
			defer unix.Close(fd)
		}
		if err != nil {
			return 0, err
		}
	}
	pid, listener, err := s.run(argv, fspath.Unpack(j.Env))
	if err == nil && j.JudgeSignals {
		go judgeSignals(listener)
	}
	return pid, err
}

// relaySignals passes on signals until the job is over, and kills the command
// if the other end goes first.
func (j *job) relaySignals(control *os.File) {
	for b := make([]byte, 1); ; {
		_, err := control.Read(b)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err != nil || syscall.Signal(b[0]) == syscall.SIGKILL {
			killAll()
			return
		}
		for _, p := range j.commands() {
			_ = unix.Kill(p.pid, syscall.Signal(b[0]))
		}
	}
}

// commands returns the command and its descendants, without bubblewrap's own
// two processes above them.
func (j *job) commands() []process {
	var list []process
	for _, p := range descendants() {
		if j.Backend != Bwrap || p.depth > 2 {
			list = append(list, p)
		}
	}
	return list
}

// reapUntil collects children, adopted ones too, until pid has ended.
func reapUntil(pid int) (status unix.WaitStatus, usage unix.Rusage) {
	for {
		if got, err := unix.Wait4(-1, &status, unix.WALL, &usage); got == pid || err == unix.ECHILD {
			return status, usage
		}
	}
}

// sweep kills and collects until no child is left. Finding them means reading all
// of /proc, so it first gives those that are already dying a moment, as
// bubblewrap's own always needs.
func sweep() {
	const moment = 5 * time.Millisecond
	for begun := time.Now(); ; {
		switch pid, err := unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil); {
		case err == unix.ECHILD:
			return
		case pid == 0:
			if time.Since(begun) > moment && !killAll() {
				return // what is left runs as another user, which only -sandbox none allows
			}
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 50_000}, nil) // time.Sleep would take a millisecond
		}
	}
}
