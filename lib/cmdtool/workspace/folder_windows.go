package workspace

import (
	"io"
	"os"
	"path/filepath"
)

// A folder is an open directory.
type folder struct {
	*os.File
	root *os.Root
	path string
}

func openFolder(root *os.Root, path string) (folder, error) {
	f, err := root.Open(path)
	return folder{f, root, path}, err
}

func (d folder) open(name string) (io.ReadCloser, error) {
	return d.root.Open(filepath.Join(d.path, name))
}
