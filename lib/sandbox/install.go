package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/internal/safefile"
	"mcpipe/lib/sandbox/guard"
)

// A pathFolder is an entry of PATH.
type pathFolder struct {
	dir, target string
	entries     []os.DirEntry // unless it is one of the system's own
}

// addPath shows each folder on PATH with its installation, and the installations
// of the programs that are only linked there.
func (b *builder) addPath() {
	for _, dir := range filepath.SplitList(lookup(b.Sandbox.env, "PATH")) {
		target, _ := fspath.Resolve(dir)
		b.onPath = append(b.onPath, pathFolder{dir: dir, target: target})
		isStandard := slices.Contains([]string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}, target)
		if !filepath.IsAbs(dir) || isStandard || b.seen["PATH="+dir] {
			continue
		}
		b.seen["PATH="+dir] = true
		b.follow(target)
		entries, err := os.ReadDir(target)
		if err != nil {
			continue
		}
		// A command could have put a link to any folder there, and the next start would show it.
		whole := !guard.TooWide(target) && !b.throughWritable(dir)
		inTable := b.inInstallation(target)
		if whole {
			b.showIfHidden(dir)
			b.addSurroundings(filepath.Join(dir, "program"))
			b.hideCredentials(target)
		}
		b.onPath[len(b.onPath)-1].entries = entries
		for _, entry := range entries {
			if !inTable || entry.Type() == os.ModeSymlink && leadsOut(filepath.Join(target, entry.Name())) {
				b.addProgram(filepath.Join(dir, entry.Name()), false)
			}
		}
	}
}

// leadsOut reports whether a link in a bin folder may lead out of its installation.
func leadsOut(link string) bool {
	target, _ := os.Readlink(link)
	return filepath.IsAbs(target) || strings.HasPrefix(target, "../..")
}

// inInstallation reports whether path is within one of the table's.
func (b *builder) inInstallation(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if b.seen[path] {
			return true
		}
	}
	return false
}

// addStubs puts a script that fails in front of each program on PATH that stays
// out of sight. A shell would otherwise go on, and run another of the same name.
func (b *builder) addStubs() {
	var path []string
	isRoot := os.Geteuid() == 0
	for i, folder := range b.onPath {
		stubs := filepath.Join(b.private.path(sharedFolder), fmt.Sprint("path-", i))
		made := false
		for _, entry := range folder.entries {
			program, target := filepath.Join(folder.dir, entry.Name()), filepath.Join(folder.target, entry.Name())
			if entry.Type() == os.ModeSymlink {
				target, _ = fspath.Resolve(target)
			}
			seen := b.access(target) > hidden && (!isRoot || !b.isSecret(target))
			if seen || b.backend == None || !isProgram(program) {
				continue
			}
			message := fmt.Sprintf("%s is on PATH but closed to the sandbox; -read %s opens it", program, target)
			script := "#!/bin/sh\necho '" + strings.ReplaceAll(message, "'", `'\''`) + "' >&2\nexit 126\n"
			_ = os.MkdirAll(stubs, 0o700)
			made = os.WriteFile(filepath.Join(stubs, filepath.Base(program)), []byte(script), 0o700) == nil || made
		}
		if made {
			path = append(path, stubs)
		}
		path = append(path, folder.dir)
	}
	b.view.env = append(b.view.env, "PATH="+strings.Join(path, string(filepath.ListSeparator)))
}

// addProgram shows an executable, what was installed with it, and the same for
// its interpreter. Every link on the way may stand in a prefix of its own, as a
// virtual environment's python does. A served program is shown even if it is private.
func (b *builder) addProgram(path string, served bool) {
	if b.seen["program="+path] && !served || !isProgram(path) {
		return
	}
	again := b.seen["program="+path]
	b.seen["program="+path] = true
	target, links := fspath.Resolve(path)
	b.showIfHidden(path)
	if served && b.isSecret(target) {
		b.show(outermostPrivate(target))
	}
	for _, link := range links {
		b.addSurroundings(link.Path)
	}
	b.addSurroundings(target)
	if served {
		b.addManager(path, target)
	}
	for _, interpreter := range interpreters(target) {
		b.addProgram(interpreter, served && !again)
	}
}

// addSurroundings shows the package tree or the prefix in which file stands.
func (b *builder) addSurroundings(file string) {
	dir := filepath.Dir(file)
	if b.seen["around="+dir] {
		return
	}
	b.seen["around="+dir] = true
	const packages = fspath.Separator + "node_modules" + fspath.Separator
	before, _, inPackages := strings.Cut(file, packages)
	switch target, _ := fspath.Resolve(dir); {
	case b.deciding(target).origin == system:
		if private := outermostPrivate(target); private != "" && os.Geteuid() == 0 {
			b.show(private)
		}
	case b.inInstallation(target), b.throughWritable(dir):
	case inPackages:
		b.show(before + packages)
	case slices.Contains([]string{"bin", "sbin", "shims", "libexec"}, filepath.Base(dir)):
		b.addPrefix(filepath.Dir(dir))
	case isUnpackedProgram(target):
		b.show(dir)
		b.hideCredentials(dir)
	}
}

