package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
	"mcpipe/lib/clients"
	"mcpipe/lib/internal/fspath"
)

// A chain is a command line that means what the user typed when a client starts it.
// That holds as far as can be known: the arguments of other people's programs are untouched.
type chain struct {
	Argv []string
	Env  map[string]string // what it needs of the user's environment
	// Passed names the variables that our programs were told to read, which may be secret.
	Passed []string
	// Expanded holds the words in which one of our programs fills in ${NAME}.
	Expanded []string

	// Subject is the program, package, image or URL at the chain's end, which can lend it a name.
	Subject string
	// NeedsDir says that mcp-exec was given no folder for its commands. Dir is the
	// one added to Argv, or "" if none is.
	NeedsDir bool
	Dir      string
	// ReadsStart says that mcp-exec will expose the folder that it is started in.
	// Follows says that this is meant, as that folder is the user's project.
	ReadsStart, Follows bool
	// Relative is a word for another's program that names a file or folder in the
	// user's working folder. If there is one, the chain must start there.
	Relative string
	// Missing says which program could not be found. It stays as it was typed.
	Missing error
}

// A placement says where a chain will be started, and so how its paths are to be written.
// By default it may start anywhere, and they are absolute.
type placement struct {
	follows         bool   // it starts in whichever project the user works in
	project         string // it starts in this project, on any machine
	projectVariable string // how the client refers to that folder, or ""
	// verbatim reports whether a word is left for the client to fill in.
	verbatim func(word string) bool
}

// resolve rewrites the programs of a chain, and the paths given to our own programs.
func resolve(h clients.Host, argv []string, p placement) (chain, error) {
	r := resolver{chain: chain{Env: map[string]string{}}, placement: p, host: h}
	if path := r.searchPath(); h.OS != "windows" { // there, desktop programs get the user's PATH
		r.keep("PATH", path)
	}
	for rest := argv; len(rest) > 0; {
		rest = r.link(rest)
	}
	if p.follows && (r.pinned || r.Relative != "") {
		p.follows = false
		return resolve(h, argv, p)
	}
	return r.chain, r.err
}

type resolver struct {
	chain
	placement
	host   clients.Host
	pinned bool // mcp-exec names something of this project, so it cannot follow the user to another
	err    error
}

// keep gives the chain a variable of this machine, unless the entry is for others too.
func (r *resolver) keep(name, value string) {
	if value != "" && r.project == "" {
		r.Env[name] = value
	}
}

// link adds the first program of argv, and returns the chain that follows it.
func (r *resolver) link(argv []string) (next []string) {
	r.Argv = append(r.Argv, r.program(argv[0]))
	r.Subject = strings.TrimSuffix(filepath.Base(argv[0]), ".exe")
	i := slices.IndexFunc(programs, func(p program) bool { return p.name == r.Subject })
	if i < 0 {
		r.foreign(argv[1:])
		return nil
	}
	p := programs[i]
	for _, name := range p.variables {
		value, _ := r.host.Env(name)
		if value != "" && name == configVariable {
			value = r.host.Abs(value)
		}
		r.keep(name, value)
	}
	own, rest := argv[1:], []string(nil)
	if end := slices.Index(own, "--"); end >= 0 {
		own, rest = own[:end], own[end:]
	}
	args, given := r.arguments(p, own)
	confines := p.name == "mcp-exec" && given["server"]
	if p.name == "mcp-exec" {
		args = append(r.workingFolder(given, confines), args...)
	}
	r.Argv = append(r.Argv, args...)
	if (p.runsNext || confines) && rest != nil {
		r.Argv = append(r.Argv, rest[0])
		return rest[1:]
	}
	for _, word := range rest {
		r.Argv = append(r.Argv, r.operand(p, word))
	}
	if p.runsInImage && len(rest) > 1 { // a command within an image says more than the image
		inner, _ := resolve(r.host, rest[1:], placement{verbatim: r.verbatim}) // its paths are not ours to judge
		r.Subject = inner.Subject
	}
	return nil
}

// arguments resolves what one of our programs is given before any "--". It also returns which flags are there.
func (r *resolver) arguments(p program, args []string) ([]string, map[string]bool) {
	args, given := slices.Clone(args), map[string]bool{}
	all := slices.Concat(p.flags(), flags.Common())
	for i := 0; i < len(args); i++ {
		if len(args[i]) < 2 || args[i][0] != '-' {
			args[i] = r.operand(p, args[i])
			continue
		}
		flag, value, joined := strings.Cut(args[i], "=")
		name := strings.TrimPrefix(flag[1:], "-")
		declared := flags.Find(all, name)
		given[name] = value != "false"
		switch {
		case declared != nil && !declared.TakesValue():
		case joined:
			args[i] = flag + "=" + r.value(p, declared, value)
		case i+1 < len(args):
			i++
			args[i] = r.value(p, declared, args[i])
		}
		if flags.Is(declared, flags.IsTemplate) && !flags.Is(declared, flags.IsPath) { // a path is no secret
			r.Expanded = append(r.Expanded, args[i])
		}
	}
	return args, given
}

// workingFolder returns the flag, if any, that mcp-exec needs to work where the user means.
// A confined server is given no folder unasked.
func (r *resolver) workingFolder(given map[string]bool, confines bool) []string {
	r.pinned = r.pinned || given["dir"]
	if given["dir"] || given["workspace"] {
		return nil
	}
	switch {
	case r.projectVariable != "":
		return []string{"-dir", r.projectVariable}
	case r.project != "":
	case r.follows:
		r.ReadsStart, r.Follows = true, true
	case confines || r.host.HoldsHome(r.host.Dir):
		r.ReadsStart, r.NeedsDir = true, !confines
	default:
		r.NeedsDir, r.Dir = true, r.host.Dir
		return []string{"-dir", r.Dir}
	}
	return nil
}

// operand leaves a command's bare name as it is, since tools and rules go by
// that name, and PATH finds it.
func (r *resolver) operand(p program, word string) string {
	if strings.Contains(word, "://") {
		r.Subject = word
	}
	if !p.runsOperands || word == "--" {
		return word
	}
	command, _, _ := strings.Cut(word, " ") // subcommands may follow
	if _, err := os.Stat(r.host.Abs(word)); err == nil {
		command = word
	}
	if r.Subject == p.name {
		r.Subject = filepath.Base(command)
	}
	if filepath.Base(command) != command {
		r.pinned = r.pinned || r.isRelative(command)
		return r.explicitPath(command) + word[len(command):]
	}
	return word
}

func (r *resolver) value(p program, flag cli.Flag, value string) string {
	switch {
	case flags.Is(flag, flags.IsFile) && value == "-": // a standard stream
	case flags.Is(flag, flags.IsFile):
		return r.flagPath(value)
	case flags.Is(flag, flags.IsPath):
		return r.grant(p, value)
	case flags.Is(flag, flags.IsVariable) && !strings.Contains(value, "="):
		r.Passed = append(r.Passed, value)
	case flags.Is(flag, flags.IsForeign):
		r.findRelative(value)
	case flags.Is(flag, flags.IsImage):
		r.Subject = shortName(value)
	case flags.Is(flag, flags.IsProgram):
		return r.program(value)
	case flags.Is(flag, flags.IsTextOrFile) && strings.HasPrefix(value, "@"):
		return "@" + r.flagPath(value[1:])
	case flags.Is(flag, flags.IsMount) && !r.verbatim(value):
		source, rest := fspath.CutAtColon(value)
		r.refuseHome(source)
		return r.explicitPath(source) + rest
	}
	return value
}
