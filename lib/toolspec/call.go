package toolspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/helptext"
	"mcpipe/lib/raw"
)

// A Call is a tool's arguments, found to fit its schema.
type Call struct {
	Stdin *string // nil if absent
	Cwd   string
	Uses  []Use

	spec    *Spec
	entries int // read from lists so far
}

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
	maxValues  = 50_000 // of one property
	maxEntries = 1000   // in all its lists of options
)

// Read checks arguments, a JSON object, against the schema. An error names
// every mistake and says how to mend it.
func (s *Spec) Read(arguments string) (*Call, error) {
	const maxMistakes = 8
	c := &Call{spec: s}
	var mistakes []error
	seen := map[string]bool{}
	for name, value := range raw.Members(arguments) {
		var err error
		switch {
		case seen[name]:
			err = errors.New("given twice")
		case value != "null": // which some clients send for every property that is not used
			err = c.read(name, value)
		}
		seen[name] = true
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", excerpt(name), err))
		}
		if len(mistakes) == maxMistakes {
			break
		}
	}
	if len(mistakes) == 0 {
		mistakes = c.checkWhole()
	}
	return c, errors.Join(mistakes...)
}

func (c *Call) read(name, value string) error {
	s := c.spec
	if err := s.saved.check(name, value); err != nil {
		return err
	}
	if (name == Stdin || name == Cwd) && s.saved.has(name) {
		if value[0] != '"' {
			return fmt.Errorf("want a string, not %s", excerpt(value))
		}
		if text := raw.String(value); name == Stdin {
			c.Stdin = &text
		} else {
			c.Cwd = text
		}
		return nil
	}
	for _, l := range s.lists() {
		if l.name == name {
			return c.readList(l, value)
		}
	}
	p := find(slices.Concat(s.Operands, s.Options), func(p *Param) bool { return p.Name == name && !p.Unlisted })
	if p == nil {
		return s.unknown(name)
	}
	occurrences, err := p.decode(value, s.isLast(p))
	for _, values := range occurrences {
		c.Uses = append(c.Uses, Use{Param: p, Values: values})
	}
	return err
}

// unknown returns the error for a property that the tool lacks.
func (s *Spec) unknown(name string) error {
	spelt := func(p *Param) bool { return visible(p) && p.Is(name) }
	if p := find(s.Listed(), spelt); p != nil {
		return fmt.Errorf("no such argument; it is called %s", p.Name)
	}
	names := []string{Stdin, Cwd}
	for _, l := range s.lists() {
		if p := find(l.options, spelt); p != nil {
			return fmt.Errorf("no such argument; put %q in the list %s", p.entry(), l.name)
		}
		names = append(names, l.name)
	}
	var operands []string
	for _, p := range s.Listed() {
		if names = append(names, p.Name); len(p.Flags) == 0 {
			operands = append(operands, p.Name)
		}
	}
	if near := nearest(name, names); near != "" {
		return fmt.Errorf("no such argument; did you mean %s?", near)
	}
	advice := "each option is a property of its own, named after its long flag in snake_case"
	if len(operands) > 0 {
		advice += "; operands go in " + strings.Join(operands, ", ")
	}
	return fmt.Errorf("no such argument; %s; input text goes in %s", advice, Stdin)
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
	return p.Name == name || word != "" && slices.ContainsFunc(p.Flags, func(flag string) bool { return snake(flag) == word })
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
		if (p.Required || p.Expected && c.misses(p)) && len(c.of(p)) == 0 {
			mistakes = append(mistakes, fmt.Errorf("%s: required, but not given", p.Name))
		}
	}
	inExpression := slices.ContainsFunc(c.Uses, func(u Use) bool { return u.list == expressionName })
	for _, u := range c.Uses {
		if u.Trailing && u.list == "" && inExpression {
			return append(mistakes, fmt.Errorf("%s: its place is unclear beside %s; put %q in that list", u.Name, expressionName, u.entry()))
		}
	}
	for _, l := range c.spec.lists() {
		if l.scope == nil {
			continue
		}
		n := len(c.of(l.scope))
		if slices.ContainsFunc(c.Uses, func(u Use) bool { return u.list == l.name && u.index >= n }) {
			mistakes = append(mistakes, fmt.Errorf("%s: has more lists than %s has values (%d)", l.name, l.scope.Name, n))
		}
	}
	return mistakes
}

