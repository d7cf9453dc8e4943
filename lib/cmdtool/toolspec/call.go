package toolspec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/internal/text"
	"mcpipe/lib/raw"
)

// A Call is a tool's arguments, found to fit its schema.
type Call struct {
	Stdin    *string // nil if absent
	Cwd      string
	Timeout  time.Duration // 0 if absent
	FullHelp bool
	// Words holds argv. It is nil in a call that gives properties.
	Words []string
	// Uses are in the order of the call. For Words there are none until [Call.Parse].
	Uses []Use

	spec    *Spec
	before  map[int][]string // the parents' words, by the index of the word of Command that they precede
	entries int              // read so far
}

// CanGive reports whether the call's tool has one of the common properties, such as [Timeout].
func (c *Call) CanGive(name string) bool { return c.spec.Has(name) }

// A Use is one occurrence of an option or operand on the command line.
type Use struct {
	*Param
	Values []string // none for a bare flag

	list      string // the list that gave it, if one did
	index     int    // in a scope's list, which of the scope's values it is for
	specifier string // ":a" in "-c:a"
}

// These bound the work that one call can ask for.
const (
	maxValues  = 100_000 // in all its properties, a null too
	maxEntries = 2000    // its properties that are not null, with the entries of its lists of options
)

// A member is one property of a call.
type member struct{ name, value string }

// Read checks arguments, a JSON object, against the schema. An error names
// every mistake and says how to fix it.
func (s *Spec) Read(arguments string) (*Call, error) {
	const maxMistakes = 8
	c := &Call{spec: s}
	members, err := membersOf(arguments)
	if err == nil {
		members, err = s.dropBlanks(members)
	}
	if err != nil {
		return c, err
	}
	var mistakes []error
	for _, m := range s.withDefaults(members) {
		if err := c.read(m.name, m.value); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", excerpt(m.name), err))
		}
		if len(mistakes) == maxMistakes {
			break
		}
	}
	switch {
	case len(mistakes) > 0, c.FullHelp:
	case len(c.Words) > 0 && len(c.Uses) > 0:
		return c, fmt.Errorf("%s: cannot be mixed with %s; put all options and operands in %[1]s, or none",
			Argv, cmp.Or(c.Uses[0].list, c.Uses[0].Name))
	case c.Words == nil || len(c.Uses) > 0:
		c.Words = nil
		mistakes = c.checkWhole()
	}
	return c, errors.Join(mistakes...)
}

// membersOf returns the properties of a call. It leaves out those that are null,
// which some clients send for every property that is not used.
func membersOf(arguments string) ([]member, error) {
	var members []member
	seen, values := map[string]bool{}, 0
	for name, value := range raw.Members(arguments) {
		values += countValues(value, 0, maxValues)
		switch {
		case values > maxValues:
			return nil, fmt.Errorf("over the limit of %d values; make several calls", maxValues)
		case len(members) > maxEntries:
			return nil, errTooManyEntries
		case seen[name]:
			return nil, fmt.Errorf("%s: given twice", excerpt(name))
		case value != "null":
			members = append(members, member{name, value})
		}
		seen[name] = true
	}
	return members, nil
}

func (c *Call) read(name, value string) error {
	s, p := c.spec, c.spec.param(name)
	lists := s.lists()
	at := slices.IndexFunc(lists, func(l list) bool { return l.name == name })
	value, err := unwrapText(value, p, at >= 0 || name == Argv)
	if err := cmp.Or(err, c.countEntry(), s.saved.check(name, value)); err != nil {
		return err
	}
	switch {
	case slices.Contains([]string{Argv, Stdin, Cwd, Timeout, FullHelp}, name) && s.Has(name):
		return c.readCommon(name, value)
	case at >= 0:
		return c.readList(lists[at], value)
	case p == nil:
		return s.unknown(excerpt(name))
	}
	occurrences, err := p.decode(value, s.isLast(p))
	for _, values := range occurrences {
		c.Uses = append(c.Uses, Use{Param: p, Values: values})
	}
	return err
}

// readCommon reads a property that is neither an option nor an operand.
func (c *Call) readCommon(name, value string) (err error) {
	switch name {
	case Argv:
		c.Words, err = decodeArgv(value)
		return err
	case Timeout:
		const longest = 1e9 // seconds that a Duration can hold
		seconds, err := strconv.ParseFloat(strings.Trim(value, `"`), 64)
		if err != nil || !(seconds >= 0) {
			return fmt.Errorf("want a number of seconds, not %s", excerpt(value))
		}
		c.Timeout = time.Duration(min(seconds, longest) * float64(time.Second))
		return nil
	case FullHelp:
		if value != "true" && value != "false" {
			return fmt.Errorf("want true or false, not %s", excerpt(value))
		}
		c.FullHelp = value == "true"
		return nil
	}
	if value[0] != '"' {
		return fmt.Errorf("want a string, not %s", excerpt(value))
	}
	given := raw.String(value)
	if name == Cwd {
		c.Cwd = given
	} else {
		c.Stdin = &given
	}
	return nil
}

var errTooManyEntries = fmt.Errorf("over the limit of %d options", maxEntries)

func (c *Call) countEntry() error {
	c.entries++
	if c.entries > maxEntries {
		return errTooManyEntries
	}
	return nil
}

