// Package fspath tells where a path leads and what is there, for code that must not be misled by links.
package fspath

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Separator is that of this system, as a string.
const Separator = string(filepath.Separator)

// maxLinks is how many symbolic links one path may pass through, as in Linux.
const maxLinks = 40

// MaxLength is the length of the longest path that Linux takes.
const MaxLength = 4095

// A Link is a symbolic link whose own path passes through no other.
type Link struct{ Path, Target string }

// Resolve returns path made absolute and free of links, and the links that it
// passed through. Parts that do not exist are kept as they are, and a path
// that grows too long for the system ends there.
func Resolve(path string) (string, []Link) {
	if !filepath.IsAbs(path) {
		wd, _ := os.Getwd()
		path = wd + Separator + path
	}
	var links []Link
	done, rest := splitRoot(path)
	for rest != "" && len(done) <= MaxLength {
		var name string
		name, rest, _ = strings.Cut(rest, Separator)
		next := filepath.Join(done, name)
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			done = next
			continue
		}
		links = append(links, Link{next, target})
		if filepath.IsAbs(target) {
			done, target = splitRoot(target)
		}
		rest = target + Separator + rest
	}
	return done, links
}

// From returns path as seen from dir. It is not cleaned, since .. may follow a link.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + Separator + path
}

// ResolveFrom returns where path leads, as seen from dir.
func ResolveFrom(dir, path string) string {
	target, _ := Resolve(From(dir, path))
	return target
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + Separator, filepath.FromSlash(path[len(volume):])
}

// CutAtColon splits text such as ".:/work:ro" after the path that starts it.
// Rest starts with the colon. On Windows, the colon of a drive is a part of the path.
func CutAtColon(text string) (path, rest string) {
	start := 0
	// VolumeName takes any character for a drive's letter, even "." or "~".
	if volume := filepath.VolumeName(text); volume != ".:" && volume != "~:" {
		start = len(volume)
	}
	name, _, _ := strings.Cut(text[start:], ":")
	return text[:start+len(name)], text[start+len(name):]
}

// Within reports whether path is dir or lies beneath it. Both are clean.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || strings.HasPrefix(rest, Separator) || strings.HasSuffix(dir, Separator))
}

// Beneath is like Within, but false for dir itself.
func Beneath(path, dir string) bool { return path != dir && Within(path, dir) }

// Exists reports whether path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Stat describes what path leads to, or returns nil. Unlike the result of [os.Stat],
// it can be kept to tell later whether the file was replaced.
func Stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	os.SameFile(info, info) // on Windows, a file's id is read at its first comparison
	return info
}

// IsFolder reports whether path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// A Stamp differs after any change to a file, or to a folder's list of entries.
type Stamp struct {
	inode   uint64
	Changed int64 // in Unix nanoseconds
}

// Pack ends each path or argument with a NUL, the one byte that none can hold.
func Pack(words []string) []byte {
	var b []byte
	for _, word := range words {
		b = append(append(b, word...), 0)
	}
	return b
}

// Unpack undoes [Pack].
func Unpack(b []byte) []string {
	words := strings.Split(string(b), "\x00")
	return words[:len(words)-1]
}
