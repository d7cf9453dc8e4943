package child

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const protectVariable = "MCPIPE_PROTECT"

// Protect names files that govern or record this chain, so that no sandbox
// further down lets a command write them. An empty path is passed over,
// as is one that is named already.
func Protect(paths ...string) error {
	list := Protected()
	for _, path := range paths {
		if path == "" {
			continue
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if strings.ContainsRune(path, filepath.ListSeparator) {
			return fmt.Errorf("%s cannot be kept from commands, as its path has a %q; move it",
				path, filepath.ListSeparator)
		}
		if !slices.Contains(list, path) {
			list = append(list, path)
		}
	}
	if len(list) == 0 {
		return nil
	}
	return os.Setenv(protectVariable, strings.Join(list, string(filepath.ListSeparator)))
}

// Protected returns what this program and those before it have named with [Protect].
func Protected() []string { return filepath.SplitList(os.Getenv(protectVariable)) }
