package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/sandbox/guard"
	"mcpipe/lib/transport/child"
)

// A grant is a path that the user named.
type grant struct {
	spelt  string // absolute
	target string // where it leads
	access access
}

func (s *Sandbox) resolveGrants() error {
	for _, path := range s.config.Read {
		if err := s.addGrant("-read", path, readable); err != nil {
			return err
		}
	}
	for _, path := range s.config.Write {
		if err := errors.Join(s.addGrant("-write", path, writable), guard.CheckRoot("-write", path)); err != nil {
			return err
		}
	}
	if slices.Contains(s.config.Hide, "") {
		return errors.New("-hide needs a path")
	}
	_, s.writes = s.roots()
	return nil
}

func (s *Sandbox) addGrant(flag, path string, a access) error {
	if path == "" {
		return fmt.Errorf("%s needs a path", flag)
	}
	spelt := textfile.Expand(path)
	if _, err := os.Stat(spelt); err != nil {
		return fmt.Errorf("%s %s: %w", flag, path, errors.Unwrap(err))
	}
	wd, _ := fspath.Resolve(".")
	spelt = fspath.From(wd, spelt)
	target, _ := fspath.Resolve(spelt)
	s.grants = append(s.grants, grant{spelt, target, a})
	return nil
}

// roots returns the user's own files and folders that commands can read, and those that they can change.
func (s *Sandbox) roots() (read, write []string) {
	read = slices.Clone(s.checkout)
	for _, g := range s.grants {
		if g.access == writable {
			write = append(write, g.target)
		} else {
			read = append(read, g.target)
		}
	}
	return read, write
}

// throughWritable reports whether a command could have made one of the links on the way to path.
func (s *Sandbox) throughWritable(path string) bool {
	_, links := fspath.Resolve(path)
	_, writes := s.roots()
	return slices.ContainsFunc(links, func(link fspath.Link) bool { return inAny(link.Path, writes) })
}

// refresh has the backend enforce the files as they stand now. The caller holds s.mu.
func (s *Sandbox) refresh() error {
	if s.backend == None && s.config.InContainer {
		return s.enforce(nil, s.guard.Paths())
	}
	if s.backend == None {
		return nil
	}
	paths := s.guard.Paths()
	if paths.Version == s.version && !s.view.outdated() {
		return nil
	}
	v := newView()
	v.rules, v.links, v.env = maps.Clone(s.base.rules), s.base.links, s.base.env
	for _, path := range paths.Locked {
		v.set(path, rule{access: readable, origin: guarded})
	}
	s.addGitCopies(v, paths)
	for _, path := range slices.Concat(paths.Hidden, paths.Sockets) {
		v.set(path, rule{access: hidden, origin: guarded})
	}
	s.version = 0 // until it is enforced
	if err := s.enforce(v, paths); err != nil {
		return err
	}
	s.view, s.version = v, paths.Version
	return nil
}

// followChange locks and hides what the user has just replaced, under the commands that are running.
func (s *Sandbox) followChange() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.running) == 0 || s.backend != Namespaces {
		return
	}
	if err := s.refresh(); err != nil {
		diag.Printf("stopping the running commands: %v", err)
		for p := range s.running {
			p.Kill()
		}
	}
}

// makeBase makes the part of the view that rarely changes, and fills the sandbox's HOME to match.
func (s *Sandbox) makeBase() {
	b := builder{view: newView(), Sandbox: s, seen: map[string]bool{}, inHome: map[string]string{}}
	b.addSystem()
	b.addGrants()
	b.addToolchains()
	b.addGit()
	b.addHidden()
	b.addStubs()
	b.add(s.home.dir, rule{access: writable, origin: named})
	b.add(s.home.settings, rule{access: readable, origin: named})
	b.add(s.private.path(tmpFolder), rule{access: writable, origin: named})
	b.add(s.private.path(configsFolder), rule{access: writable, origin: named})
	b.add(s.private.path(sharedFolder), rule{access: readable, origin: named})
	b.fillHome()
	s.base, s.version = b.view, 0
	if s.view == nil || s.backend == None {
		s.view = s.base
	}
}

// A builder makes a Sandbox's base view.
type builder struct {
	*view
	*Sandbox                   // its own view is the last one, which is not used here
	seen     map[string]bool   // the programs and prefixes that have been added
	inHome   map[string]string // links to make in the sandbox's HOME, by name; "" removes one
	onPath   []pathFolder
}

// addGrants follows the user's paths to where they lead now.
func (b *builder) addGrants() {
	for i := range b.grants {
		g := &b.grants[i]
		target, links := fspath.Resolve(g.spelt)
		b.followIdentity(g.spelt)
		switch {
		case target == g.target || b.throughWritable(g.spelt):
		case b.runs(Call): // the guard would take the new folder's files for that call's
			b.files[g.spelt] = nil
		default:
			g.target = target
		}
		for _, link := range links {
			b.links[link.Path] = link.Target
		}
		b.set(g.target, rule{access: g.access, origin: named})
	}
	for _, dir := range b.checkout {
		b.set(dir, rule{access: readable, origin: implied})
		b.followIdentity(dir)
	}
	b.guard.Regrant(b.roots())
}

// addHidden closes what the user and mcpipe itself keep from commands, also where
// a toolchain or a system folder holds it. Within the user's grants the guard does.
func (b *builder) addHidden() {
	for _, path := range slices.Concat(b.config.Hide, child.Hidden(), guard.OwnFolders()) {
		target, _ := fspath.Resolve(textfile.Expand(path))
		maps.DeleteFunc(b.rules, func(path string, r rule) bool { return r.origin < named && fspath.Within(path, target) })
		if b.access(target) > hidden {
			b.add(target, rule{access: hidden, origin: guarded})
			b.followIdentity(target)
		}
	}
}

// fillHome makes all that commands can see of the user's HOME appear at the same
// place in their own. The links give no access by themselves.
func (b *builder) fillHome() {
	paths := slices.Concat(b.paths(), slices.Collect(maps.Keys(b.links)))
	if b.userHome != "" && b.access(b.userHome) > hidden {
		entries, _ := os.ReadDir(b.userHome)
		for _, entry := range entries {
			if entry.Name() != ".cache" { // commands need one that they can write
				paths = append(paths, filepath.Join(b.userHome, entry.Name()))
			}
		}
	}
	own := append(guard.OwnFolders(), b.home.dir, b.home.settings, b.private.root)
	for _, path := range paths {
		r, hasRule := b.rules[path]
		name, err := filepath.Rel(b.userHome, path)
		_, taken := b.inHome[name]
		if err == nil && !taken && fspath.Beneath(path, b.userHome) && !inAny(path, own) && (!hasRule || r.access > hidden) {
			b.inHome[name] = path
		}
	}
	b.home.link(b.inHome)
}
