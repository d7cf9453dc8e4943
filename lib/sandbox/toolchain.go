package sandbox

import (
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/gitdir"
	"mcpipe/lib/sandbox/guard"
)

//go:embed toolchains.txt
var toolchains string

// versionFiles tell a version manager which version to run in the folders below them.
// If it could not see one, it would run another version in silence.
var versionFiles = strings.Fields(`.tool-versions .mise.toml mise.toml .python-version .nvmrc .node-version
	.ruby-version .go-version .java-version .sdkmanrc rust-toolchain rust-toolchain.toml global.json`)

// A cache is a package cache of the user's.
type cache struct {
	name         string // its usual path below HOME
	usefulLocked bool   // it works without being written to
	required     bool   // nothing can take its place, even with the network
}

// addToolchains shows the table's folders, PATH, and the commands that are served.
func (b *builder) addToolchains() {
	goEnv, _ := gitdir.ReadFile(b.locate([]string{".config/go/env", "$GOENV"}, ""))
	for line := range strings.Lines(toolchains) {
		if words := strings.Fields(line); len(words) > 0 && line[0] != '#' && b.userHome != "" {
			b.addToolchain(words[0], filepath.FromSlash(words[1]), b.locate(words[1:], goEnv))
		}
	}
	// Cargo builds every dependency again when the path of its sources changes.
	if registry := b.inHome[filepath.FromSlash(".cargo/registry")]; registry != "" && b.backend == Namespaces {
		b.view.env = append(b.view.env, "CARGO_HOME="+filepath.Dir(registry))
	}
	for name := range strings.FieldsSeq(installationVariables) {
		if dir := os.Getenv(name); filepath.IsAbs(dir) && !b.throughWritable(dir) {
			b.addSurroundings(filepath.Join(dir, "bin", name))
		}
	}
	b.addPath()
	for _, command := range b.config.Commands {
		b.addProgram(command, true)
	}
	if dir := b.config.Package; dir != "" && !inAny(dir, b.writes) {
		b.addSurroundings(filepath.Join(dir, "package.json"))
		r := rule{access: readable, origin: implied}
		if b.backend == Namespaces {
			r.cache = &cache{name: "package", required: true}
		}
		b.add(dir, r)
	}
	for _, dir := range b.checkout[:min(1, len(b.checkout))] {
		for dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
			for _, name := range versionFiles {
				if path := filepath.Join(dir, name); fspath.Exists(path) && !b.throughWritable(path) {
					b.addSettings(path, path)
				}
			}
		}
	}
}

// locate returns where a folder of the table is. Its variables may also be set in the text of Go's env file.
func (b *builder) locate(places []string, goEnv string) string {
	xdg := map[string]string{
		".cache/": "CACHE", ".config/": "CONFIG", ".local/share/": "DATA", ".local/state/": "STATE",
	}
	name, moved := places[0], slices.Clip(places[1:])
	for prefix, kind := range xdg {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			moved = append(moved, "$XDG_"+kind+"_HOME/"+rest)
		}
	}
	for _, place := range moved {
		variable, rest, _ := strings.Cut(place[1:], "/")
		value := os.Getenv(variable)
		if _, after, ok := strings.Cut("\n"+goEnv, "\n"+variable+"="); ok && value == "" {
			value, _, _ = strings.Cut(after, "\n")
		}
		if dirs := filepath.SplitList(value); len(dirs) > 0 && filepath.IsAbs(dirs[0]) {
			return filepath.Join(dirs[0], rest)
		}
	}
	return filepath.Join(b.userHome, name)
}

// addToolchain shows one line of the table at its own path, and under its usual name in the sandbox's HOME.
func (b *builder) addToolchain(kind, name, path string) {
	b.inHome[name] = ""
	if kind == "packages" || kind == "cache" {
		b.followIdentity(path) // the user may be about to make it, after a build has failed here
	}
	if !fspath.Exists(path) || guard.TooWide(path) || b.throughWritable(path) {
		return
	}
	switch kind {
	case "settings":
		b.inHome[name] = b.addSettings(name, path)
		return
	case "tools":
		b.seen[b.show(path)] = true
		b.hideCredentials(path)
		b.followIdentity(path)
	default:
		r := rule{access: readable, origin: implied}
		if b.backend == Namespaces && !b.config.forHelp {
			r.cache = &cache{name: name, usefulLocked: kind == "packages"}
		} else if kind == "cache" || b.online() {
			return // the sandbox has one of its own instead, to which it can download
		}
		b.home.vacate(name, r.cache != nil)
		b.add(path, r)
	}
	b.inHome[name] = path
}

// addSettings shows a file without its credentials, and returns where commands find it.
func (b *builder) addSettings(name, path string) string {
	target, _ := fspath.Resolve(path)
	b.follow(target)
	if b.rules[target].origin == named {
		return path
	}
	text, _ := gitdir.ReadFile(target)
	shown := withoutCredentials(filepath.Base(name), text)
	if shown == text {
		b.show(path)
		return path
	}
	copied := b.home.saveSettings(name, shown)
	if b.backend == Namespaces && !guard.IsSecretName(path) && b.access(target) == hidden {
		b.add(path, rule{access: readable, origin: implied, copy: copied})
	}
	return copied
}

// withoutCredentials drops lines of a settings file of the form "key = value".
// It also drops those that name a folder which the sandbox has in another place.
func withoutCredentials(name, text string) string {
	moved := []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOBIN", "GOTMPDIR"}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		key, _, isSetting := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		switch {
		case name == ".npmrc" && !strings.HasSuffix(key, "registry"):
		case isSetting && (gitdir.NamesCredential(key) || strings.HasSuffix(strings.ToLower(key), "key")):
		case slices.Contains(moved, key):
		case strings.Contains(line, "{") && gitdir.NamesCredential(line): // a table on one line
		default:
			kept.WriteString(gitdir.WithoutUserInfo(line))
		}
	}
	return kept.String()
}

// hideCredentials closes the files in which an installation or a folder of programs may keep them.
func (b *builder) hideCredentials(dir string) {
	dir, _ = fspath.Resolve(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if (guard.IsSecretName(path) || strings.HasPrefix(entry.Name(), "credentials")) && entry.Type().IsRegular() {
			b.hideInToolchain(path)
		}
	}
	for _, pattern := range []string{"etc/npmrc", "versions/node/*/etc/npmrc", ".git/config"} {
		files, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, file := range files {
			path := filepath.Join(dir, file)
			if text, _ := gitdir.ReadFile(path); withoutCredentials("", text) != text {
				b.hideInToolchain(path)
			}
		}
	}
}

// hideInToolchain leaves the user's own folders to the guard, which knows what git tracks.
func (b *builder) hideInToolchain(path string) {
	if read, write := b.roots(); !inAny(path, read) && !inAny(path, write) {
		b.add(path, rule{access: hidden, origin: guarded})
		b.follow(path)
	}
}
