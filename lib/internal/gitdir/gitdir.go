// Package gitdir reads git's files without running git, which would obey them.
// It knows where a repository keeps things (gitrepository-layout(5)), and the
// formats of its config and index.
//
// Start reading at [Find].
package gitdir

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"mcpipe/lib/internal/fspath"
)

// maxFile is the size of the largest config or other text file that is read.
const maxFile = 1 << 20

// A Repo is the folders of one checkout. They are absolute and free of links.
type Repo struct {
	Top    string // the top of the work tree
	Dir    string // has HEAD and the index: Top/.git, or where a .git file leads
	Common string // has the objects, config and hooks: Dir, except in a linked worktree
}

// Find returns the checkout that dir is part of.
func Find(dir string) (Repo, bool) {
	for {
		if repo, ok := At(dir); ok {
			return repo, true
		}
		if dir == filepath.Dir(dir) {
			return Repo{}, false
		}
		dir = filepath.Dir(dir)
	}
}

// At returns the checkout whose top is this folder. A .git file comes with the files
// and may point anywhere, so it reports false unless Dir has the shape of a git folder.
func At(top string) (Repo, bool) {
	dotGit := filepath.Join(top, ".git")
	if !fspath.Exists(dotGit) {
		return Repo{}, false
	}
	dir, _ := fspath.Resolve(dotGit)
	if path, ok := strings.CutPrefix(firstLine(dir), "gitdir: "); ok {
		dir = fspath.ResolveFrom(top, path)
	}
	repo := Repo{Top: top, Dir: dir, Common: CommonDir(dir)}
	return repo, IsGitDir(dir)
}

// CommonDir returns the folder that has the objects, config and hooks of a git folder.
func CommonDir(dir string) string {
	if path := firstLine(filepath.Join(dir, "commondir")); path != "" {
		return fspath.ResolveFrom(dir, path)
	}
	return dir
}

// IsGitDir reports whether dir has the shape of a git folder.
func IsGitDir(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "HEAD")) // it may be a link to a branch that is not born yet
	return err == nil && fspath.IsFolder(filepath.Join(CommonDir(dir), "objects"))
}

// Confirmed reports whether the git folder agrees that Top is its work tree.
// One that lies outside Top does so only for a linked worktree or a submodule.
func (r Repo) Confirmed() bool {
	if fspath.Within(r.Dir, r.Top) {
		return fspath.Within(r.Common, r.Top)
	}
	if r.Dir != r.Common {
		return fspath.Beneath(r.Dir, r.Common) && WorktreeFile(r.Dir) == filepath.Join(r.Top, ".git")
	}
	config, _ := ReadConfig(filepath.Join(r.Dir, "config"))
	tops := config.Values("core.worktree")
	return len(tops) == 1 && fspath.ResolveFrom(r.Dir, tops[0]) == r.Top
}

// LinkedDirs returns the git folders of the worktrees that share a common folder.
func LinkedDirs(common string) []string {
	var dirs []string
	entries, _ := os.ReadDir(filepath.Join(common, "worktrees"))
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(common, "worktrees", entry.Name()))
		}
	}
	return dirs
}

// WorktreeFiles returns the .git file of each linked worktree. Git prunes a
// worktree when it cannot see that file.
func (r Repo) WorktreeFiles() []string {
	var files []string
	for _, dir := range LinkedDirs(r.Common) {
		file := WorktreeFile(dir)
		if other, ok := At(filepath.Dir(file)); ok && other.Dir == dir && filepath.Base(file) == ".git" {
			files = append(files, file)
		}
	}
	return files
}

// WorktreeFile returns where a linked worktree's git folder says its .git file is.
func WorktreeFile(dir string) string {
	return fspath.ResolveFrom(dir, firstLine(filepath.Join(dir, "gitdir")))
}

// ReadFile returns the text of one of git's small files. It reports false for
// anything but a regular file of at most 1 MiB, and never waits for a pipe.
func ReadFile(path string) (string, bool) {
	f, info := openRegular(path)
	if f == nil {
		return "", false
	}
	defer f.Close()
	if info.Size() > maxFile {
		return "", false
	}
	text, err := io.ReadAll(io.LimitReader(f, maxFile))
	return string(text), err == nil
}

func firstLine(path string) string {
	text, _ := ReadFile(path)
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r")
}

// openRegular returns nil unless path leads to a regular file that can be read.
func openRegular(path string) (*os.File, os.FileInfo) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	return f, info
}
