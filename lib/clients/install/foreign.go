package install

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/internal/fspath"
)

// foreign adds the arguments of another's program.
func (r *resolver) foreign(args []string) {
	for _, arg := range args {
		r.findRelative(arg)
		if strings.Trim(arg, `./\`) == "" {
			r.refuseHome(arg)
		}
		if filepath.IsAbs(arg) && r.inProject(arg) {
			arg = r.explicitPath(arg)
		}
		r.Argv = append(r.Argv, arg)
	}
	if slices.Contains([]string{"npx", "bunx", "uvx"}, r.Subject) {
		r.Subject = cmp.Or(shortName(packageOf(args)), r.Subject)
	}
}

// findRelative looks at arg, and at its parts: it may be a script, NAME=FILE or SOURCE:TARGET.
func (r *resolver) findRelative(arg string) {
	parts := strings.FieldsFunc(arg, func(c rune) bool { return strings.ContainsRune(" \t\n=:,;\"'", c) })
	for _, word := range append(parts, arg) {
		blank := strings.Trim(word, " \t\r\n/\\") == "" // Windows would take it for the folder itself
		if !blank && !os.IsPathSeparator(word[0]) && fspath.Exists(filepath.Join(r.host.Dir, word)) {
			r.Relative = cmp.Or(r.Relative, word)
		}
	}
}

// packageOf returns the first of a package runner's arguments that is neither an option nor its value.
func packageOf(args []string) string {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case !strings.HasPrefix(arg, "-"):
			return arg
		case !strings.Contains(arg, "=") && !slices.Contains([]string{"-y", "--yes", "-q", "--quiet", "--"}, arg):
			i++
		}
	}
	return ""
}

// shortName returns a package or an image without its owner and its version.
// Where many owners use that name, as in @playwright/mcp, it returns the owner.
func shortName(reference string) string {
	owner, name := path.Split(reference)
	if i := strings.IndexAny(name, "@:="); i >= 0 {
		name = name[:i]
	}
	if owner != "" && slices.Contains([]string{"mcp", "server", "mcp-server"}, name) {
		return strings.TrimPrefix(path.Base(owner), "@")
	}
	return name
}
