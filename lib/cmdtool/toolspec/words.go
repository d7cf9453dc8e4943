package toolspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
)

// Parse reads the call's Words into Uses, so that they can be judged as properties
// are. A word that is not understood for sure is an error. The words of a tool
// that is not Strict are left as they are.
//
// Before is for a call that reached the tool through a parent's argv. It holds the
// words that stood before each of the last words of the tool's command.
func (c *Call) Parse(before [][]string) error {
	s := c.spec
	c.before = map[int][]string{}
	for i, words := range before {
		at := len(s.Command) - len(before) + i
		var options []*Param
		for _, l := range s.lists() {
			if l.before == at && !s.saved.constrains(l.name) {
				options = l.options
			}
		}
		if err := c.parseOptions(words, options); err != nil {
			return err
		}
		c.before[at] = words
	}
	if !s.Strict {
		return nil
	}
	first := len(c.Uses)
	operands, dashes, err := c.parseOwn()
	if err != nil {
		return err
	}
	if err := c.assignOperands(operands, dashes); err != nil {
		return err
	}
	return c.applySaved(c.Uses[first:])
}

// parseOptions reads words that must all be options and their values.
func (c *Call) parseOptions(words []string, options []*Param) error {
	for len(words) > 0 {
		uses, length, err := parseOption(words, options)
		if err != nil {
			return err
		}
		c.Uses, words = append(c.Uses, uses...), words[length:]
	}
	return nil
}

// parseOwn reads the tool's own options. It returns the operands, and how many of
// them stand before a "--", or -1 if there is none.
func (c *Call) parseOwn() (operands []string, dashes int, err error) {
	s, options := c.spec, c.spec.wordOptions()
	isExpression := slices.ContainsFunc(options, isTrailing)
	for words := c.Words; len(words) > 0; {
		word := words[0]
		switch {
		case word == "--" && (s.EndOfOptions || s.passesOn()) && !isExpression:
			return append(operands, words[1:]...), len(operands), nil
		case isExpression && slices.Contains(operators, word):
			words = words[1:]
			continue
		case len(s.Operands) > 0 && s.Operands[0].Verbatim, !isOptionWord(word, options):
			// Some commands take a first word without a dash for options, as in "tar xf".
			if len(words) == len(c.Words) && s.mayBeCluster(word) {
				return nil, 0, fmt.Errorf("%q could be read as options; put a dash or ./ before it", excerpt(word))
			}
			operands, words = append(operands, word), words[1:]
			continue
		case len(operands) > 0 && s.passesOn():
			return nil, 0, fmt.Errorf(`%q could be meant for either command; put "--" before the operands`,
				excerpt(word))
		}
		uses, length, err := parseOption(words, options)
		if err != nil {
			return nil, 0, err
		}
		c.Uses, words = append(c.Uses, uses...), words[length:]
		if uses[len(uses)-1].Final {
			return append(operands, words...), len(operands), nil
		}
	}
	return operands, -1, nil
}

// wordOptions returns the options that a call could give as properties or in lists.
func (s *Spec) wordOptions() []*Param {
	open := slices.ContainsFunc(s.lists(), func(l list) bool { return l.before == 0 && !s.saved.constrains(l.name) })
	options := filter(slices.Concat(s.Options, s.Operands), func(p *Param) bool {
		return len(p.Flags) > 0 && (open || !p.Unlisted)
	})
	if s.saved != nil { // so that "-exec" is refused, and not read as "-e xec"
		options = append(options, s.saved.removed...)
	}
	return options
}