// misses reports whether the call cannot do without an expected operand: a later
// operand would slide into its place, or no option selects another usage.
func (c *Call) misses(p *Param) bool {
	later := c.spec.Operands[slices.Index(c.spec.Operands, p)+1:]
	uses := func(match func(Use) bool) bool { return slices.ContainsFunc(c.Uses, match) }
	if uses(func(u Use) bool { return slices.Contains(p.Unless, u.Name) }) {
		return false
	}
	return len(c.Uses) == 0 || uses(func(u Use) bool { return slices.Contains(later, u.Param) && !u.AfterDashes })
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

func (c *Call) readList(l list, value string) error {
	if value[0] != '[' {
		return fmt.Errorf("want a list, not %s. %s", excerpt(value), l.description(c.spec))
	}
	groups := []string{value}
	if items := slices.Collect(raw.Items(value)); l.scope != nil && len(items) > 0 && !slices.ContainsFunc(items, notArray) {
		groups = items
	}
	for index, group := range groups {
		for item := range raw.Items(group) {
			if item[0] != '"' {
				return fmt.Errorf("want strings, not %s. %s", excerpt(item), l.description(c.spec))
			}
			if c.entries++; c.entries > maxEntries {
				return fmt.Errorf("over the limit of %d entries", maxEntries)
			}
			use, err := l.read(raw.String(item))
			if err != nil {
				return fmt.Errorf("%s: %w", excerpt(item), err)
			}
			if c.spec.saved.constrains(use.Name) && l.before == 0 {
				return fmt.Errorf("%s: give it as the property %s", excerpt(item), use.Name)
			}
			use.list, use.index = l.name, index
			c.Uses = append(c.Uses, use)
		}
	}
	return nil
}

// read returns the use that one entry of a list stands for.
func (l list) read(entry string) (Use, error) {
	if l.name == expressionName && slices.Contains(operators, entry) {
		return Use{Param: &Param{Name: entry, Value: helptext.None, Trailing: true}, Values: []string{entry}}, nil
	}
	name, value, valued := strings.Cut(entry, "=")
	var use Use
	if base, specifier, ok := strings.Cut(name, ":"); ok && l.scope != nil && strings.Trim(specifier, specifierLetters) == "" {
		name, use.specifier = base, ":"+specifier
	}
	if use.Param = find(l.options, func(p *Param) bool { return p.Name == name }); use.Param == nil {
		use.Param = find(l.options, func(p *Param) bool { return p.Is(name) })
	}
	switch p := use.Param; {
	case p == nil:
		return use, l.unknown(name)
	case strings.HasPrefix(name, "-"), valued && p.Value == helptext.None, !valued && p.Value == helptext.Required:
		return use, fmt.Errorf("write it as one string without dashes: %q", p.entry())
	case !valued:
		return use, nil
	case p.Variadic:
		use.Values = strings.Fields(value)
	default:
		use.Values = strings.SplitN(value, " ", max(p.Words, 1))
	}
	if len(use.Values) < max(use.Words, 1) {
		return use, fmt.Errorf("want %q", use.entry())
	}
	return use, use.check(use.Values)
}

const specifierLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:#"

// operators group and negate the parts of an expression.
var operators = []string{"(", ")", "!", ","}

func (l list) unknown(name string) error {
	const maxNamed = 40
	var names []string
	for _, p := range filter(l.options, visible) {
		names = append(names, p.Name)
	}
	if near := nearest(name, names); near != "" {
		return fmt.Errorf("no such option; did you mean %s?", near)
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "and more")
	}
	return fmt.Errorf(`no such option; an entry is "name" or "name=value", and the names are %s`, strings.Join(names, ", "))
}

// entry shows how the option is written in a list.
func (p *Param) entry() string {
	if p.Value == helptext.None {
		return p.Name
	}
	return p.Name + "=" + strings.TrimSpace(strings.Repeat("VALUE ", max(p.Words, 1)))
}

// excerpt cuts a caller's text to a length that suits a message.
func excerpt(text string) string {
	const limit = 80
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return text
}
