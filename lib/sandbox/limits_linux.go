package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// limitInterval is how often a command is measured.
const limitInterval = 20 * time.Millisecond

// A command may not take the last reserveShare-th part of the machine's memory,
// or of the disk that holds its private folder, up to maxReserve bytes of each.
// No fixed amount would suit both a large build and a small machine.
const (
	reserveShare = 20
	maxReserve   = 1 << 30
)

const diskLimit = "disk space: the disk was nearly full, so what it wrote in its HOME was removed"

// use is what a command and its descendants take together.
type use struct {
	processes int
	memory    int64 // in bytes
	cpu       time.Duration
}

// exceededBy names a limit that u is past, or returns "".
func (l Limits) exceededBy(u use) string {
	switch {
	case l.MaxProcesses > 0 && u.processes > l.MaxProcesses:
		return fmt.Sprintf("max_processes (%d)", l.MaxProcesses)
	case l.MemoryMB > 0 && u.memory>>20 > int64(l.MemoryMB):
		return fmt.Sprintf("memory_mb (%d)", l.MemoryMB)
	case l.CPUSeconds > 0 && u.cpu.Seconds() >= float64(l.CPUSeconds):
		return fmt.Sprintf("cpu_seconds (%d)", l.CPUSeconds)
	}
	return ""
}

// watchLimits kills the command once it is past a limit, which it returns. The
// kernel's own limits count each process alone, and the one on processes counts
// all of the user's and spares root.
func (j *job) watchLimits(ended <-chan struct{}, d *disk) string {
	for {
		select {
		case <-ended:
			return ""
		case <-time.After(limitInterval):
		}
		limit := j.exceeded()
		if d.filled() {
			limit = diskLimit
		}
		if limit != "" {
			killAll()
			return limit
		}
	}
}

// exceeded reads all of /proc only if there are limits, or memory is short.
func (j *job) exceeded() string {
	meminfo, _ := os.ReadFile("/proc/meminfo")
	left, reserve := memoryLeft(string(meminfo))
	short := left < reserve
	if !short && j.Limits == (Limits{}) {
		return ""
	}
	var u use
	for _, p := range j.commands() {
		u.cpu += p.cpu
		if !p.zombie {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
			u.processes++
			u.memory += sumSizes(string(status), "RssAnon", "RssShmem", "VmSwap")
		}
	}
	if short && u.memory > reserve { // a small command is not the cause
		return fmt.Sprintf("memory: it held %d MiB, and the machine had %d left", u.memory>>20, left>>20)
	}
	return j.Limits.exceededBy(u)
}

// memoryLeft returns the bytes that programs can still have, and those that are to stay free.
func memoryLeft(meminfo string) (left, reserve int64) {
	return sumSizes(meminfo, "MemAvailable", "SwapFree"), min(sumSizes(meminfo, "MemTotal")/reserveShare, maxReserve)
}

// sumSizes adds up, in bytes, some of the "Name: N kB" lines of a file in /proc.
func sumSizes(text string, names ...string) (total int64) {
	for _, name := range names {
		_, rest, _ := strings.Cut("\n"+text, "\n"+name+":")
		number, _, _ := strings.Cut(rest, "kB")
		n, _ := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
		total += n << 10
	}
	return total
}

// A disk is the one with the private folder, as one command finds it.
type disk struct {
	home  string
	free  int64 // the most bytes since it began, or since others filled the disk
	begun int64 // by the file system's coarse clock
}

func newDisk(home string) *disk {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now)
	free, _ := diskSpace(home)
	return &disk{home, free, now.Nano()}
}

func diskSpace(dir string) (free, size int64) {
	var stat unix.Statfs_t
	_ = unix.Statfs(dir, &stat)
	return int64(stat.Bavail * uint64(stat.Bsize)), int64(stat.Blocks * uint64(stat.Bsize))
}

// filled reports whether the disk is nearly full, and mostly by the command's doing.
// One that starts within the reserve may take half of what is free.
func (d *disk) filled() bool {
	free, size := diskSpace(d.home)
	if d.free = max(d.free, free); free >= min(size/reserveShare, maxReserve, d.free/2) {
		return false
	}
	taken := d.free - free
	d.free = free
	return d.held() >= taken/2
}

// held returns the bytes of the files that the command wrote, or keeps open with no name.
func (d *disk) held() (bytes int64) {
	d.written(func(_ *os.Root, _ string, stat *syscall.Stat_t) { bytes += stat.Blocks * 512 })
	for _, p := range descendants() {
		for fd := range numbered(fmt.Sprintf("/proc/%d/fd", p.pid)) {
			var stat syscall.Stat_t
			if syscall.Stat(fmt.Sprintf("/proc/%d/fd/%d", p.pid, fd), &stat) == nil && stat.Nlink == 0 {
				bytes += stat.Blocks * 512
			}
		}
	}
	return bytes
}

// reclaim removes the files that the command wrote.
func (d *disk) reclaim() {
	d.written(func(root *os.Root, name string, _ *syscall.Stat_t) { _ = root.Remove(name) })
}

// written visits the files of the private folder that have changed since the command began.
func (d *disk) written(visit func(root *os.Root, name string, stat *syscall.Stat_t)) {
	root, err := os.OpenRoot(d.home)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil && entry.Type().IsRegular() && syscall.Lstat(filepath.Join(d.home, name), &stat) == nil && stat.Ctim.Nano() >= d.begun {
			visit(root, name, &stat)
		}
		return nil
	})
}
