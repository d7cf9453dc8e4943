package guard

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
)

// A decision is a [Paths] in the making.
type decision struct {
	*Guard
	Paths
	seen map[string]bool // git's folders and configs, which may lead to each other
}

// decide works out g.paths from the index.
func (g *Guard) decide() {
	d := decision{Guard: g, seen: map[string]bool{}}
	d.Version, d.Sockets = g.paths.Version+1, g.paths.Sockets
	g.inputs, g.planted, g.repos = map[string]bool{}, nil, nil
	users := map[string]fs.FileInfo{}
	var secrets []string
	for _, path := range slices.Sorted(maps.Keys(g.index.entries)) {
		k := g.index.entries[path]
		info, err := os.Lstat(path)
		if os.IsPermission(err) {
			d.hideUnsearchable(path)
		}
		if dir := filepath.Dir(path); k == gitHead && !gitdir.IsGitDir(dir) {
			g.inputs[filepath.Join(dir, "objects")], g.inputs[filepath.Join(dir, "commondir")] = true, true
			continue
		}
		if err != nil || !g.isUsers(path, k, info) {
			continue
		}
		users[path] = info
		switch k {
		case secret:
			secrets = append(secrets, path)
		case clientFile:
			d.lock(path)
		case dotGit:
			d.checkout(filepath.Dir(path))
		case gitHead:
			d.gitDir(filepath.Dir(path), filepath.Dir(path))
		case unsearchable:
			d.hideUnsearchable(path + fspath.Separator + ".")
		case socket:
			if d.Version == 1 && !g.named(path) {
				d.Sockets = append(d.Sockets, path)
			}
		}
	}
	d.secrets(secrets)
	d.roots()
	d.finish()
	if g.calls == 0 {
		g.users, g.absent = users, d.Absent
	}
	d.Before = Snapshot{slices.Collect(maps.Keys(g.users)), g.absent}
	for path := range g.made {
		if g.index.entries[path] == clientFile {
			d.Before.Present = append(d.Before.Present, path)
		}
	}
	g.paths = d.Paths
}

// roots guards what the Config names, and what belongs at the top of each writable folder.
func (d *decision) roots() {
	for _, path := range d.config.Hide {
		d.hide(path)
	}
	for _, path := range d.config.Lock {
		d.lock(path)
	}
	for _, root := range d.config.Write {
		if !fspath.IsFolder(root) {
			continue
		}
		for _, name := range clientFiles {
			if path := filepath.Join(root, name); d.index.entries[path] == ordinary && !d.named(path) {
				d.Absent = append(d.Absent, path)
			}
		}
		// The folder of hooks, say, may be writable while the rest of its checkout is not.
		if repo, ok := gitdir.Find(filepath.Dir(root)); ok {
			d.checkout(repo.Top)
		}
	}
}

// secrets hides the files that have a secret's name, unless git has their content anyway.
func (d *decision) secrets(paths []string) {
	byRepo := map[gitdir.Repo]map[string]bool{}
	for _, path := range paths {
		if d.tracked[path] || slices.Contains(d.paths.Hidden, path) {
			continue
		}
		if repo, ok := gitdir.Find(filepath.Dir(path)); ok {
			if byRepo[repo] == nil {
				byRepo[repo] = map[string]bool{}
			}
			name, _ := filepath.Rel(repo.Top, path)
			byRepo[repo][filepath.ToSlash(name)] = true
		}
	}
	for repo, names := range byRepo {
		for entry := range repo.Index() {
			// A command can add any name to the index, but not content that it cannot read.
			if names[string(entry.Path)] {
				path := filepath.Join(repo.Top, string(entry.Path))
				d.tracked[path] = entry.Matches(path)
			}
		}
	}
	for _, path := range paths {
		target, _ := fspath.Resolve(path)
		dir := filepath.Dir(path)
		switch {
		case d.tracked[path] || !isSecretFile(path):
		case d.named(dir) && kindOf("", filepath.Base(path)) == ordinary: // as in -read ~/.aws
		case d.named(target):
			d.lock(path) // or a command could put a link there, for the next start to follow
		default:
			d.hide(path)
		}
	}
}

// isSecretFile tells a .env file from a folder of that name, which is a virtual environment.
func isSecretFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (!info.IsDir() || slices.Contains(secretFolders, filepath.Base(path)))
}

// hide closes what path leads to.
func (d *decision) hide(path string) {
	target := d.lockLinks(path)
	if !d.granted(target) || d.named(target) {
		return
	}
	d.inputs[target] = true
	if _, err := os.Stat(target); err == nil {
		d.Hidden = append(d.Hidden, target)
	} else if os.IsPermission(err) {
		d.hideUnsearchable(target)
	}
}

// lock keeps what path leads to as it is, which may be absent.
func (d *decision) lock(path string) {
	target := d.lockLinks(path)
	if d.writeRoot(target) == "" || slices.Contains(d.config.Write, target) {
		return
	}
	d.inputs[target] = true
	switch _, err := os.Stat(target); {
	case os.IsPermission(err):
		d.hideUnsearchable(target)
	case err == nil && (d.calls == 0 || !slices.Contains(d.absent, target)):
		d.Locked = append(d.Locked, target)
	default:
		d.Absent = append(d.Absent, target)
	}
}

// hideUnsearchable closes the folder whose mode keeps us from path, if commands could change that mode.
func (d *decision) hideUnsearchable(path string) {
	for dir := filepath.Dir(path); d.writeRoot(dir) != "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err == nil {
			d.inputs[dir] = true
			d.Hidden = append(d.Hidden, dir)
			return
		}
	}
}

// lockLinks locks the symbolic links on the way to path, and returns where they lead.
func (d *decision) lockLinks(path string) string {
	if d.calls > 0 && slices.Contains(d.absent, path) {
		return path // whatever is there now is a command's
	}
	target, links := fspath.Resolve(path)
	for _, link := range links {
		if d.writeRoot(link.Path) != "" {
			d.inputs[link.Path] = true
			d.Locked = append(d.Locked, link.Path)
		}
	}
	return target
}

// finish sorts the lists, pins the folders above them, and watches all that they depend on.
func (d *decision) finish() {
	d.Locked = slices.DeleteFunc(d.Locked, func(path string) bool { return covers(d.Hidden, path, d.index.roots) })
	for _, path := range slices.Concat(d.Hidden, d.Locked, d.Absent) {
		for dir := filepath.Dir(path); d.writeRoot(filepath.Dir(dir)) != ""; dir = filepath.Dir(dir) {
			if dir == filepath.Dir(dir) {
				break
			}
			d.inputs[dir] = true
			if fspath.IsFolder(dir) && !covers(slices.Concat(d.Hidden, d.Locked), dir, d.config.Write) {
				d.Pinned = append(d.Pinned, dir)
			}
		}
	}
	for _, list := range []*[]string{&d.Hidden, &d.Locked, &d.Pinned, &d.GitConfigs, &d.GitDirs, &d.Absent} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	d.blind = false
	for _, path := range slices.Collect(maps.Keys(d.inputs)) {
		dir := filepath.Dir(path)
		for !fspath.IsFolder(dir) && dir != filepath.Dir(dir) {
			d.inputs[dir] = true
			dir = filepath.Dir(dir)
		}
		if !d.index.watcher.add(dir) {
			d.blind = true
		}
	}
}
