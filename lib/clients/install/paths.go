package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/transport/child"
)

// isRelative reports whether a typed path depends on the working folder.
func (r *resolver) isRelative(typed string) bool {
	_, atHome := textfile.CutHome(typed)
	if typed == "" || atHome || r.verbatim(typed) {
		return false
	}
	// On Windows, a word such as /c is not absolute, yet it is not below the working folder.
	return !filepath.IsAbs(typed) && !os.IsPathSeparator(typed[0])
}

// refuseHome refuses a relative path that comes to HOME or above. Once it is
// made absolute, no program could tell that so much was never meant.
func (r *resolver) refuseHome(typed string) {
	if folder := fspath.ResolveFrom(r.host.Dir, typed); r.isRelative(typed) && r.host.HoldsHome(folder) {
		r.err = cmp.Or(r.err, fmt.Errorf("%s comes to %s, which holds all of your files: "+
			"run this from the project's folder, or write %[2]s if you mean that", typed, folder))
	}
}

// grant resolves a folder or a file that a sandbox is to open or close.
// For mcp-exec, "." goes on meaning the project that the user works in.
func (r *resolver) grant(p program, typed string) string {
	r.refuseHome(typed)
	switch {
	case p.name != "mcp-exec" || typed == "" || r.verbatim(typed):
	case r.follows && filepath.Clean(typed) == ".":
		r.Follows, r.ReadsStart = true, true
		return typed
	case r.isRelative(typed), fspath.Within(r.host.Abs(typed), r.host.Dir) && !r.host.HoldsHome(r.host.Dir):
		r.pinned = true
	}
	return r.flagPath(typed)
}

// flagPath is [resolver.path] for a flag of ours, which can start at ~ on any machine.
func (r *resolver) flagPath(typed string) string {
	resolved := r.path(typed)
	if r.project != "" && fspath.Within(resolved, r.host.Home) {
		return "~" + filepath.ToSlash(resolved[len(filepath.Clean(r.host.Home)):])
	}
	return resolved
}

// explicitPath is [resolver.path] for a word that would be a mere name without a slash.
func (r *resolver) explicitPath(typed string) string {
	resolved := r.path(typed)
	if first, _, _ := strings.Cut(resolved, "/"); r.isRelative(resolved) && first != "." && first != ".." {
		return "./" + resolved
	}
	return resolved
}

// path returns a typed path as the entry is to have it: absolute, or else from its project.
func (r *resolver) path(typed string) string {
	if typed == "" || r.verbatim(typed) {
		return typed
	}
	absolute := r.host.Abs(typed)
	if r.project == "" || !r.isRelative(typed) && !r.inProject(absolute) {
		return absolute
	}
	relative, err := filepath.Rel(r.project, absolute)
	switch {
	case err != nil:
		return absolute
	case r.projectVariable == "":
		return filepath.ToSlash(relative)
	case relative == ".":
		return r.projectVariable
	}
	return r.projectVariable + "/" + filepath.ToSlash(relative)
}

// inProject reports whether an absolute path is part of the project that the entry is for.
func (r *resolver) inProject(path string) bool {
	return r.project != "" && fspath.Within(filepath.Clean(path), r.project) && !r.host.HoldsHome(r.project)
}

// program keeps symbolic links: they outlive upgrades, and select virtual environments.
// In a project's entry, a program that PATH finds goes by its name.
func (r *resolver) program(typed string) string {
	if r.verbatim(typed) {
		return typed
	}
	name := typed
	if filepath.Base(name) != name {
		name = r.host.Abs(name)
	}
	found, err := child.LookPath(name)
	r.Missing = cmp.Or(r.Missing, err)
	byName, _ := child.LookPath(filepath.Base(name))
	switch {
	case r.project == "":
		return cmp.Or(found, name)
	case filepath.Base(typed) == typed || byName == name && !r.inProject(name):
		return filepath.Base(name)
	}
	return r.explicitPath(typed)
}

// searchPath returns the user's PATH without what is repeated, relative or
// gone. All the rest is needed: a server may run any program at any call.
func (r *resolver) searchPath() string {
	path, _ := r.host.Env("PATH")
	var folders []string
	for _, folder := range filepath.SplitList(path) {
		if filepath.IsAbs(folder) && fspath.IsFolder(folder) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, string(os.PathListSeparator))
}
