package supervisor

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Jobs are measured every minInterval if they have limits. Otherwise we wait
	// until memory or disk could be short, were it taken at fastestUse bytes a second.
	minInterval = 20 * time.Millisecond
	maxInterval = time.Second
	fastestUse  = 8 << 30

	// A job may not take the last reserveShare-th part of the machine's memory or
	// of the disk, up to maxReserve bytes of each. No fixed amount would suit both
	// a large build and a small machine.
	reserveShare = 20
	maxReserve   = 1 << 30
)

// use is what a job's processes take together.
type use struct {
	processes int
	memory    int64 // in bytes
	written   int64 // to disks, in bytes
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

// A supply is the machine's memory or a disk, in bytes.
type supply struct {
	left, total int64
	isTmpfs     bool
}

func (s supply) reserve() int64 { return min(s.total/reserveShare, maxReserve) }
func (s supply) spare() int64   { return s.left - s.reserve() }

func memorySupply(meminfo []byte) supply {
	return supply{left: sum(meminfo, "MemAvailable", "SwapFree") << 10, total: sum(meminfo, "MemTotal") << 10}
}

// fullestDisk returns the disk with the least to spare, of those that the folders are on.
func fullestDisk(dirs []string) supply {
	fullest := supply{left: math.MaxInt64, total: math.MaxInt64}
	for _, dir := range dirs {
		var stat unix.Statfs_t
		if err := unix.Statfs(dir, &stat); err != nil || stat.Blocks == 0 {
			continue
		}
		blockSize := uint64(stat.Bsize)
		disk := supply{int64(stat.Bavail * blockSize), int64(stat.Blocks * blockSize), stat.Type == unix.TMPFS_MAGIC}
		if disk.spare() < fullest.spare() {
			fullest = disk
		}
	}
	return fullest
}

// enforceLimits kills each job that is past a limit, and returns when to look again.
// The kernel's own limits count each process alone, and the one on processes
// counts all of the user's and spares root.
func (s *supervisor) enforceLimits() time.Duration {
	meminfo, _ := os.ReadFile(s.proc + "/meminfo")
	memory, disk := memorySupply(meminfo), fullestDisk(s.Disks)
	if spare := min(memory.spare(), disk.spare()); spare >= 0 && s.Limits == (Limits{}) {
		return max(minInterval, min(maxInterval, time.Duration(float64(spare)/fastestUse*float64(time.Second))))
	}
	members := s.members(nil)
	for _, j := range s.jobs {
		u := s.measure(members[j.tag], disk)
		limit := s.Limits.exceededBy(u)
		if disk.spare() >= 0 || !j.diskShort {
			j.written = u.written
		}
		j.diskShort = disk.spare() < 0
		// A job is the cause only if it holds more than the reserve, or goes on to fill a quarter of it.
		switch {
		case memory.spare() < 0 && u.memory > memory.reserve():
			limit = fmt.Sprintf("memory: it held %d MiB, and the machine had %d left", u.memory>>20, memory.left>>20)
		case u.written-j.written > disk.reserve()/4:
			limit = fmt.Sprintf("disk space: it wrote %d MiB, and the disk had %d left", u.written>>20, disk.left>>20)
		}
		if limit != "" && j.pid != 0 {
			j.exit.Limit = limit
			s.signal(j, unix.SIGKILL)
		}
	}
	return minInterval
}

func (s *supervisor) measure(processes []process, disk supply) use {
	var u use
	for _, p := range processes {
		u.cpu += p.cpu
		io := s.readProc(p.pid, "io")
		if disk.isTmpfs { // which write_bytes leaves out; see proc_pid_io(5)
			u.written += sum(io, "wchar")
		} else {
			u.written += sum(io, "write_bytes") - sum(io, "cancelled_write_bytes")
		}
		if !p.zombie {
			u.processes++
			u.memory += sum(s.readProc(p.pid, "status"), "RssAnon", "RssShmem", "VmSwap") << 10
		}
	}
	return u
}

// sum adds up the numbers of some "Name: N" lines of a file in /proc.
func sum(text []byte, names ...string) (total int64) {
	lines := "\n" + string(text)
	for _, name := range names {
		_, rest, _ := strings.Cut(lines, "\n"+name+":")
		line, _, _ := strings.Cut(rest, "\n")
		n, _ := strconv.ParseInt(strings.Trim(line, " \tkB"), 10, 64)
		total += n
	}
	return total
}
