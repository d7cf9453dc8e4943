package guard

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
)

// Home returns the user's home folder, free of links, or "". A client may have
// started us without the variable.
func Home() string {
	home, err := os.UserHomeDir()
	if err != nil {
		u, err := user.Current()
		if err != nil {
			return ""
		}
		home = u.HomeDir
	}
	home, _ = fspath.Resolve(home)
	return home
}

// TooWide reports whether dir is the root, HOME or a folder above HOME.
// It compares the folders themselves, since a path's case may not count.
func TooWide(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil {
		return false
	}
	for above := Home(); above != filepath.Dir(above); above = filepath.Dir(above) {
		if other, err := os.Stat(above); err == nil && os.SameFile(info, other) {
			return true
		}
	}
	return dir == filepath.Dir(dir)
}

// CheckRoot refuses a relative path that comes to HOME or above. Clients often
// start servers there, and "." in a config is then not the project that was meant.
func CheckRoot(flag, path string) error {
	if filepath.IsAbs(textfile.Expand(path)) {
		return nil
	}
	if target, _ := fspath.Resolve(path); TooWide(target) {
		return fmt.Errorf("%s %s comes to %s, which holds all of your files: name the project's folder in full, "+
			"or write %[1]s %[3]s if you mean that", flag, path, target)
	}
	return nil
}