// isUnpackedProgram reports whether a folder holds a program with its libraries
// beside it, as an archive of PowerShell or of a browser does.
func isUnpackedProgram(dir string) bool {
	entries, _ := os.ReadDir(dir)
	isLibrary := func(entry os.DirEntry) bool {
		return slices.Contains([]string{".so", ".dylib", ".dll", ".jar"}, filepath.Ext(entry.Name()))
	}
	personal := slices.Contains([]string{"Downloads", "Desktop", "Documents", "tmp"}, filepath.Base(dir))
	return !personal && !guard.TooWide(dir) && slices.ContainsFunc(entries, isLibrary)
}

// addPrefix shows the parts of an installation that any user could read.
func (b *builder) addPrefix(spelt string) {
	prefix, _ := fspath.Resolve(spelt)
	info, err := os.Stat(prefix)
	if err != nil || b.seen["prefix="+spelt] {
		return
	}
	b.seen["prefix="+spelt] = true
	// These prefixes hold far more than one installation: a home, a project, or Go's workspace.
	has := func(name string) bool { return fspath.Exists(filepath.Join(prefix, name)) }
	isProject := has(".git") && !strings.HasPrefix(filepath.Base(prefix), ".") && !has("libexec") && !has("bin/cache")
	shared := guard.TooWide(prefix) || isHome(prefix) || info.Mode()&os.ModeSticky != 0 || isProject ||
		slices.Contains([]string{".local", ".cargo"}, filepath.Base(prefix)) || has("pkg/mod")
	personal := fspath.Within(prefix, b.userHome) || strings.Contains(prefix, fspath.Separator+".")
	// In a plain folder of the user's, only libraries show that more than bin was installed.
	if personal && !strings.Contains(prefix, fspath.Separator+".") {
		shared = shared || !slices.ContainsFunc([]string{"lib", "lib64", "libexec", "pkg", "versions", "share"}, has)
	}
	entries, _ := os.ReadDir(prefix)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(spelt, entry.Name())
		target := fspath.ResolveFrom(prefix, name)
		info, err := os.Stat(target)
		switch {
		case err != nil, strings.HasPrefix(name, "."), !fspath.Beneath(target, prefix), isHome(target):
		case entry.Type() == os.ModeSymlink && filepath.Base(target) != "lib": // of links, only the likes of lib64
		case fspath.Within(b.userHome, target), gitdir.NamesCredential(name), guard.IsSecretName(target):
		case isInstalled(name, info.IsDir()) && (!shared || strings.HasPrefix(name, "lib")):
			b.show(path)
		case !shared && isPublic(info.Mode()) && (info.IsDir() || !personal):
			b.show(path)
		}
	}
	b.hideCredentials(prefix)
}

// isHome knows a home folder by its place, for when HOME names another.
func isHome(dir string) bool {
	return dir == "/root" || slices.Contains([]string{"/home", "/var/home", "/Users"}, filepath.Dir(dir))
}

// isInstalled reports whether an entry of a prefix is known to be part of the
// installation, whatever umask it was made with. Under HOME these are the only
// loose files shown, since others may be credentials.
func isInstalled(name string, folder bool) bool {
	if folder {
		return slices.Contains([]string{"bin", "lib", "lib64", "libexec"}, name)
	}
	return slices.Contains([]string{"pyvenv.cfg", "version", "VERSION", "settings.toml", "go.env", "release"}, name)
}

// addManager shows ~/.NAME when the command is another name for a program
// NAME, which keeps the real command there.
func (b *builder) addManager(path, target string) {
	if b.userHome == "" || b.deciding(target).origin == system && filepath.Base(target) == filepath.Base(path) {
		return
	}
	for _, name := range otherNames(target) {
		if dir := filepath.Join(b.userHome, "."+name); !b.seen[dir] && holdsProgram(dir, filepath.Base(path), 3) {
			b.addPrefix(dir)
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

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// readHead returns up to n bytes from the start of a regular file.
func readHead(path string, n int) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	head := make([]byte, n)
	n, _ = io.ReadFull(f, head)
	return string(head[:n])
}

// interpreters returns the programs that a script's #! line runs.
func interpreters(script string) []string {
	line, _, _ := strings.Cut(readHead(script, 256), "\n") // Linux reads no more
	line, ok := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !ok || len(words) == 0 {
		return nil
	}
	i := slices.IndexFunc(words[1:], func(word string) bool { return word[0] != '-' && !strings.Contains(word, "=") })
	if filepath.Base(words[0]) != "env" || i < 0 {
		return words[:1]
	}
	path, _ := exec.LookPath(words[1+i])
	return []string{words[0], path}
}
