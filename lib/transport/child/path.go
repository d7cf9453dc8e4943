package child

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// LookPath returns the absolute path of a program. One of ours is looked for
// beside this executable first, since desktop clients start us with a bare PATH.
// The error is an [*Error].
func LookPath(name string) (string, error) {
	if strings.HasPrefix(name, "mcp-") && filepath.Base(name) == name {
		if self, err := os.Executable(); err == nil {
			if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
				return path, nil
			}
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", startError(name, err)
	}
	return filepath.Abs(path)
}
