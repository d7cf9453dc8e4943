package sandbox

import (
	"os"
	"path/filepath"
	"strings"
)

const separator = string(filepath.Separator)

// maxLinks is how many symbolic links one path may pass through, as in Linux.
const maxLinks = 40

// maxPath is the length of the longest path that Linux takes.
const maxPath = 4095

// A link is a symbolic link whose own path passes through no other.
type link struct{ path, target string }

// resolve returns path made absolute and free of links, and the links that it
// passed through. Parts that do not exist are kept as they are, and a path
// that grows too long for the system ends there.
func resolve(path string) (string, []link) {
	if !filepath.IsAbs(path) {
		wd, _ := os.Getwd()
		path = wd + separator + path
	}
	var links []link
	done, rest := splitRoot(path)
	for rest != "" && len(done) <= maxPath {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(done, name)
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			done = next
			continue
		}
		links = append(links, link{next, target})
		if filepath.IsAbs(target) {
			done, target = splitRoot(target)
		}
		rest = target + separator + rest
	}
	return done, links
}

// pathFrom returns path as seen from dir. It is not cleaned, since .. may follow a link.
func pathFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + separator + path
}

func resolveFrom(dir, path string) string {
	target, _ := resolve(pathFrom(dir, path))
	return target
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + separator, filepath.FromSlash(path[len(volume):])
}

// within reports whether path is dir or lies beneath it. Both are clean.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || strings.HasPrefix(rest, separator) || strings.HasSuffix(dir, separator))
}

// beneath is like within, but false for dir itself.
func beneath(path, dir string) bool { return path != dir && within(path, dir) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// public reports whether every user of the machine may read a file or folder.
func public(mode os.FileMode) bool {
	if mode.IsDir() {
		return mode&0o005 == 0o005
	}
	return mode&0o004 != 0
}
