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
