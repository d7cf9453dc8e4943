package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The keeper is this program executed again, as the parent of one command. It
// confines the command, adopts its orphans, and kills them all when the command
// ends or the control socket closes. A process group could not do that job:
// setsid leaves it.
//
// Over the socket it receives a job and then one byte for each signal to send,
// and it answers with two reports, at the command's start and at its end.
const keeperName = "mcpipe-keeper"

// The descriptors that a keeper is started with.
const (
	controlFD = 3
	rulesetFD = 4
)

// A job is the keeper's order. Lists are packed, since JSON strings must be UTF-8.
type job struct {
	Backend      Backend
	Argv, Env    []byte
	Options      []byte // for bubblewrap
	Filter       []byte // the seccomp program
	JudgeSignals bool   // the filter asks the keeper about each signal
	Terminal     bool
	Limits       Limits
}

type report struct {
	Error string
	Pid   int
	Exit  Exit
}

// pack ends each word with a NUL.
func pack(words []string) []byte {
	var b []byte
	for _, word := range words {
		b = append(append(b, word...), 0)
	}
	return b
}

func unpack(b []byte) []string {
	words := strings.Split(string(b), "\x00")
	return words[:len(words)-1]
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
	runtime.LockOSThread() // the command's parent is this thread, in this thread's namespaces
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	reports := json.NewEncoder(control)
	var j job
	if json.NewDecoder(control).Decode(&j) != nil {
		return
	}
	pid, err := j.launch()
	if err != nil {
		_ = reports.Encode(report{Error: err.Error()})
		return
	}
	for fd := range 3 {
		unix.Close(fd) // so that the streams end with the command
	}
	_ = reports.Encode(report{Pid: pid})

	go j.relaySignals(control)
	exceeded := make(chan string, 1)
	if j.Limits != (Limits{}) {
		go j.watchLimits(exceeded)
	}
	status, usage := reapUntil(pid)
	sweep()
	exit := Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit.Code = 128 + int(status.Signal())
	}
	select {
	case exit.Limit = <-exceeded:
	default:
		if exit.Code != 0 {
			exit.Limit = j.Limits.exceededBy(use{cpu: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())})
		}
	}
	_ = reports.Encode(report{Exit: exit})
}

// launch starts the command and returns its process id.
func (j *job) launch() (int, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("adopting orphans: %w", err)
	}
	// Whatever else our own parent left open would be a way out.
	for fd := range openDescriptors() {
		if fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	// Go raised our limit on open files. Exec puts it back, even when it fails.
	_ = syscall.Exec("", nil, nil)
	var s script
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
	argv := unpack(j.Argv)
	switch j.Backend {
	case Landlock:
		s.confine(j.Filter, j.JudgeSignals)
	case Bwrap:
		if err := prepareBwrap(j, argv); err != nil {
			return 0, err
		}
	}
	pid, listener, err := s.run(argv, unpack(j.Env))
	if err == nil && j.JudgeSignals {
		go judgeSignals(listener)
	}
	return pid, err
}

// relaySignals passes on signals until the other end has gone, then kills.
func (j *job) relaySignals(control *os.File) {
	for b := make([]byte, 1); ; {
		if _, err := control.Read(b); err != nil || syscall.Signal(b[0]) == syscall.SIGKILL {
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

// sweep kills and collects until no child is left.
func sweep() {
	for {
		switch pid, err := unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil); {
		case err == unix.ECHILD:
			return
		case pid == 0:
			if !killAll() {
				return // what is left runs as another user, which only -sandbox none allows
			}
			time.Sleep(200 * time.Microsecond)
		}
	}
}