// assignOperands gives each word to the operand that the command would take it for.
func (c *Call) assignOperands(words []string, dashes int) error {
	s := c.spec
	if len(words) > 0 && slices.Contains(s.Subcommands, words[0]) {
		return fmt.Errorf("%s %s is not served", s.Line(), words[0])
	}
	for i, word := range words {
		if strings.HasPrefix(word, "@") && (dashes < 0 || i < dashes) && len(s.Options) > 0 {
			return fmt.Errorf("%q could name a file of options; give it as a property", excerpt(word))
		}
	}
	slots := filter(s.Operands, func(p *Param) bool { return len(p.Flags) == 0 })
	uses := func(match func(Use) bool) bool { return slices.ContainsFunc(c.Uses, match) }
	mayStandIn := func(u Use) bool { return len(u.Values) > 0 && slices.Contains(slots[0].Unless, u.Name) }
	at := slices.IndexFunc(slots, isAfterDashes)
	switch {
	case at >= 0 && dashes >= 0:
		return cmp.Or(c.fill(slots[:at], words[:dashes]), c.fill(slots[at:], words[dashes:]))
	case at > 0: // the command works out which kind each word is, so the rules on both kinds must hold
		return cmp.Or(c.fill(slots[:at], words), c.fill(slots[at:], words))
	case len(slots) > 0 && uses(func(u Use) bool { return carries(u.Param, slots[0]) }):
		return c.fill(slots[1:], words)
	case len(slots) > 1 && uses(mayStandIn):
		// The option may stand in for the first operand, so both readings must pass.
		return cmp.Or(c.fill(slots, words), c.fill(slots[1:], words))
	}
	return c.fill(slots, words)
}

// fill hands out words in order. Each operand leaves enough for the later ones that need a word.
func (c *Call) fill(slots []*Param, words []string) error {
	for i, p := range slots {
		needed := len(filter(slots[i+1:], func(p *Param) bool { return p.Required || p.Expected }))
		n := max(len(words)-needed, 0)
		if p.Required || p.Expected {
			n = max(n, min(len(words), 1))
		}
		if !p.Repeatable && !c.spec.isLast(p) {
			n = min(n, 1)
		}
		for _, word := range words[:n] {
			if err := p.check([]string{word}); err != nil {
				return fmt.Errorf("%s: %w", p.Name, err)
			}
			c.Uses = append(c.Uses, Use{Param: p, Values: []string{word}})
		}
		words = words[n:]
	}
	if len(words) > 0 {
		return fmt.Errorf("%q is an operand that %s does not take here", excerpt(words[0]), c.spec.Line())
	}
	return nil
}

// OptionLength returns how many of the first words are one option with its value,
// or 0 if the first is no option. If sure is false the option is not understood,
// and the next word may be its value. The parents' options count too, since many
// commands take those at any place.
func (s *Spec) OptionLength(words []string) (length int, sure bool) {
	options := filter(slices.Concat(s.Options, s.Operands), func(p *Param) bool { return len(p.Flags) > 0 })
	for _, parent := range s.Parents {
		options = append(options, parent.Options...)
	}
	if !isOptionWord(words[0], options) {
		return 0, true
	}
	_, length, err := parseOption(words, options)
	if err != nil {
		return 1, words[0] == "--" || isLong(words[0]) && strings.Contains(words[0], "=")
	}
	return length, true
}

// option returns the tool's own option that word starts with, or nil.
func (s *Spec) option(word string) *Param {
	flag, _, _ := strings.Cut(word, "=")
	return withFlag(s.Options, flag)
}

func withFlag(options []*Param, flag string) *Param {
	return find(options, func(p *Param) bool { return slices.Contains(p.Flags, flag) })
}

// isOptionWord reports whether word has a dash, or is an option of the form key=value.
func isOptionWord(word string, options []*Param) bool {
	key, _, assigns := strings.Cut(word, "=")
	return isDashed(word) || assigns && key != levelFlag && withFlag(options, key) != nil
}

