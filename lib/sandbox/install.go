package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/safefile"
)

// maxInterpreters bounds a chain of scripts that name each other after #!.
const maxInterpreters = 4

// addProgram grants an executable, what was installed with it, and the same
// for its interpreter. Every link on the way may stand in a prefix of its own,
// as a virtual environment's python does.
func (v *view) addProgram(path string, depth int) {
	if depth == 0 || !isProgram(path) {
		return
	}
	v.add(path, readable)
	target, links := fspath.Resolve(path)
	for _, l := range links {
		v.addSurroundings(l.Path)
	}
	v.addSurroundings(target)
	v.addManager(path, target)
	for _, interpreter := range interpreters(target) {
		v.addProgram(interpreter, depth-1)
	}
}

// addSurroundings grants the package tree or the prefix in which file stands.
func (v *view) addSurroundings(file string) {
	dir := filepath.Dir(file)
	if v.inSystem(dir) {
		if private := outermostPrivate(file); private != "" {
			v.needed = append(v.needed, rule{private, readable})
		}
		return
	}
	const packages = fspath.Separator + "node_modules" + fspath.Separator
	if before, _, ok := strings.Cut(file, packages); ok {
		v.add(before+packages, readable)
		return
	}
	if slices.Contains([]string{"bin", "sbin", "shims", "libexec"}, filepath.Base(dir)) {
		v.addPrefix(filepath.Dir(dir))
	}
}

func (v *view) inSystem(dir string) bool {
	return !fspath.Within(dir, v.home) && slices.ContainsFunc(strings.Fields(systemFolders), func(system string) bool { return fspath.Within(dir, system) })
}

// addPrefix grants the parts of an installation that any user could read.
func (v *view) addPrefix(spelt string) {
	prefix, _ := fspath.Resolve(spelt)
	info, err := os.Stat(prefix)
	if err != nil {
		return
	}
	// These prefixes hold far more than one installation.
	shared := v.tooWide(prefix) || isHome(prefix) || filepath.Base(prefix) == ".local" || info.Mode()&os.ModeSticky != 0
	personal := fspath.Within(prefix, v.home) || strings.Contains(prefix, fspath.Separator+".")
	entries, _ := os.ReadDir(prefix)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(spelt, entry.Name())
		target, _ := fspath.Resolve(path)
		info, err := os.Stat(target)
		switch {
		case err != nil, strings.HasPrefix(name, "."), !fspath.Beneath(target, prefix), v.tooWide(target):
		case entry.Type() == os.ModeSymlink && filepath.Base(target) != "lib": // of links, only the likes of lib64
		case installed(name, info.IsDir()) && (!shared || strings.HasPrefix(name, "lib")):
			v.add(path, readable)
		case !shared && public(info.Mode()) && (info.IsDir() || !personal):
			v.add(path, readable)
		}
	}
}

// isHome knows a home folder by its place, for when HOME names another.
func isHome(dir string) bool {
	return dir == "/root" || slices.Contains([]string{"/home", "/var/home", "/Users"}, filepath.Dir(dir))
}

// installed reports whether an entry of a prefix is known to be part of the
// installation, whatever umask it was made with. Under HOME these are the only
// loose files granted, since others may be credentials: they say which version
// a version manager or a virtual environment runs.
func installed(name string, folder bool) bool {
	if folder {
		return slices.Contains([]string{"bin", "lib", "lib64", "libexec"}, name)
	}
	return slices.Contains([]string{"pyvenv.cfg", "version", "settings.toml"}, name)
}

// addManager grants ~/.NAME when the command is another name for a program
// NAME, which keeps the real command there.
func (v *view) addManager(path, target string) {
	if v.home == "" || v.inSystem(filepath.Dir(target)) && filepath.Base(target) == filepath.Base(path) {
		return
	}
	for _, name := range otherNames(target) {
		if dir := filepath.Join(v.home, "."+name); holdsProgram(dir, filepath.Base(path), 3) {
			v.addPrefix(dir)
		}
	}
}

// otherNames returns the names that file has in its folder, by hard links too.
func otherNames(file string) []string {
	info, err := os.Stat(file)
	if err != nil || !safefile.Linked(info) {
		return []string{filepath.Base(file)}
	}
	var names []string
	entries, _ := os.ReadDir(filepath.Dir(file))
	for _, entry := range entries {
		if other, err := entry.Info(); err == nil && os.SameFile(info, other) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// holdsProgram looks for bin/name in dir and up to depth-1 folders below it.
func holdsProgram(dir, name string, depth int) bool {
	if isProgram(filepath.Join(dir, "bin", name)) {
		return true
	}
	if depth == 1 {
		return false
	}
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return entry.IsDir() && holdsProgram(filepath.Join(dir, entry.Name()), name, depth-1)
	})
}

// interpreters returns the programs that a script's #! line runs.
func interpreters(script string) []string {
	line, ok := strings.CutPrefix(firstLine(script), "#!")
	words := strings.Fields(line)
	if !ok || len(words) == 0 {
		return nil
	}
	programs := []string{words[0]}
	if filepath.Base(words[0]) != "env" {
		return programs
	}
	for _, word := range words[1:] {
		if !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			if path, err := exec.LookPath(word); err == nil {
				programs = append(programs, path)
			}
			break
		}
	}
	return programs
}
