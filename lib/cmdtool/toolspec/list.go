package toolspec

import (
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// A list is a property that holds options in an order of the caller's choice,
// each written "name" or "name=value".
type list struct {
	name    string
	options []*Param
	before  int    // for a parent's list, as in Parent
	scope   *Param // for the list of a scoped operand
}

const (
	expressionName = "expression"
	moreName       = "more_options"
)

// lists returns those of the tool's lists that have an option to offer.
func (s *Spec) lists() []list {
	var lists []list
	for _, p := range s.Operands {
		if p.Scoped {
			lists = append(lists, list{name: p.Name + "_options", options: s.Options, scope: p})
		}
	}
	if trailing := filter(s.Options, isTrailing); len(trailing) > 0 {
		lists = append(lists, list{name: expressionName, options: trailing})
	}
	if len(lists) == 0 && slices.ContainsFunc(s.Options, func(p *Param) bool { return p.Unlisted }) {
		lists = append(lists, list{name: moreName, options: s.Options})
	}
	for _, parent := range s.Parents {
		lists = append(lists, list{name: parent.Name, options: parent.Options, before: parent.Before})
	}
	return slices.DeleteFunc(lists, func(l list) bool { return len(l.options) == 0 || !s.saved.has(l.name) })
}

func (l list) schema() string {
	if l.scope != nil {
		return arrayOf(arrayOf(stringSchema))
	}
	return arrayOf(stringSchema)
}

func (l list) description(s *Spec) string {
	const form = `"name" or "name=value"`
	switch {
	case l.scope != nil:
		return "For each " + l.scope.Name + " in turn, the options that go just before it, as " + form +
			`; a name may end in ":specifier". Takes every option in the help, listed here or not`
	case l.name == moreName:
		return "Any option in the full help, listed here or not, as " + form + " without the leading dashes"
	case l.before > 0:
		return "Options before " + s.Command[l.before] + ", as " + form
	}
	return "The whole expression in order, in place of its single properties: each " + form + `, or "(", ")" or "!"`
}

func (c *Call) readList(l list, value string) error {
	if value[0] != '[' {
		return fmt.Errorf("want a list, not %s. %s", excerpt(value), l.description(c.spec))
	}
	groups := []string{value}
	items := slices.Collect(raw.Items(value))
	if l.scope != nil && len(items) > 0 && !slices.ContainsFunc(items, notArray) {
		groups = items
	}
	for index, group := range groups {
		for item := range raw.Items(group) {
			if item[0] != '"' {
				return fmt.Errorf("want strings, not %s. %s", excerpt(item), l.description(c.spec))
			}
			if err := c.countEntry(); err != nil {
				return err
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
	base, specifier, specified := strings.Cut(name, ":")
	if specified && l.scope != nil && strings.Trim(specifier, specifierLetters) == "" {
		name, use.specifier = base, ":"+specifier
	}
	use.Param = find(l.options, func(p *Param) bool { return p.Name == name })
	if use.Param == nil {
		name = excerpt(name)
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
	if near := suggest(name, names); near != "" {
		return fmt.Errorf("no such option; %s", near)
	}
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "and more")
	}
	return fmt.Errorf(`no such option; an entry is "name" or "name=value", and the names are %s`,
		strings.Join(names, ", "))
}

// entry shows how the option is written in a list.
func (p *Param) entry() string {
	if p.Value == helptext.None {
		return p.Name
	}
	return p.Name + "=" + strings.TrimSpace(strings.Repeat("VALUE ", max(p.Words, 1)))
}
