package audit

import (
	"os"

	"mcpipe/lib/internal/state"
)

// makePrivate acts on a new file only, as an access list is too dear to write for each line.
func makePrivate(f *os.File, info os.FileInfo) {
	if info.Size() == 0 {
		_ = state.Restrict(f.Name()) // not every file system has access lists
	}
}
