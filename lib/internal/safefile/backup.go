package safefile

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/internal/state"
)

// maxBackups is how many backups of one file are kept.
const maxBackups = 5

// Backups returns the paths of the file's backups, newest first. Those that
// earlier releases left beside the file, as FILE.bak and FILE.bak.N, come last.
func (f *File) Backups() []string {
	var paths []string
	if prefix, err := f.backupPrefix(); err == nil {
		paths = numbered(prefix)
	}
	paths = append(paths, numbered(f.Path+".bak.")...)
	if _, err := os.Stat(f.Path + ".bak"); err == nil {
		paths = append(paths, f.Path+".bak")
	}
	return paths
}

// backupPrefix returns the path of the file's backups, less the number at its end.
// They are private and outside any project, since they may hold secrets that were removed.
func (f *File) backupPrefix() (string, error) {
	digest := sha256.Sum256([]byte(f.Path))
	return state.Path("backups", fmt.Sprintf("%x", digest[:6]), filepath.Base(f.Path)+".")
}

// numbered returns the paths that are prefix and a number, from the highest down.
func numbered(prefix string) []string {
	entries, _ := os.ReadDir(filepath.Dir(prefix)) // with no folder there are none
	var paths []string
	for _, entry := range entries {
		if path := filepath.Join(filepath.Dir(prefix), entry.Name()); numberOf(path, prefix) > 0 {
			paths = append(paths, path)
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return numberOf(b, prefix) - numberOf(a, prefix) })
	return paths
}

func numberOf(path, prefix string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(path, prefix))
	return n
}

// backUp saves the file as it was read. It also returns the older backups that are now too many.
func (f *File) backUp() (path string, surplus []string, err error) {
	prefix, err := f.backupPrefix()
	if err != nil {
		return "", nil, err
	}
	earlier, next := numbered(prefix), 1
	if len(earlier) > 0 {
		next = numberOf(earlier[0], prefix) + 1
	}
	path = prefix + strconv.Itoa(next)
	return path, earlier[min(len(earlier), maxBackups-1):], state.WriteFile(path, f.Data)
}