// unknown returns the error for a property that the tool lacks.
func (s *Spec) unknown(name string) error {
	spelt := func(p *Param) bool { return visible(p) && p.Is(name) }
	if p := find(s.Listed(), spelt); p != nil {
		return fmt.Errorf("no such argument; it is called %s", p.Name)
	}
	names := slices.DeleteFunc([]string{Argv, Stdin, Cwd, Timeout}, func(name string) bool { return !s.Has(name) })
	for _, l := range s.lists() {
		if p := find(l.options, spelt); p != nil {
			return fmt.Errorf("no such argument; put %q in the list %s", p.entry(), l.name)
		}
		names = append(names, l.name)
	}
	var operands []string
	for _, p := range s.Listed() {
		names = append(names, p.Name)
		if len(p.Flags) == 0 {
			operands = append(operands, p.Name)
		}
	}
	advice := "input text goes in " + Stdin
	if len(operands) > 0 {
		advice = "operands go in " + strings.Join(operands, ", ") + "; " + advice
	}
	if near := suggest(name, names); near != "" {
		return fmt.Errorf("no such argument; %s (%s)%s", near, advice, s.orArgv())
	}
	return fmt.Errorf("no such argument; each option is a property of its own, "+
		"named after its long flag in snake_case; %s%s", advice, s.orArgv())
}

// orArgv returns the end of an error that argv is a way around, or "".
func (s *Spec) orArgv() string {
	if s.Strict || !s.Has(Argv) {
		return ""
	}
	return ". Or give all the words in " + Argv
}

// Is reports whether name is any spelling of p: a flag, its property, a flag
// without its dashes, or an operand's placeholder.
func (p *Param) Is(name string) bool {
	switch {
	case len(p.Flags) == 0:
		return p.Name == name || slices.Contains(p.placeholders, name)
	case strings.HasPrefix(name, "-"):
		return slices.Contains(p.Flags, name)
	}
	word := snake(name)
	spells := func(flag string) bool { return snake(flag) == word }
	return p.Name == name || word != "" && slices.ContainsFunc(p.Flags, spells)
}

// Values returns each word that the call gives for the argument with this
// spelling, whether as a property or in a list.
func (c *Call) Values(name string) []string {
	var values []string
	switch {
	case name == Stdin && c.Stdin != nil:
		values = append(values, *c.Stdin)
	case name == Cwd && c.Cwd != "":
		values = append(values, c.Cwd)
	}
	for _, u := range c.Uses {
		if u.Is(name) {
			values = append(values, u.Values...)
		}
	}
	return values
}

// checkWhole returns the mistakes that lie in no single argument.
func (c *Call) checkWhole() []error {
	var mistakes []error
	for _, p := range c.spec.Listed() {
		if len(c.of(p)) == 0 && c.misses(p) {
			mistakes = append(mistakes, fmt.Errorf("%s: required, but not given%s", p.Name, c.spec.orArgv()))
		}
		if p.Needs != "" && len(c.of(p)) > 0 && !c.gives(p.Needs) {
			mistakes = append(mistakes, fmt.Errorf(
				`%s: would be read as %s, so give that too (for input from stdin, most commands take "-")`, p.Name,
				p.Needs))
		}
	}
	inExpression := slices.ContainsFunc(c.Uses, func(u Use) bool { return u.list == expressionName })
	for _, u := range c.Uses {
		if u.Trailing && u.list == "" && inExpression {
			return append(mistakes, fmt.Errorf(
				"%s: its place is unclear beside %s; put %q in that list", u.Name, expressionName, u.entry()))
		}
	}
	for _, l := range c.spec.lists() {
		if l.scope == nil {
			continue
		}
		n := len(c.of(l.scope))
		if slices.ContainsFunc(c.Uses, func(u Use) bool { return u.list == l.name && u.index >= n }) {
			mistakes = append(mistakes,
				fmt.Errorf("%s: has more lists than %s has values (%d)", l.name, l.scope.Name, n))
		}
	}
	return mistakes
}

// misses reports whether the call cannot do without p. A usage line may have been
// misread, so a doubt is left for the command itself to settle.
func (c *Call) misses(p *Param) bool {
	uses := func(match func(Use) bool) bool { return slices.ContainsFunc(c.Uses, match) }
	switch {
	case p.Required && c.spec.saved != nil: // the schema's owner has the last word
		return true
	case !p.Required && !p.Expected:
		return false
	case uses(func(u Use) bool { return slices.Contains(p.Unless, u.Name) || len(u.Flags) > 0 && len(u.Values) > 0 }):
		return false // an option may stand in for it
	}
	// Another usage may do without it, as --version does, unless a later operand would slide into its place.
	later := c.spec.Operands[slices.Index(c.spec.Operands, p)+1:]
	slides := uses(func(u Use) bool { return slices.Contains(later, u.Param) && !u.AfterDashes })
	return slides || len(c.Uses) == 0
}

// gives reports whether the call has an operand, or an option of its name that stands in for it.
func (c *Call) gives(operand string) bool {
	return slices.ContainsFunc(c.Uses, func(u Use) bool {
		return u.Name == operand || len(u.Flags) > 0 && len(u.Name) > 2 && strings.HasPrefix(operand, u.Name)
	})
}

// of returns the uses that p's own property gave.
func (c *Call) of(p *Param) []Use {
	return c.where(func(u Use) bool { return u.Param == p && u.list == "" })
}

func (c *Call) where(match func(Use) bool) []Use {
	var uses []Use
	for _, u := range c.Uses {
		if match(u) {
			uses = append(uses, u)
		}
	}
	return uses
}

// excerpt cuts a caller's text to a length that suits a message.
func excerpt(s string) string {
	const limit = 80
	if len(s) > limit {
		return text.Clip(s, limit) + "..."
	}
	return s
}
