package sandbox

import (
	"bytes"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// limitInterval is how often a command with limits is measured.
const limitInterval = 20 * time.Millisecond

// clockTick is the unit of times in /proc.
const clockTick = 10 * time.Millisecond

// A process is a row of /proc.
type process struct {
	pid, parent, group int
	zombie             bool
	cpu                time.Duration // with that of the children it has collected
	depth              int           // 1 for a child of ours
}

// numbered yields the names in dir that are numbers.
func numbered(dir string) iter.Seq[int] {
	return func(yield func(int) bool) {
		f, err := os.Open(dir)
		if err != nil {
			return
		}
		names, _ := f.Readdirnames(-1)
		f.Close()
		for _, name := range names {
			if n, err := strconv.Atoi(name); err == nil && !yield(n) {
				return
			}
		}
	}
}

func readProcess(pid int) (process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields follow the name, which is in brackets and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 18 {
		return process{}, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(fields[i])
		return n
	}
	return process{
		pid: pid, parent: number(1), group: number(2), zombie: fields[0] == "Z" && number(17) == 1,
		cpu: time.Duration(number(11)+number(12)+number(13)+number(14)) * clockTick,
	}, true
}

// descendants returns every process below this one, parents first.
func descendants() []process {
	children := map[int][]process{}
	for pid := range numbered("/proc") {
		if p, ok := readProcess(pid); ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	tree := []process{{pid: os.Getpid()}}
	for i := 0; i < len(tree); i++ {
		for _, p := range children[tree[i].pid] {
			p.depth = tree[i].depth + 1
			tree = append(tree, p)
		}
		delete(children, tree[i].pid)
	}
	return tree[1:]
}

// killAll kills every descendant, and reports false if all of them refuse.
// Killing a group also catches a child that is being forked. The command leads
// a session of its own, so these groups hold nobody else.
func killAll() bool {
	list := descendants()
	refused := 0
	for _, p := range list {
		if p.group > 1 && p.group != unix.Getpgrp() {
			_ = unix.Kill(-p.group, unix.SIGKILL)
		}
		if unix.Kill(p.pid, unix.SIGKILL) == unix.EPERM {
			refused++
		}
	}
	return refused == 0 || refused < len(list)
}

// use is what a command and its descendants take together.
type use struct {
	processes int
	memoryKB  int
	cpu       time.Duration
}

// exceededBy names a limit that u is past, or returns "".
func (l Limits) exceededBy(u use) string {
	switch {
	case l.MaxProcesses > 0 && u.processes > l.MaxProcesses:
		return fmt.Sprintf("max_processes (%d)", l.MaxProcesses)
	case l.MemoryMB > 0 && u.memoryKB>>10 > l.MemoryMB:
		return fmt.Sprintf("memory_mb (%d)", l.MemoryMB)
	case l.CPUSeconds > 0 && u.cpu.Seconds() >= float64(l.CPUSeconds):
		return fmt.Sprintf("cpu_seconds (%d)", l.CPUSeconds)
	}
	return ""
}

// watchLimits kills the command once it is past a limit, which it returns. The
// kernel's own limits count each process alone, and the one on processes counts
// all of the user's and spares root.
func (j *job) watchLimits(ended <-chan struct{}) string {
	for {
		select {
		case <-ended:
			return ""
		case <-time.After(limitInterval):
		}
		var u use
		for _, p := range j.commands() {
			u.cpu += p.cpu
			if !p.zombie {
				u.processes++
				u.memoryKB += memoryKB(p.pid)
			}
		}
		if limit := j.Limits.exceededBy(u); limit != "" {
			killAll()
			return limit
		}
	}
}

// memoryKB returns the resident memory of a process that no file backs.
func memoryKB(pid int) (total int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		if f := strings.Fields(line); len(f) == 3 && (f[0] == "RssAnon:" || f[0] == "RssShmem:") {
			n, _ := strconv.Atoi(f[1])
			total += n
		}
	}
	return total
}
