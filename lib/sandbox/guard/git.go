package guard

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/internal/textfile"
)

// systemConfig has the settings of all users, unless git was built for another prefix.
const systemConfig = "/etc/gitconfig"

// checkout guards the repository whose work tree begins at top.
func (d *decision) checkout(top string) {
	dotGit := filepath.Join(top, ".git")
	repo, _ := gitdir.At(top) // even without HEAD, which a command could remove to lift the locks
	d.lockLinks(dotGit)
	if !fspath.IsFolder(dotGit) {
		d.lock(dotGit)
	}
	if !fspath.IsFolder(repo.Dir) {
		d.lock(cmp.Or(repo.Dir, dotGit)) // so that no command makes the folder to which it leads
		return
	}
	d.gitDir(repo.Dir, top)
	if d.calls == 0 || !slices.Contains(d.absent, filepath.Join(repo.Dir, "commondir")) {
		d.gitDir(repo.Common, top)
	}
	if d.writeRoot(repo.Dir) != "" {
		d.repos = append(d.repos, repo)
	}
}

// gitDir guards the files of a git folder that tell git which programs to run.
// Relative paths in its settings start at top.
func (d *decision) gitDir(dir, top string) {
	if d.seen[dir+"\x00"+top] {
		return
	}
	d.seen[dir+"\x00"+top] = true
	if d.writeRoot(dir) != "" {
		d.GitDirs = append(d.GitDirs, dir)
	}
	d.hooks(filepath.Join(dir, "hooks"))
	for _, file := range append(gitdir.UserConfigs(), systemConfig, filepath.Join(dir, "config")) {
		d.gitConfig(file, top)
	}
	d.inputs[filepath.Join(dir, "worktrees")] = true
	for _, own := range append(gitdir.LinkedDirs(dir), dir) {
		// A worktree within the writable folders has its own .git file in the index, if it is the user's.
		if own == dir || d.writeRoot(gitdir.WorktreeFile(own)) == "" {
			d.lock(filepath.Join(own, "commondir"))
			d.gitConfig(filepath.Join(own, "config.worktree"), top)
			if own != dir {
				d.lock(filepath.Join(own, "gitdir"))
			}
		}
	}
}

// gitConfig guards a config, the files that it includes, and the hooks that they name.
func (d *decision) gitConfig(path, top string) {
	d.lock(path)
	target, _ := fspath.Resolve(path)
	if d.seen[target+"\x00"+top] || d.calls > 0 && slices.Contains(d.absent, path) {
		return
	}
	d.seen[target+"\x00"+top] = true
	text, ok := gitdir.ReadFile(target)
	if !ok {
		return
	}
	d.inputs[target] = true
	if d.granted(target) && !d.named(target) && gitdir.WithoutCredentials(text) != text {
		d.GitConfigs = append(d.GitConfigs, target)
	}
	config, _ := gitdir.Parse(text)
	for _, file := range config.Includes(path) {
		d.gitConfig(file, top)
	}
	for _, dir := range config.Values("core.hookspath") {
		d.hooks(fspath.From(top, textfile.Expand(dir)))
	}
}

// hooks locks a folder of hooks, and the scripts that are linked into it.
func (d *decision) hooks(dir string) {
	d.lock(dir)
	if d.calls > 0 && slices.Contains(d.absent, dir) {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			d.lock(filepath.Join(dir, entry.Name()))
		}
	}
}
