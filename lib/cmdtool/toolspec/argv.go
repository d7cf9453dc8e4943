package toolspec

import (
	"fmt"
	"slices"

	"mcpipe/lib/cmdtool/helptext"
)

// Argv returns the command line of a call, starting with the program as the
// Spec names it. It is an error if the command might read an operand or a value
// as an option, and no spelling prevents that.
//
// The order is: each parent with its options, the options, the operands, and the
// expression. Options keep the order of the call, since the first or the last of
// two often wins.
func (c *Call) Argv() ([]string, error) {
	s, line := c.spec, &line{}
	for i, word := range s.Command {
		for _, parent := range s.Parents {
			if parent.Before == i {
				line.expect(parent.Options)
				line.options(c.listed(parent.Name, 0))
			}
		}
		line.add(c.before[i]...)
		line.add(word)
	}
	if c.Words != nil {
		return append(line.argv, c.Words...), nil
	}
	line.expect(s.Options)
	leading, late, trailing := c.sortOptions()
	if slices.ContainsFunc(s.Operands, isScoped) {
		c.addScoped(line, append(leading, late...))
	} else {
		c.addPlain(line, leading, late)
	}
	line.options(append(trailing, c.listed(expressionName, 0)...))
	if line.err != nil {
		return nil, fmt.Errorf("%w%s", line.err, s.orArgv())
	}
	return line.argv, nil
}

// sortOptions returns the options that were given as properties, in three kinds:
// the ordinary ones, those that follow the operands, and those of an expression.
func (c *Call) sortOptions() (leading, late, trailing []Use) {
	var final []Use
	s := c.spec
	for _, u := range c.Uses {
		switch {
		case u.list != "" && u.list != moreName, slices.Contains(s.Operands, u.Param):
		case u.Trailing:
			trailing = append(trailing, u)
		case u.Final:
			final = append(final, u)
		case u.Late:
			late = append(late, u)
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
	return append(leading, final...), late, trailing
}

// cutGreedy splits off the last options, if they would take an operand that
// followed them for their value. Before another option they are harmless.
func (s *Spec) cutGreedy(options []Use) (rest, greedy []Use) {
	end := len(options)
	for ; end > 0; end-- {
		u := options[end-1]
		bare := len(u.Values) == 0 && u.Attach[u.bareFlag()] == helptext.Separate
		if !u.Variadic && (!bare || !s.hasLongOptions()) {
			break
		}
	}
	return options[:end:end], options[end:]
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
	onlyNumbers := !slices.ContainsFunc(operands, func(u Use) bool { // all that is dashed is a negative number
		return isDashed(u.Values[0]) && !isDigits(u.Values[0][1:2])
	})
	switch {
	case len(operands) == 0, slices.ContainsFunc(s.Options, isTrailing):
		return -1
	case slices.ContainsFunc(s.Operands, isAfterDashes):
		return slices.IndexFunc(operands, func(u Use) bool { return u.AfterDashes })
	case !afterOptions && s.mayBeCluster(operands[0].Values[0]):
		return 0 // a command with long options knows "--"
	case dashed > 0 && s.passesOn() && len(s.Options) > 0:
		return 0 // the word is for the command that this one runs, as in "run pytest -q"
	case dashed >= 0 && onlyNumbers && len(s.Command) == 1 && s.hasLongOptions() && !s.EndOfOptions:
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
		if helptext.IsPassedOn(p.Name, i) {
			return !slices.ContainsFunc(s.Operands, isAfterDashes)
		}
	}
	return false
}

func (s *Spec) hasLongOptions() bool {
	return slices.ContainsFunc(s.Options, func(p *Param) bool { return slices.ContainsFunc(p.Flags, isLong) })
}

// addPlain adds the options and operands of a command that has no scopes.
func (c *Call) addPlain(line *line, options, late []Use) {
	s := c.spec
	var operands []Use
	for _, p := range s.Operands {
		operands = append(operands, c.of(p)...)
	}
	dashes := s.dashesAt(operands, len(options) > 0)
	ended := slices.ContainsFunc(options, func(u Use) bool { return u.Final })
	_, greedy := s.cutGreedy(options)
	switch {
	case ended:
		dashes = -1
	case len(greedy)+len(late) > 0 && s.passesOn() && s.EndOfOptions:
		dashes = min(0, len(operands)-1)
	}
	// No option can stand after the operand at this index.
	limit := len(operands)
	if ended || s.passesOn() {
		limit = 0
	} else if dashes >= 0 {
		limit = dashes
	}
	places := c.places(options, operands, limit)
	var held []Use // greedy options, which wait for a place where no operand follows
	for i := range len(operands) + 1 {
		held = append(held, places[i]...)
		if i == limit {
			line.options(append(held, late...))
			held = nil
		} else {
			var harmless []Use
			harmless, held = s.cutGreedy(held)
			line.options(harmless)
		}
		if i == dashes {
			line.add("--")
		}
		if i < len(operands) {
			c.addOperand(line, operands[i], i == 0, ended || dashes >= 0 && i >= dashes)
		}
	}
}

// places returns the options by the number of operands that go before them, which
// is at most limit. That is 0 for all, unless the place of one matters: not every
// command takes options after operands.
func (c *Call) places(options, operands []Use, limit int) map[int][]Use {
	s := c.spec
	ordered := s.hasLongOptions() && slices.ContainsFunc(options, func(u Use) bool { return u.Ordered })
	if len(operands) == 0 || limit == 0 || !ordered && !s.Interleaved {
		return map[int][]Use{0: options}
	}
	if s.Interleaved && len(operands) > 1 {
		limit = min(limit, len(operands)-1) // the last is the output
	}
	places, before := map[int][]Use{}, 0
	for _, u := range c.Uses {
		switch {
		case len(options) > 0 && u.Param == options[0].Param:
			places[min(before, limit)] = append(places[min(before, limit)], options[0])
			options = options[1:]
		case len(u.Flags) == 0:
			before++
		}
	}
	return places
}

// addOperand adds one word. If it is protected, the command takes no more options.
func (c *Call) addOperand(line *line, u Use, first, protected bool) {
	switch word := u.Values[0]; {
	case first && !u.AfterDashes && slices.Contains(c.spec.Subcommands, word):
		line.fail(u, fmt.Errorf("%q would run another command, %s %s; use that command's tool, if it is listed",
			word, c.spec.Line(), word))
	case u.Verbatim, protected:
		line.add(word)
	default:
		line.operand(u)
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
			line.options(lists[index])
			if len(p.Flags) > 0 {
				line.options([]Use{u})
			} else {
				line.operand(u)
			}
		}
	}
}
