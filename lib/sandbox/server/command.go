package server

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/sandbox/guard"
	"mcpipe/lib/transport/child"
)

var (
	// scriptExtensions mark an argument as the server's code, and not as its data.
	scriptExtensions = strings.Fields(".js .mjs .cjs .ts .mts .py .pyz .rb .php .pl .sh .jar .dll")
	// manifests mark the top folder of a package.
	manifests = strings.Fields("package.json deno.json pyproject.toml requirements.txt Gemfile composer.json")
)

// findProgram returns the absolute path of a program. A relative path starts at dir.
func findProgram(name, dir string) (string, error) {
	if filepath.Base(name) != name && dir != "" {
		name = fspath.From(dir, name)
	}
	path, err := child.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// withNeeds adds to c what the server needs in order to start: its own code, a HOME and its launcher's settings.
func withNeeds(c sandbox.Config, program string, argv []string) sandbox.Config {
	c.Commands = []string{program}
	c.Server = slices.Clone(argv)
	c.Server[0] = nameOf(program)
	code, _ := fspath.Resolve(program)
	hasScript := false
	for i, word := range argv[1:] {
		if argv[i] == "--" { // the next program of a chain
			if next, err := findProgram(word, c.Dir); err == nil {
				c.Commands = append(c.Commands, next)
			}
		}
		if hasScript || !slices.Contains(scriptExtensions, filepath.Ext(word)) {
			continue
		}
		path, _ := filepath.Abs(fspath.From(filepath.Clean(c.Dir), word))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			hasScript = true
			c.Server[i+1] = path
			c.Read = append(slices.Clip(c.Read), path)
			code, _ = fspath.Resolve(path)
		}
	}
	if c.Dir != "" {
		dir, _ := fspath.Resolve(c.Dir)
		c.Server = append(c.Server, "-dir", dir)
	}
	switch top := packageOf(code); {
	case top == "":
	case strings.Contains(filepath.ToSlash(top), "/node_modules/"):
		c.Package = top
	case hasScript || slices.Contains(scriptExtensions, filepath.Ext(code)):
		c.Read = append(slices.Clip(c.Read), top)
	}
	c.Env = append(launcherSettings(c, argv), c.Env...)
	return c
}

// nameOf returns how a program counts towards the server's identity. One that is on PATH
// counts by its name, so its state outlasts an upgrade, and mcp-cfg's making the path absolute.
func nameOf(program string) string {
	name := filepath.Base(program)
	if found, err := child.LookPath(name); err == nil && os.SameFile(fspath.Stat(found), fspath.Stat(program)) {
		return name
	}
	return program
}

// packageOf returns the nearest folder above file that has a manifest, or "".
// A folder that holds far more than one package, as HOME and /tmp do, does not count.
func packageOf(file string) string {
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		info, err := os.Stat(dir)
		if err != nil || info.Mode()&os.ModeSticky != 0 || guard.TooWide(dir) {
			return ""
		}
		if slices.ContainsFunc(manifests, func(name string) bool { return fspath.Exists(filepath.Join(dir, name)) }) {
			return dir
		}
	}
}

// launcherSettings returns the variables that make npx and uvx use their caches.
// Otherwise both ask their registry at each start, and fail where it is not allowed.
func launcherSettings(c sandbox.Config, argv []string) []string {
	if c.Net || c.Backend == sandbox.None {
		return nil
	}
	env := []string{"npm_config_update_notifier=false", "npm_config_audit=false"}
	switch {
	case len(c.Hosts) == 0:
		env = append(env, "npm_config_offline=true")
	case !allowsRegistry(c, argv, "npm"):
		env = append(env, "npm_config_prefer_offline=true")
	}
	if !allowsRegistry(c, argv, "pypi") {
		env = append(env, "UV_OFFLINE=1")
	}
	return env
}

// allowsRegistry reports whether a host that c allows seems to serve packages. Its name has
// word in it, or it is in a URL among the arguments or in a variable such as UV_DEFAULT_INDEX.
func allowsRegistry(c sandbox.Config, argv []string, word string) bool {
	urls := slices.DeleteFunc(slices.Clone(argv), func(arg string) bool { return !strings.Contains(arg, "://") })
	for _, entry := range c.Env {
		name, _, _ := strings.Cut(entry, "=")
		if upper := strings.ToUpper(name); strings.Contains(upper, "INDEX") || strings.Contains(upper, "REGISTRY") {
			urls = append(urls, entry, os.Getenv(name))
		}
	}
	return slices.ContainsFunc(c.Hosts, func(host string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(host, "*"), ":")
		return strings.Contains(name, word) || strings.Contains(strings.Join(urls, " "), name)
	})
}
