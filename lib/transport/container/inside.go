package container

import (
	"os"
	"path/filepath"
)

const (
	// programDir is where our programs are mounted in a container.
	programDir = "/.mcpipe"
	// nameVariable tells them the container's name.
	nameVariable = "MCPIPE_CONTAINER"
)

// Inside reports whether this program was mounted into a container by
// mcp-docker, which is then its confinement. The variable alone is not enough,
// since it can be inherited by accident. The program must also run from the
// folder where mcp-docker mounts it.
func Inside() bool {
	self, err := os.Executable()
	return err == nil && filepath.Dir(self) == programDir && os.Getenv(nameVariable) != ""
}
