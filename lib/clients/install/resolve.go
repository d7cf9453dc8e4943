package install

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
	"mcpipe/lib/clients"
	"mcpipe/lib/transport/child"
)

// A Chain is a command line that no longer depends on where it starts, as far
// as that can be known: the arguments of other people's programs are untouched.
type Chain struct {
	Argv []string
	Env  map[string]string // what it needs of the user's environment
	// Passed names the variables that our programs were told to read, which may be secret.
	Passed []string
	// Expanded holds the words in which one of our programs fills in ${NAME}.
	Expanded []string

	// Subject is the program, package, image or URL at the chain's end, which can lend it a name.
	Subject string
	// NeedsDir says that a program was given no working folder. Dir is the one
	// added to Argv, or "" if the user's is too wide to grant.
	NeedsDir bool
	Dir      string
	// Relative is a word for another's program that names a file or folder in the
	// user's working folder. If there is one, the chain must start there.
	Relative string
	// Missing says which program could not be found. It stays as it was typed.
	Missing error
}

// Resolve makes programs, and the paths given to our own programs, absolute.
// Words for which verbatim is true are left for the client to fill in.
func Resolve(h clients.Host, argv []string, verbatim func(word string) bool) Chain {
	r := resolver{Chain{Env: map[string]string{}}, h, verbatim}
	if path := r.searchPath(); h.OS != "windows" && path != "" { // there, desktop programs get the user's PATH
		r.Env["PATH"] = path
	}
	for len(argv) > 0 {
		argv = r.stage(argv)
	}
	return r.Chain
}

type resolver struct {
	Chain
	host     clients.Host
	verbatim func(string) bool
}

// stage adds the first program of argv, and returns the chain that follows it.
func (r *resolver) stage(argv []string) (next []string) {
	r.Argv = append(r.Argv, r.program(argv[0]))
	r.Subject = strings.TrimSuffix(filepath.Base(argv[0]), ".exe")
	i := slices.IndexFunc(programs, func(s program) bool { return s.name == r.Subject })
	if i < 0 {
		r.foreign(argv[1:])
		return nil
	}
	s := programs[i]
	for _, name := range s.variables {
		if value, _ := r.host.Env(name); value != "" {
			if name == "MCPORTER_CONFIG" {
				value = r.host.Abs(value)
			}
			r.Env[name] = value
		}
	}
	own, rest := argv[1:], []string(nil)
	if end := slices.Index(own, "--"); end >= 0 {
		own, rest = own[:end], own[end:]
	}
	r.Argv = append(r.Argv, r.arguments(s, own)...)
	if s.runsNext && rest != nil {
		r.Argv = append(r.Argv, rest[0])
		return rest[1:]
	}
	for _, word := range rest {
		r.Argv = append(r.Argv, r.operand(s, word))
	}
	if s.runsInImage && len(rest) > 1 { // a command within an image says more than the image
		r.Subject = Resolve(r.host, rest[1:], r.verbatim).Subject
	}
	return nil
}

// arguments resolves what one of our programs is given before any "--".
func (r *resolver) arguments(s program, args []string) []string {
	args = slices.Clone(args)
	needsDir := s.dirFlags != nil
	all := slices.Concat(s.flags(), flags.Common())
	for i := 0; i < len(args); i++ {
		if len(args[i]) < 2 || args[i][0] != '-' {
			args[i] = r.operand(s, args[i])
			continue
		}
		flag, value, joined := strings.Cut(args[i], "=")
		name := strings.TrimPrefix(flag[1:], "-")
		declared := flags.Find(all, name)
		needsDir = needsDir && !slices.Contains(s.dirFlags, name)
		switch {
		case declared != nil && !declared.TakesValue():
		case joined:
			args[i] = flag + "=" + r.value(declared, value)
		case i+1 < len(args):
			i++
			args[i] = r.value(declared, args[i])
		}
		if flags.Is(declared, flags.IsTemplate) {
			r.Expanded = append(r.Expanded, args[i])
		}
	}
	if r.NeedsDir = needsDir; needsDir && !r.holdsHome() {
		r.Dir = r.host.Dir
		return append([]string{"-" + s.dirFlags[0], r.Dir}, args...)
	}
	return args
}

// holdsHome reports whether the working folder is HOME or above it.
func (r *resolver) holdsHome() bool {
	home, _ := filepath.EvalSymlinks(r.host.Home)
	below, err := filepath.Rel(r.host.Dir, cmp.Or(home, r.host.Home))
	return err == nil && filepath.IsLocal(below)
}

// operand leaves a command's bare name as it is, since tools and rules go by
// that name, and PATH finds it.
func (r *resolver) operand(s program, word string) string {
	if strings.Contains(word, "://") {
		r.Subject = word
	}
	if !s.runsOperands || word == "--" {
		return word
	}
	command, _, _ := strings.Cut(word, " ") // subcommands may follow
	if _, err := os.Stat(r.host.Abs(word)); err == nil {
		command = word
	}
	if r.Subject == s.name {
		r.Subject = filepath.Base(command)
	}
	if filepath.Base(command) != command {
		return r.path(command) + word[len(command):]
	}
	return word
}

func (r *resolver) value(flag cli.Flag, value string) string {
	switch {
	case flags.Is(flag, flags.IsPath):
		return r.path(value)
	case flags.Is(flag, flags.IsVariable) && !strings.Contains(value, "="):
		r.Passed = append(r.Passed, value)
	case flags.Is(flag, flags.IsForeign):
		r.findRelative(value)
	case flags.Is(flag, flags.IsImage):
		r.Subject = shortName(value)
	case flags.Is(flag, flags.IsProgram):
		return r.program(value)
	case flags.Is(flag, flags.IsTextOrFile) && strings.HasPrefix(value, "@"):
		return "@" + r.path(value[1:])
	case flags.Is(flag, flags.IsMount) && !filepath.IsAbs(value):
		if source, target, found := strings.Cut(value, ":"); found && !r.verbatim(value) {
			return r.path(source) + ":" + target
		}
		return r.path(value)
	}
	return value
}

func (r *resolver) path(path string) string {
	if path == "" || r.verbatim(path) {
		return path
	}
	return r.host.Abs(path)
}

// program keeps symbolic links: they outlive upgrades, and select virtual environments.
func (r *resolver) program(name string) string {
	if r.verbatim(name) {
		return name
	}
	if filepath.Base(name) != name {
		name = r.path(name)
	}
	path, err := child.LookPath(name)
	r.Missing = cmp.Or(r.Missing, err)
	return cmp.Or(path, name)
}

// searchPath returns the user's PATH without what is repeated, relative or
// gone. All the rest is needed: a server may run any program at any call.
func (r *resolver) searchPath() string {
	path, _ := r.host.Env("PATH")
	var folders []string
	for _, folder := range filepath.SplitList(path) {
		if info, err := os.Stat(folder); err == nil && info.IsDir() && filepath.IsAbs(folder) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, string(filepath.ListSeparator))
}
