package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A job is a command that has started, with all that descends from it.
type job struct {
	pid     int // of the command, or 0 once that has ended
	tag     uint64
	checked bool
	procFD  int
	exit    Exit

	diskShort bool  // at the last measure
	written   int64 // the bytes that it had written when the disk became so
}

// tagResource is the resource limit that tells whose an orphan is. A process can
// leave its group, its session and its parent, but it keeps its hard limits and
// cannot raise them. This one binds only real-time threads, and a tag is far too
// large to matter. The alternative, a process of ours for each job, costs megabytes.
const tagResource = unix.RLIMIT_RTTIME

// tags hands out the values, counting down from our own limit.
type tags struct{ top, step, count uint64 }

func newTags() tags {
	own := unix.Rlimit{Max: 1 << 62}
	_ = unix.Getrlimit(tagResource, &own)
	top := min(own.Max, 1<<62)
	return tags{top: top, step: max(1, top>>24)} // a supervisor within a job uses the values in between
}

func (t *tags) next() uint64 {
	t.count = t.count%max(1, t.top/t.step/2) + 1
	return t.top - min(t.top, t.count*t.step)
}

// tagOf reports false if a process has gone, or cannot be a command's.
func (s *supervisor) tagOf(pid int) (uint64, bool) {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, tagResource, nil, &limit)
	return limit.Max, err == nil && limit.Max < s.tags.top
}

// members returns the processes below us by the tag of their job, but for those that have a tag in skip.
func (s *supervisor) members(skip map[uint64]bool) map[uint64][]process {
	leaders := map[int]uint64{}
	for _, j := range s.jobs {
		leaders[j.pid] = j.tag
	}
	members := map[uint64][]process{}
	for _, pid := range numbersIn(s.proc) {
		if tag, ok := s.tagOf(pid); !ok || skip[tag] {
			continue
		}
		p, ok := s.read(pid)
		if !ok {
			continue
		}
		top, ok := s.childAbove(p)
		tag, isLeader := leaders[top]
		if !isLeader {
			tag, _ = s.tagOf(top)
		}
		if ok && !skip[tag] {
			members[tag] = append(members[tag], p)
		}
	}
	return members
}

// childAbove returns the child of ours that p descends from, or is.
func (s *supervisor) childAbove(p process) (int, bool) {
	for ok := true; ok; p, ok = s.read(p.parent) {
		if p.parent == os.Getpid() {
			return p.pid, true
		}
	}
	return 0, false
}

func (s *supervisor) signal(j *job, sig syscall.Signal) {
	if sig == unix.SIGKILL {
		if j.pid != 0 {
			_ = unix.Kill(-j.pid, sig) // the command leads its group, and reap kills the rest
		}
		return
	}
	for _, p := range s.members(nil)[j.tag] {
		_ = unix.Kill(p.pid, sig)
	}
}

// reap collects the processes that have ended, kills what finished commands have
// left, and reports each job of which nothing remains. Every kill leads to another call.
func (s *supervisor) reap() {
	childless := false
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOHANG, &usage)
		if pid <= 0 {
			childless = err == unix.ECHILD
			break
		}
		for _, j := range s.jobs {
			if j.pid == pid {
				j.ended(status, usage, s.Limits)
			}
		}
	}
	var left map[uint64][]process
	if !childless {
		running := map[uint64]bool{}
		for _, j := range s.jobs {
			running[j.tag] = j.pid != 0
		}
		left = s.members(running)
	}
	for _, processes := range left {
		for _, p := range processes {
			_ = unix.Kill(-p.group, unix.SIGKILL) // this also catches a child that is being forked
			_ = unix.Kill(p.pid, unix.SIGKILL)
		}
	}
	for id, j := range s.jobs {
		if j.pid == 0 && left[j.tag] == nil {
			closeAll([]int{j.procFD})
			delete(s.jobs, id)
			_ = s.conn.send(reply{ID: id, Exit: &j.exit})
			if j.exit.Code != 0 {
				s.tree.forgetMisses()
			}
		}
	}
}

func (j *job) ended(status unix.WaitStatus, usage unix.Rusage, limits Limits) {
	j.pid, j.exit.Code = 0, status.ExitStatus()
	if status.Signaled() {
		j.exit.Code = 128 + int(status.Signal())
	}
	if j.exit.Code != 0 && j.exit.Limit == "" {
		j.exit.Limit = limits.exceededBy(use{cpu: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())})
	}
}

// A process is a row of /proc.
type process struct {
	pid, parent, group int
	zombie             bool
	cpu                time.Duration // with that of the children it has collected
}

// read reports false if a process has gone. See proc_pid_stat(5).
func (s *supervisor) read(pid int) (process, bool) {
	const clockTick = 10 * time.Millisecond
	stat := s.readProc(pid, "stat")
	// The fields follow the name, which is in brackets and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 18 {
		return process{}, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i])
		return n
	}
	p := process{
		pid: pid, parent: number(1), group: number(2), zombie: fields[0] == "Z" && number(17) == 1,
		cpu: time.Duration(number(11)+number(12)+number(13)+number(14)) * clockTick,
	}
	// Each command has a session of its own, so our group and the lowest ones are no command's.
	// A process that is being reaped shows -1, and kill(2) gives such numbers other meanings.
	return p, p.group > 1 && p.group != os.Getpid()
}

func (s *supervisor) readProc(pid int, file string) []byte {
	text, _ := os.ReadFile(fmt.Sprintf("%s/%d/%s", s.proc, pid, file))
	return text
}

// numbersIn returns the names in dir that are numbers.
func numbersIn(dir string) []int {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	var numbers []int
	for _, name := range names {
		if name[0] <= '9' {
			n, _ := strconv.Atoi(name)
			numbers = append(numbers, n)
		}
	}
	return numbers
}
