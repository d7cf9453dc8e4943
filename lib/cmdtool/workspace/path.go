package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/internal/textfile"
)

// The bytes of a path and the symbolic links that it may pass, as on Linux.
const maxPath, maxLinks = 4096, 40

var errLongPath = errors.New("the path is over the limit of 4,096 bytes")

// resolve returns the path that name leads to, relative to the workspace, with slashes and
// free of links. The end of it need not exist. A path with secrets is an error.
//
// It is [os.Root] that confines the file tools. Resolving first lets absolute names and
// absolute links work while they stay inside, and shows which file is really meant.
func (w *Workspace) resolve(name string) (string, error) {
	outside := fmt.Errorf("%s leads outside the workspace, %s", name, w.dir)
	if _, home := textfile.CutHome(name); home { // and not a new folder of that name
		return "", outside
	}
	if err := w.reopen(); err != nil {
		return "", err
	}
	done, rest := ".", name
	for links := 0; rest != ""; {
		if len(done)+len(rest) > maxPath {
			return "", errLongPath
		}
		if filepath.IsAbs(rest) {
			var ok bool
			rest, ok = w.cutWorkspace(rest)
			if !ok {
				return "", outside
			}
			done = "."
		}
		var step string
		step, rest, _ = strings.Cut(filepath.ToSlash(rest), "/")
		rest = strings.TrimLeft(rest, "/")
		next := filepath.Join(done, step)
		if !filepath.IsLocal(next) {
			return "", outside
		}
		target, err := w.root().Readlink(next)
		if err != nil {
			done = next
			continue
		}
		links++
		if links > maxLinks {
			return "", fmt.Errorf("%s is a loop of symbolic links", name)
		}
		rest = target + "/" + rest
	}
	w.guard.Paths() // brings it up to date with what the user has changed
	return filepath.ToSlash(done), w.checkRead(done)
}

// resolveEntry is like resolve, but does not follow a link at the end of name.
func (w *Workspace) resolveEntry(name string) (string, error) {
	if len(name) > maxPath {
		return "", errLongPath
	}
	dir, base := filepath.Split(strings.TrimRight(name, "/"))
	_, inside := w.cutWorkspace(dir)
	if base == "" || base == "." || base == ".." || filepath.IsAbs(dir) && !inside {
		return w.resolve(name)
	}
	dir, err := w.resolve(dir)
	return filepath.ToSlash(filepath.Join(dir, base)), err
}

// cutWorkspace returns what follows the workspace in an absolute path, and whether the path starts with it.
func (w *Workspace) cutWorkspace(path string) (string, bool) {
	for _, dir := range []string{w.dir, w.alias} {
		dir = strings.TrimSuffix(filepath.ToSlash(dir), "/") + "/"
		if rest, ok := strings.CutPrefix(filepath.ToSlash(path)+"/", dir); ok {
			return strings.TrimLeft(rest, "/"), true
		}
	}
	return "", false
}

// within reports whether path is dir or below it. It ignores case, as the file system may.
func within(path, dir string) bool {
	return dir == "." || len(path) >= len(dir) && strings.EqualFold(path[:len(dir)], dir) &&
		(len(path) == len(dir) || os.IsPathSeparator(path[len(dir)]))
}

// checkRead refuses a path that holds secrets. The path is one that resolve has returned, or lies below one.
func (w *Workspace) checkRead(path string) error {
	return w.guard.CheckRead(filepath.Join(w.dir, path))
}

// checkChange refuses a path that holds secrets, or that a client or git would run.
func (w *Workspace) checkChange(path string) error {
	return w.guard.CheckWrite(filepath.Join(w.dir, path))
}

// openFile opens a regular file. It does not wait on a named pipe.
func (w *Workspace) openFile(path string) (*os.File, fs.FileInfo, error) {
	f, err := w.root().OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notAFile(path, info)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// readStart returns up to n bytes of a regular file.
func (w *Workspace) readStart(path string, n int64) ([]byte, error) {
	f, info, err := w.openFile(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(info.Size(), n)+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(f, n))
	return data.Bytes(), err
}

// namesFolder reports whether a path ends in a slash, which resolve drops.
func namesFolder(name string) bool { return strings.HasSuffix(filepath.ToSlash(name), "/") }

func notAFile(path string, info fs.FileInfo) error {
	return fmt.Errorf("%s is not a regular file but a %s", path, kind(info.Mode()))
}

func kind(mode fs.FileMode) string {
	switch {
	case mode.IsRegular():
		return "file"
	case mode.IsDir():
		return "directory"
	case mode&fs.ModeSymlink != 0:
		return "symlink"
	}
	return "special file"
}

// withoutSyscall drops the name of the system call, which means nothing to a model.
func withoutSyscall(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", inner.Path, inner.Err)
	}
	return err
}

// withoutPath drops the path as well as the name of the system call.
func withoutPath(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		return inner.Err
	}
	if inner, ok := errors.AsType[*os.LinkError](err); ok {
		return inner.Err
	}
	return err
}

// clip is [text.Clip], for the many functions here that have a variable named text.
func clip[T string | []byte](s T, n int) T { return text.Clip(s, n) }
