package netmark

import "golang.org/x/sys/unix"

// limit is the mark. A process can lower its limit, so any lower one counts too.
const limit = 1 << 30

// Set marks this process, and all that it starts from now on.
func Set() error {
	if Has(0) {
		return nil
	}
	return unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: limit, Max: limit})
}

// Has reports whether a process of our user is marked. Pid 0 is this process.
func Has(pid int) bool {
	var locks unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &locks) == nil && locks.Max <= limit
}
