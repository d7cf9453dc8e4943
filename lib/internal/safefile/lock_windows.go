package safefile

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

// lock makes a file that only one process can have, since Windows cannot lock a folder.
// The system deletes it when it is closed, even if we are killed.
func lock(folder string) (unlock func()) {
	const flags = os.O_CREATE | os.O_EXCL | os.O_WRONLY | windows.O_FILE_FLAG_DELETE_ON_CLOSE
	for start := time.Now(); time.Since(start) < lockTimeout; time.Sleep(lockPoll) {
		if file, err := os.OpenFile(filepath.Join(folder, ".mcpipe-lock"), flags, 0o600); err == nil {
			return func() { file.Close() }
		}
	}
	return func() {}
}