// parseOption reads the first word as an option, or as a run of one-letter options.
// It returns the number of words that they take with their values.
func parseOption(words []string, options []*Param) (uses []Use, length int, err error) {
	word := words[0]
	unknown := fmt.Errorf("%q is not an option that can be given here", excerpt(word))
	flag, value, assigns := strings.Cut(word, "=")
	if base, specifier, ok := strings.Cut(flag, ":"); ok && withFlag(options, flag) == nil && !assigns &&
		strings.Trim(specifier, specifierLetters) == "" && slices.ContainsFunc(options, isScoped) {
		flag = base // as in "-c:v"
	}
	p := withFlag(options, flag)
	switch {
	case p != nil && assigns && word == p.Off:
		return []Use{{Param: p, Values: []string{"false"}}}, 1, nil
	case p != nil && !assigns:
		use, taken, err := p.takeValue(flag, words[1:], options)
		return []Use{use}, 1 + taken, err
	case p != nil && (len(flag) > 2 || !isDashed(flag) || p.Attach[flag] == helptext.Equals):
		use, err := p.attached(value)
		return []Use{use}, 1, err
	case !isDashed(word) || isLong(word):
		return nil, 0, unknown
	case isDigits(word[1:]) && withFlag(options, levelFlag) != nil:
		return []Use{{Param: withFlag(options, levelFlag), Values: []string{word[1:]}}}, 1, nil
	}
	// A command with flags such as -name may take "-na" as short for one of them.
	if slices.ContainsFunc(options, func(p *Param) bool { return slices.ContainsFunc(p.Flags, startsWith(flag)) }) {
		return nil, 0, unknown
	}
	for i := 1; i < len(word); i++ {
		flag, rest := "-"+word[i:i+1], word[i+1:]
		p := withFlag(options, flag)
		switch {
		case p == nil:
			return nil, 0, unknown
		case rest == "":
			use, taken, err := p.takeValue(flag, words[1:], options)
			return append(uses, use), 1 + taken, err
		case p.Attach[flag] != "":
			use, err := p.attached(rest)
			return append(uses, use), 1, err
		}
		uses = append(uses, Use{Param: p})
	}
	return uses, 1, nil
}

func startsWith(prefix string) func(string) bool {
	return func(s string) bool { return strings.HasPrefix(s, prefix) }
}

// attached returns the use of p with a value that is part of the flag's word.
func (p *Param) attached(value string) (Use, error) {
	use := Use{Param: p, Values: []string{value}}
	if p.Value == helptext.None || p.Words > 1 {
		return use, fmt.Errorf("%s: takes no value in the same word", p.Name)
	}
	if err := p.check(use.Values); err != nil {
		return use, fmt.Errorf("%s: %w", p.Name, err)
	}
	return use, nil
}

// takeValue returns the use of p whose flag is a word of its own, and how many of
// the following words are its value.
func (p *Param) takeValue(flag string, following []string, options []*Param) (use Use, taken int, err error) {
	use = Use{Param: p}
	plain := slices.IndexFunc(following, isDashed)
	if plain < 0 {
		plain = len(following)
	}
	switch {
	case p.Attach[flag] == "", p.Value == helptext.Optional && (p.Attach[flag] != helptext.Separate || plain == 0):
		return use, 0, nil
	case p.Value == helptext.Optional && !p.Variadic && (p.Type != helptext.Integer || !isDigits(following[0])):
		return use, 0, fmt.Errorf("%s: it is not clear whether %q is its value; give it as a property",
			p.Name, excerpt(following[0]))
	case p.Variadic:
		taken = max(plain, 1)
	default:
		taken = max(p.Words, 1)
	}
	if taken > len(following) {
		return use, 0, fmt.Errorf("%s: lacks its value", p.Name)
	}
	use.Values = following[:taken]
	// If the help was misread and the flag takes no value, such a word would be an option.
	for _, value := range use.Values {
		if isDashed(value) && (!isInert(value) || withFlag(options, value[:2]) != nil) {
			return use, 0, fmt.Errorf("%s: %q could be read as an option; join it to its flag", p.Name, excerpt(value))
		}
	}
	if err := p.check(use.Values); err != nil {
		return use, 0, fmt.Errorf("%s: %w", p.Name, err)
	}
	return use, taken, nil
}
