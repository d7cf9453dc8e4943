package toolspec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/helptext"
)

// Argv returns the command line of a call, starting with the program as the
// Spec names it. It is an error if the command might read an operand or a value
// as an option, and no spelling prevents that.
//
// The order is: each parent with its options; switches, which may say how a later
// value is read; options with values; the one that ends the options; operands;
// options that would swallow an operand; and the expression. Options of one kind
// keep the order of the call, since the first or the last of two often wins.
func (c *Call) Argv() ([]string, error) {
	s, line := c.spec, &line{}
	for i, word := range s.Command {
		for _, parent := range s.Parents {
			if parent.Before == i {
				line.options(parent.Options, c.listed(parent.Name, 0))
			}
		}
		line.add(word)
	}
	leading, greedy, trailing := c.sortOptions()
	if slices.ContainsFunc(s.Operands, isScoped) {
		c.addScoped(line, append(leading, greedy...))
	} else {
		c.addPlain(line, leading, greedy)
	}
	line.options(s.Options, append(trailing, c.listed(expressionName, 0)...))
	return line.argv, line.err
}

// sortOptions returns the options that were given as properties, in three kinds.
// A greedy one would take an operand that followed it for a value.
func (c *Call) sortOptions() (leading, greedy, trailing []Use) {
	var switches, final, late []Use
	s, long := c.spec, c.spec.hasLongOptions()
	for _, u := range c.Uses {
		switch {
		case u.list != "" && u.list != moreName, slices.Contains(s.Operands, u.Param):
		case u.Trailing:
			trailing = append(trailing, u)
		case u.Final:
			final = append(final, u)
		case u.Late:
			late = append(late, u)
		case u.Variadic, len(u.Values) == 0 && u.Attach[u.bareFlag()] == helptext.Separate && long:
			greedy = append(greedy, u)
		case len(u.Values) == 0:
			switches = append(switches, u)
		default:
			leading = append(leading, u)
		}
	}
	// A client may reorder keys, and that must not put an action before its test.
	place := map[*Param]int{}
	for i, p := range s.Options {
		place[p] = i
	}
	slices.SortStableFunc(trailing, func(a, b Use) int { return place[a.Param] - place[b.Param] })
	leading = slices.Concat(switches, leading, final)
	// Before another option they are harmless, and not every command takes options after operands.
	if len(leading) > 0 && isDashed(leading[0].Flags[0]) {
		return append(greedy, leading...), late, trailing
	}
	return leading, append(greedy, late...), trailing
}

// listed returns the uses that a list gave.
func (c *Call) listed(name string, index int) []Use {
	return c.where(func(u Use) bool { return u.list == name && u.index == index })
}

// dashesAt returns the index of the operand that a "--" is to precede, or -1.
// It is left out where it can be, because to some commands it means more than
// the end of options.
func (s *Spec) dashesAt(operands []Use, afterOptions bool) int {
	dashed := slices.IndexFunc(operands, func(u Use) bool { return isDashed(u.Values[0]) })
	switch {
	case len(operands) == 0, slices.ContainsFunc(s.Options, func(p *Param) bool { return p.Trailing }):
		return -1
	case slices.ContainsFunc(s.Operands, func(p *Param) bool { return p.AfterDashes }):
		return slices.IndexFunc(operands, func(u Use) bool { return u.AfterDashes })
	case !afterOptions && len(s.Command) == 1 && operands[0].Type == helptext.Path && s.isCluster(operands[0].Values[0]):
		return 0
	case dashed < 0 || !s.EndOfOptions:
		return -1
	case operands[dashed].Type == helptext.Path && s.hasLongOptions() && !s.passesOn():
		return dashed // these look for it among operands, and some take all after it for files
	}
	return 0
}

// passesOn reports whether the command hands its operands to another, which
// would also get any option that came after them.
func (s *Spec) passesOn() bool {
	for i, p := range s.Operands {
		for word := range strings.SplitSeq(p.Name, "_") {
			if slices.Contains([]string{"command", "cmd", "prog", "script"}, word) || i > 0 && strings.HasPrefix(word, "arg") {
				return !slices.ContainsFunc(s.Operands, func(p *Param) bool { return p.AfterDashes })
			}
		}
	}
	return false
}

func (s *Spec) hasLongOptions() bool {
	return slices.ContainsFunc(s.Options, func(p *Param) bool { return slices.ContainsFunc(p.Flags, isLong) })
}

// isCluster reports whether word could be options in the style without a dash,
// which some commands accept as their first argument. Only commands with long
// options count, since those know "--".
func (s *Spec) isCluster(word string) bool {
	for _, letter := range word {
		if !hasFlag(s.Options, "-"+string(letter)) {
			return false
		}
	}
	return word != "" && s.hasLongOptions()
}

