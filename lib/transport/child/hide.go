package child

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const hideVariable = "MCPIPE_HIDE"

// Hide is [Protect] for files that hold secrets. No sandbox further down lets a command read them.
func Hide(paths ...string) error {
	if err := Protect(paths...); err != nil {
		return err
	}
	list := Hidden()
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil && path != "" && !slices.Contains(list, abs) {
			list = append(list, abs)
		}
	}
	if len(list) == 0 {
		return nil
	}
	return os.Setenv(hideVariable, strings.Join(list, string(filepath.ListSeparator)))
}

// Hidden returns what this program and those before it have named with [Hide].
func Hidden() []string { return filepath.SplitList(os.Getenv(hideVariable)) }
