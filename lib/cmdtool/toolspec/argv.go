package toolspec

import (
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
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
				line.expect(parent.Options)
				line.options(c.listed(parent.Name, 0))
			}
		}
		line.add(word)
	}
	line.expect(s.Options)
	leading, greedy, trailing := c.sortOptions()
	if slices.ContainsFunc(s.Operands, isScoped) {
		c.addScoped(line, append(leading, greedy...))
	} else {
		c.addPlain(line, leading, greedy)
	}
	line.options(append(trailing, c.listed(expressionName, 0)...))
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
func (s *Spec) dashesAt(operands []Use, flags flagSet, afterOptions bool) int {
	dashed := slices.IndexFunc(operands, func(u Use) bool { return isDashed(u.Values[0]) })
	switch {
	case len(operands) == 0, slices.ContainsFunc(s.Options, isTrailing):
		return -1
	case slices.ContainsFunc(s.Operands, func(p *Param) bool { return p.AfterDashes }):
		return slices.IndexFunc(operands, func(u Use) bool { return u.AfterDashes })
	case !afterOptions && len(s.Command) == 1 && operands[0].Type == helptext.Path && flags.isCluster(operands[0].Values[0]) && s.hasLongOptions():
		return 0 // a command with long options knows "--"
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

// addPlain adds the options and operands of a command that has no scopes.
func (c *Call) addPlain(line *line, leading, greedy []Use) {
	s := c.spec
	var operands []Use
	for _, p := range s.Operands {
		operands = append(operands, c.of(p)...)
	}
	dashes := s.dashesAt(operands, line.flags, len(leading) > 0)
	ended := slices.ContainsFunc(leading, func(u Use) bool { return u.Final })
	switch {
	case ended:
		dashes = -1
	case len(greedy) > 0 && s.passesOn() && s.EndOfOptions:
		dashes = min(0, len(operands)-1)
	case s.passesOn():
		leading, greedy = append(leading, greedy...), nil
	}
	line.options(leading)
	for i, u := range operands {
		if i == dashes {
			line.options(greedy)
			line.add("--")
		}
		switch word := u.Values[0]; {
		case i == 0 && !u.AfterDashes && slices.Contains(s.Subcommands, word):
			line.fail(u, fmt.Errorf("%q would run another command, %s %s; use that command's tool, if it is listed", word, s.Line(), word))
		case u.Verbatim, ended, dashes >= 0 && i >= dashes:
			line.add(word)
		default:
			line.operand(u)
		}
	}
	if dashes < 0 {
		line.options(greedy)
	}
}

// addScoped adds operands that take options of their own. The options that were
// given as properties go with the first value of the last of them, the output.
func (c *Call) addScoped(line *line, options []Use) {
	s := c.spec
	for i, p := range s.Operands {
		if p.Scoped && !slices.ContainsFunc(s.Operands[i+1:], isScoped) {
			line.options(options)
		}
		lists := map[int][]Use{}
		for _, u := range c.where(func(u Use) bool { return u.list == p.Name+"_options" }) {
			lists[u.index] = append(lists[u.index], u)
		}
		for index, u := range c.of(p) {
			if line.options(lists[index]); len(p.Flags) > 0 {
				line.options([]Use{u})
			} else {
				line.operand(u)
			}
		}
	}
}