// addPlain adds the options and operands of a command that has no scopes.
func (c *Call) addPlain(line *line, leading, greedy []Use) {
	s := c.spec
	var operands []Use
	for _, p := range s.Operands {
		operands = append(operands, c.of(p)...)
	}
	dashes := s.dashesAt(operands, len(leading) > 0)
	ended := slices.ContainsFunc(leading, func(u Use) bool { return u.Final })
	switch {
	case ended:
		dashes = -1
	case len(greedy) > 0 && s.passesOn() && s.EndOfOptions:
		dashes = min(0, len(operands)-1)
	case s.passesOn():
		leading, greedy = append(leading, greedy...), nil
	}
	line.options(s.Options, leading)
	for i, u := range operands {
		if i == dashes {
			line.options(s.Options, greedy)
			line.add("--")
		}
		switch word := u.Values[0]; {
		case i == 0 && !u.AfterDashes && slices.Contains(s.Subcommands, word):
			line.fail(u, fmt.Errorf("%q would run another command, %s %s; use that command's tool, if it is listed", word, s.Line(), word))
		case u.Verbatim, ended, dashes >= 0 && i >= dashes:
			line.add(word)
		default:
			line.operand(s.Options, u)
		}
	}
	if dashes < 0 {
		line.options(s.Options, greedy)
	}
}

// addScoped adds operands that take options of their own. The options that were
// given as properties go with the first value of the last of them, the output.
func (c *Call) addScoped(line *line, options []Use) {
	s := c.spec
	for i, p := range s.Operands {
		if p.Scoped && !slices.ContainsFunc(s.Operands[i+1:], isScoped) {
			line.options(s.Options, options)
		}
		lists := map[int][]Use{}
		for _, u := range c.where(func(u Use) bool { return u.list == p.Name+"_options" }) {
			lists[u.index] = append(lists[u.index], u)
		}
		for index, u := range c.of(p) {
			if line.options(s.Options, lists[index]); len(p.Flags) > 0 {
				line.options(s.Options, []Use{u})
			} else {
				line.operand(s.Options, u)
			}
		}
	}
}

// A line is a command line in the making, or the first reason why there is none.
type line struct {
	argv []string
	err  error
}

func (l *line) add(words ...string) { l.argv = append(l.argv, words...) }

func (l *line) fail(u Use, err error) {
	l.err = cmp.Or(l.err, fmt.Errorf("%s: %w", u.Name, err))
}

// operand adds an operand that no "--" protects from being one of known.
func (l *line) operand(known []*Param, u Use) {
	word := u.Values[0]
	special := isDashed(word) || strings.Contains(word, "=") && hasFlag(known, word) ||
		slices.Contains(operators, word) && slices.ContainsFunc(known, func(p *Param) bool { return p.Trailing })
	switch {
	case u.Type == helptext.Path && (special || strings.HasPrefix(word, "@")): // to some, @FILE is a file of options
		l.add("./" + word)
	case special:
		l.fail(u, fmt.Errorf("%q would be read as an option. Give an option as its own property. "+
			"Give text that starts so through %s, or write it another way", excerpt(word), carriers(known, u.Param)))
	default:
		l.add(word)
	}
}

// carriers names the options that can carry an operand's text as their value.
func carriers(known []*Param, operand *Param) string {
	var names []string
	for _, p := range known {
		if listed(p) && p.Type == helptext.String && slices.Contains(operand.Unless, p.Name) &&
			slices.ContainsFunc(p.placeholders, func(word string) bool { return operand.Is(strings.ToLower(snake(word))) }) {
			names = append(names, p.Name)
		}
	}
	return cmp.Or(strings.Join(names, " or "), "an option that takes a value")
}

// options adds uses of the options known.
func (l *line) options(known []*Param, uses []Use) {
	for _, u := range uses {
		switch {
		case len(u.Flags) == 0: // an operator
			l.add(u.Values...)
		case u.Value == helptext.None && len(u.Values) > 0:
			l.add(u.Off)
		case len(u.Values) == 0:
			l.add(u.bareFlag() + u.specifier)
		default:
			words, err := u.spell(known)
			if l.add(words...); err != nil {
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
func (u Use) spell(known []*Param) ([]string, error) {
	flag := u.valueFlag()
	attach, value := u.Attach[flag], u.Values[0]
	flag += u.specifier
	single := len(u.Values) == 1
	switch {
	case single && attach == helptext.Equals:
		return []string{flag + "=" + value}, nil
	case single && attach == helptext.Glued && value == "":
		return nil, errors.New("its value cannot be empty")
	case single && attach == helptext.Glued && flag != levelFlag && hasFlag(known, flag+value):
		return nil, fmt.Errorf("with this value it would be read as the option %s", flag+value)
	case single && attach == helptext.Glued:
		return []string{flag + value}, nil
	}
	words := []string{flag}
	for _, value := range u.Values {
		switch {
		case !isDashed(value), u.Value == helptext.Required && !u.Variadic && isInert(value) && !hasFlag(known, value[:2]):
			words = append(words, value)
		case u.Type == helptext.Path:
			words = append(words, "./"+value)
		case single && isLong(flag):
			return []string{flag + "=" + value}, nil
		case single && len(flag) == 2 && !hasFlag(known, flag+value):
			return []string{flag + value}, nil
		default:
			return nil, fmt.Errorf("%q could be read as an option; write it so that it does not start with a dash", excerpt(value))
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

// hasFlag reports whether word is a flag of params, alone or with "=value".
func hasFlag(params []*Param, word string) bool {
	flag, _, _ := strings.Cut(word, "=")
	return slices.ContainsFunc(params, func(p *Param) bool { return slices.Contains(p.Flags, flag) })
}
