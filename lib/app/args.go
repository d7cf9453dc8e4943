package app

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// A commandLine is the arguments, sorted. The flag library gets only the flags,
// each under its first name, because it stops at the first operand, finds
// commands after "--" and refuses two spellings of one flag.
type commandLine struct {
	flags, operands, next []string
}

// parse sorts args, and turns p into the subcommand that they name.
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
		flag := p.flag(name)
		switch {
		case flag == nil:
			return line, p.unknownFlag(name, len(line.operands) > 0)
		case joined:
		case !flag.TakesValue():
			value = "true"
		case i+1 == len(args) || args[i+1] == "--":
			return line, Usagef("-%s needs a value", name)
		default:
			i++
			value = args[i]
		}
		line.flags = append(line.flags, "-"+flag.Names()[0]+"="+value)
	}
	return line, nil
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

func (p *Program) flag(name string) cli.DocGenerationFlag {
	for _, flag := range p.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag.(cli.DocGenerationFlag)
		}
	}
	return nil
}

func (p *Program) unknownFlag(name string, afterOperand bool) error {
	for _, flag := range p.Flags {
		if known := flag.Names()[0]; len(name) > 2 && (strings.HasPrefix(known, name) || strings.HasPrefix(name, known)) {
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
