package toolspec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
)

// A line is a command line that is being built, or the first reason why there is none.
type line struct {
	argv []string
	err  error

	// Of the command whose words are being added:
	known      []*Param
	flags      flagSet
	expression bool // some of its options make one
}

// expect says which options the words from here on could be taken for.
func (l *line) expect(known []*Param) {
	l.known, l.flags, l.expression = known, flagSet{}, slices.ContainsFunc(known, isTrailing)
	for _, p := range known {
		for _, flag := range p.Flags {
			l.flags[flag] = true
		}
	}
}

func (l *line) add(words ...string) { l.argv = append(l.argv, words...) }

func (l *line) fail(u Use, err error) {
	l.err = cmp.Or(l.err, fmt.Errorf("%s: %w", u.Name, err))
}

// operand adds an operand that no "--" protects from being an option.
func (l *line) operand(u Use) {
	word := u.Values[0]
	special := isDashed(word) || strings.Contains(word, "=") && l.flags.has(word) ||
		l.expression && slices.Contains(operators, word)
	switch {
	case l.err != nil:
	case u.Type == helptext.Path && (special || strings.HasPrefix(word, "@")): // to some, @FILE is a file of options
		l.add("./" + word)
	case special:
		l.fail(u, fmt.Errorf("%q would be read as an option. Give an option as its own property. "+
			"Give text that starts so through %s, or write it another way", excerpt(word), carriers(l.known, u.Param)))
	default:
		l.add(word)
	}
}

// carriers names the options that can carry an operand's text as their value.
func carriers(known []*Param, operand *Param) string {
	var names []string
	for _, p := range known {
		if listed(p) && carries(p, operand) {
			names = append(names, p.Name)
		}
	}
	return cmp.Or(strings.Join(names, " or "), "an option that takes a value")
}

// carries reports whether an option takes an operand's text as its value, as
// "-e PATTERN" does for PATTERN.
func carries(option, operand *Param) bool {
	namesOperand := func(placeholder string) bool { return operand.Is(strings.ToLower(snake(placeholder))) }
	return option.Type == helptext.String && slices.Contains(operand.Unless, option.Name) &&
		slices.ContainsFunc(option.placeholders, namesOperand)
}

func (l *line) options(uses []Use) {
	for _, u := range uses {
		switch {
		case len(u.Flags) == 0: // an operator
			l.add(u.Values...)
		case u.Value == helptext.None && len(u.Values) > 0:
			l.add(u.Off)
		case len(u.Values) == 0:
			l.add(u.bareFlag() + u.specifier)
		default:
			words, err := u.spell(l.flags)
			l.add(words...)
			if err != nil {
				l.fail(u, err)
			}
		}
	}
}

// bareFlag returns the spelling for an option without a value: the one that it is
// named after, unless that would take the next word and another would not.
func (p *Param) bareFlag() string {
	named := namingFlag(p.Flags)
	for _, flag := range append([]string{named}, p.Flags...) {
		if p.Attach[flag] != helptext.Separate {
			return flag
		}
	}
	return named
}

// spell returns the words of an option with its value.
func (u Use) spell(known flagSet) ([]string, error) {
	flag := u.valueFlag()
	attach, value := u.Attach[flag], u.Values[0]
	flag += u.specifier
	single := len(u.Values) == 1
	switch {
	case single && attach == helptext.Equals:
		return []string{flag + "=" + value}, nil
	case single && attach == helptext.Glued && value == "":
		return nil, errors.New("its value cannot be empty")
	case single && attach == helptext.Glued && flag != levelFlag && known.has(flag+value):
		return nil, fmt.Errorf("with this value it would be read as the option %s", flag+value)
	case single && attach == helptext.Glued:
		return []string{flag + value}, nil
	}
	words := []string{flag}
	for _, value := range u.Values {
		switch {
		case !isDashed(value),
			u.Value == helptext.Required && !u.Variadic && isInert(value) && !known.has(value[:2]):
			words = append(words, value)
		case u.Type == helptext.Path:
			words = append(words, "./"+value)
		case single && isLong(flag):
			return []string{flag + "=" + value}, nil
		case single && len(flag) == 2 && !known.has(flag+value):
			return []string{flag + value}, nil
		default:
			return nil, fmt.Errorf("%q could be read as an option; write it so that it does not start with a dash",
				excerpt(value))
		}
	}
	return words, nil
}

// valueFlag returns the spelling that binds a value most firmly.
func (u Use) valueFlag() string {
	firmness := func(flag string) int {
		attach, attaches := u.Attach[flag]
		switch {
		case !attaches:
			return 0
		case attach == helptext.Equals:
			return 4
		case len(flag) == 2 && isDashed(u.Values[0]): // more commands take -o-x than --output=-x
			return 3
		case isLong(flag):
			return 2
		}
		return 1
	}
	return slices.MaxFunc(u.Flags, func(a, b string) int { return firmness(a) - firmness(b) })
}

func isDashed(word string) bool { return len(word) > 1 && word[0] == '-' }

func isLong(flag string) bool { return strings.HasPrefix(flag, "--") }

// isInert reports whether a dashed word lacks the shape of an option: "-1",
// "- item" or "-----BEGIN".
func isInert(word string) bool {
	return strings.ContainsAny(word[1:2], "0123456789. \t\n") || strings.HasPrefix(word, "---")
}

type flagSet map[string]bool

// has reports whether word is one of the flags, alone or with "=value".
func (set flagSet) has(word string) bool {
	flag, _, _ := strings.Cut(word, "=")
	return set[flag]
}

// mayBeCluster reports whether word could be options in the style without a dash,
// which commands such as tar accept as their first argument.
func (s *Spec) mayBeCluster(word string) bool {
	unknown := func(letter rune) bool { return withFlag(s.Options, "-"+string(letter)) == nil }
	return word != "" && len(s.Command) == 1 && len(s.Operands) > 0 && s.Operands[0].Type == helptext.Path &&
		s.hasLongOptions() && !strings.ContainsFunc(word, unknown)
}
