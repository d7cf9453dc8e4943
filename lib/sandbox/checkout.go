package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"mcpipe/lib/internal/fspath"
)

// addCheckout grants dir, or the whole checkout that it is part of, and the
// folders in which git keeps that checkout's history.
func (v *view) addCheckout(dir string) {
	if v.tooWide(dir) {
		return
	}
	v.add(dir, readable)
	for root := dir; !v.tooWide(root); root = filepath.Dir(root) {
		if stores := gitFolders(root); stores != nil {
			for _, path := range append(stores, root) {
				if !v.tooWide(path) {
					v.add(path, readable)
				}
			}
			return
		}
	}
}

// gitFolders returns the git folder of the checkout at root and, for a linked
// worktree, the one that it shares. A .git file comes with the files and may
// point anywhere, so only what has the shape of a git folder counts.
func gitFolders(root string) []string {
	own, _ := fspath.Resolve(filepath.Join(root, ".git"))
	if path, ok := strings.CutPrefix(firstLine(own), "gitdir: "); ok {
		own = fspath.ResolveFrom(root, path)
	}
	if isGitFolder(own) {
		return []string{own}
	}
	if path := firstLine(filepath.Join(own, "commondir")); path != "" {
		if shared := fspath.ResolveFrom(own, path); fspath.Beneath(own, shared) && isGitFolder(shared) {
			return []string{own, shared}
		}
	}
	return nil
}

func isGitFolder(dir string) bool {
	return fspath.Exists(filepath.Join(dir, "HEAD")) && fspath.IsFolder(filepath.Join(dir, "objects"))
}

// firstLine returns up to 4 KB of the first line of a regular file.
func firstLine(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 4096))
	line, _, _ := strings.Cut(string(head), "\n")
	return strings.TrimSpace(line)
}
