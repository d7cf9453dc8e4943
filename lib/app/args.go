package app

import (
	"flag"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
	"mcpipe/lib/internal/textfile"
)

// A commandLine is the arguments, split into flags, operands and the next program.
//
// urfave/cli defines the flags, converts their values and holds them. We split the
// line ourselves, because its parser stops at the first operand, looks for commands
// after "--", and refuses two spellings of one flag. Its help templates would also
// add a quarter to the size of each program.
type commandLine struct {
	settings       []setting
	operands, next []string
}

// A setting is one use of a flag, under its first name.
type setting struct{ name, value string }

// parse splits args, and turns p into the subcommand that they name.
func (p *Program) parse(args []string) (commandLine, error) {
	var line commandLine
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			line.next = args[i+1:]
			break
		}
		if len(arg) < 2 || arg[0] != '-' {
			if len(line.operands) > 0 || !p.enter(arg) {
				line.operands = append(line.operands, arg)
			}
			continue
		}
		name, value, joined := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
		f := flags.Find(p.Flags, name)
		switch {
		case f == nil:
			return line, p.unknownFlag(name, len(line.operands) > 0)
		case joined:
		case !f.TakesValue():
			value = "true"
		case i+1 == len(args) || args[i+1] == "--":
			return line, Usagef("-%s needs a value", name)
		default:
			i++
			value = args[i]
		}
		if value == "" && flags.Is(f, flags.IsFile) { // as from a variable that is not set
			return line, Usagef("-%s needs the name of a file", name)
		}
		if flags.Is(f, flags.IsPath) {
			value = textfile.Expand(value)
		}
		line.settings = append(line.settings, setting{f.Names()[0], value})
	}
	return line, nil
}

// apply gives p's flags their values: from settings, else the environment, else their defaults.
func (p *Program) apply(settings []setting) (*cli.Context, error) {
	set := flag.NewFlagSet(p.Name, flag.ContinueOnError)
	for _, f := range p.Flags {
		if err := f.Apply(set); err != nil {
			return nil, Usagef("%v", err)
		}
	}
	given := map[string][]string{}
	for _, s := range settings {
		given[s.name] = append(given[s.name], s.value)
		if err := set.Set(s.name, s.value); err != nil {
			return nil, Usagef("invalid value %q for -%s: %v", s.value, s.name, err)
		}
		if list, ok := set.Lookup(s.name).Value.(*cli.StringSlice); ok {
			// The library has split the value at commas and trimmed it. We want it whole.
			*list = *cli.NewStringSlice(given[s.name]...)
		} else if s.value != given[s.name][0] && flags.Is(flags.Find(p.Flags, s.name), flags.IsFile) {
			// For other flags the last value wins. For a file, that could drop rules unnoticed.
			return nil, Usagef("-%s is given twice, and takes only one file", s.name)
		}
	}
	return cli.NewContext(&cli.App{Flags: p.Flags}, set, nil), nil
}

// enter turns p into its subcommand name, if it has one.
func (p *Program) enter(name string) bool {
	for _, sub := range p.Commands {
		if sub.Name == name {
			sub.Name, sub.Flags = p.Name+" "+name, slices.Concat(sub.Flags, p.Flags)
			*p = sub
			return true
		}
	}
	return false
}

func (p *Program) unknownFlag(name string, afterOperand bool) error {
	for _, f := range p.Flags {
		if known := f.Names()[0]; len(name) > 2 && (strings.HasPrefix(known, name) || strings.HasPrefix(name, known)) {
			return Usagef("unknown flag -%s; did you mean -%s?", name, known)
		}
	}
	if afterOperand && strings.Contains(strings.Join(p.Usage, " "), "-- ") {
		return Usagef("unknown flag -%s; the next program and its flags go after --", name)
	}
	return Usagef("unknown flag -%s", name)
}

func (p *Program) needCommand(operands []string) error {
	var names []string
	for _, sub := range p.Commands {
		names = append(names, sub.Name)
	}
	if len(operands) > 0 {
		return Usagef("unknown command %q; the commands are %s", operands[0], strings.Join(names, ", "))
	}
	return Usagef("name a command: %s", strings.Join(names, ", "))
}
