//go:build unix

package harness

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Running reports whether the process pid exists and is not a zombie.
func Running(pid int) bool {
	if stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return pid > 0 && syscall.Kill(pid, 0) == nil
}
