package safefile

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Backups returns the paths of the file's backups, newest first.
func (f *File) Backups() []string {
	var paths []string
	for _, n := range slices.Backward(f.backupNumbers()) {
		paths = append(paths, f.backupPath(n))
	}
	return paths
}

// backupPath returns FILE.bak for 0, and FILE.bak.N for later ones.
func (f *File) backupPath(n int) string {
	if n == 0 {
		return f.Path + ".bak"
	}
	return f.Path + ".bak." + strconv.Itoa(n)
}

func (f *File) backupNumbers() []int {
	entries, _ := os.ReadDir(filepath.Dir(f.Path)) // backUp overwrites nothing, whatever is missed here
	var numbers []int
	for _, entry := range entries {
		name := entry.Name()
		n, _ := strconv.Atoi(name[strings.LastIndexByte(name, '.')+1:])
		if n >= 0 && name == filepath.Base(f.backupPath(n)) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (f *File) backUp() (string, error) {
	next := 0
	if numbers := f.backupNumbers(); numbers != nil {
		next = slices.Max(numbers) + 1
	}
	path := f.backupPath(next)
	original, err := os.Open(f.target)
	if err != nil {
		return "", ErrChanged // it could be read before
	}
	defer original.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	var drop fs.FileMode
	if f.target != f.Path {
		drop = 0o077 // the target's folder may be all that kept it private
	}
	if err := fill(file, f.Data, original, drop); err != nil {
		os.Remove(path)
		return "", err
	}
	return path, nil
}
