package workspace

import (
	"io"
	"os"
	"path/filepath"
)

// A directory is open for listing and for reading its files.
type directory struct {
	*os.File
	root *os.Root
	path string
}

func openDirectory(root *os.Root, path string) (directory, error) {
	f, err := root.Open(path)
	return directory{f, root, path}, err
}

func (d directory) open(name string) (io.ReadCloser, error) {
	return d.root.Open(filepath.Join(d.path, name))
}
