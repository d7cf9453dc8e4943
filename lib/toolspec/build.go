package toolspec

import (
	"cmp"
	"slices"
	"strings"

	"mcpipe/lib/helptext"
)

// maxListed bounds the properties of a command that can also take its options
// in lists. Such commands may have thousands.
const maxListed = 300

// New returns the tool for a command. Models has a place for each word of
// command: the last is the command's own model, and the others are those of its
// parents, or nil.
func New(command []string, models []*helptext.Command) *Spec {
	model := models[len(models)-1]
	s := &Spec{Name: toolName(command), Description: model.Description, Command: command, Confidence: model.Confidence}
	names := namespace{stdinName: true, cwdName: true}
	for i, parent := range models[:len(models)-1] {
		if parent != nil && parent.Confidence != helptext.Low && len(parent.Options) > 0 {
			name := names.claim(maxProperty, toolName(command[i:i+1])+"_options")
			s.Parents = append(s.Parents, Parent{Name: name, Before: i + 1, Options: options(parent, namespace{})})
		}
	}
	if model.Confidence == helptext.Low {
		s.Operands = []*Param{{
			Name: "args", Value: helptext.Required, Type: helptext.String, Repeatable: true, Verbatim: true,
			Description: "The command line after the command, one word each. Low confidence: the help could not be read, so nothing is checked",
		}}
		return s
	}
	names[expressionName] = slices.ContainsFunc(model.Options, func(o helptext.Option) bool { return o.Trailing })
	s.EndOfOptions = model.EndOfOptions
	s.Options = options(model, names)
	for _, positional := range model.Positionals {
		s.Operands = append(s.Operands, operand(model, positional, names))
	}
	s.addScopes(model)
	s.unlist()
	return s
}

func options(model *helptext.Command, names namespace) []*Param {
	params := make([]*Param, len(model.Options))
	for i, o := range model.Options {
		name := optionName(o.Flags)
		p := &Param{
			Name: names.claim(maxProperty, name, name+"_option"), Flags: o.Flags, Value: o.Value, Attach: o.Attach, Type: o.Type,
			Variadic: o.Variadic, Repeatable: o.Repeatable, Trailing: o.Trailing,
			Description: o.Description, placeholders: o.Placeholders,
			rarity: slices.Index([]helptext.Source{helptext.FromHelp, helptext.FromMoreHelp, helptext.FromMan}, o.Source),
		}
		if len(o.Placeholders) > 1 && !o.Variadic {
			p.Words, p.Type, p.Repeatable = len(o.Placeholders), helptext.String, true
		}
		if o.ChoicesOpen || p.Words > 1 {
			p.Description = withNote(p.Description, "such as ", strings.Join(o.Choices, ", "))
		} else if p.Choices = o.Choices; len(p.Choices) > 0 {
			p.Type = helptext.String
		}
		if !strings.Contains(strings.ToLower(p.Description), "default") {
			p.Description = withNote(p.Description, "default ", o.Default)
		}
		params[i] = p
	}
	return params
}

// withNote adds a remark in brackets to a description, unless note is empty.
func withNote(description, lead, note string) string {
	if note == "" {
		return description
	}
	return strings.TrimSpace(strings.TrimSuffix(description, ".") + " (" + lead + note + ")")
}

func operand(model *helptext.Command, o helptext.Positional, names namespace) *Param {
	name := cmp.Or(snake(o.Name), "operand")
	candidates := []string{name, name + "_operand"}
	if o.Repeatable && !strings.HasSuffix(name, "s") {
		candidates = slices.Insert(candidates, 1, name+"s")
	}
	p := &Param{
		Name: names.claim(maxProperty, candidates...), Value: helptext.Required, Type: cmp.Or(o.Type, helptext.String),
		Repeatable: o.Repeatable, AfterDashes: o.AfterDashes, Required: indispensable(model, o),
		Description: cmp.Or(o.Description, "Operand"),
	}
	// A usage line that lists words for an operand seldom lists them all.
	p.Description = withNote(p.Description, "such as ", strings.Join(o.Choices, ", "))
	return p
}

// indispensable reports whether no call can do without an operand. Usage lines
// say so of many that an option can stand in for, and to require one of those
// would put that option out of reach.
func indispensable(model *helptext.Command, o helptext.Positional) bool {
	word := strings.TrimSuffix(o.Name[strings.LastIndex(o.Name, "_")+1:], "s")
	mentions := func(option helptext.Option) bool {
		text := strings.Join(slices.Concat(option.Flags, option.Placeholders), " ") + " " + option.Description
		return strings.Contains(strings.ToLower(text), word)
	}
	return !o.Optional && len(model.Usage) <= 1 && !slices.ContainsFunc(model.Options, mentions)
}

// addScopes puts the arguments that take options of their own after the other operands.
func (s *Spec) addScopes(model *helptext.Command) {
	for _, scope := range model.Scopes {
		from, match := &s.Operands, func(p *Param) bool { return strings.HasPrefix(p.Name, scope.Name) && !p.Scoped }
		if scope.Flag != "" {
			from, match = &s.Options, func(p *Param) bool { return slices.Contains(p.Flags, scope.Flag) }
		}
		p := find(*from, match)
		if p == nil {
			continue
		}
		*from = slices.DeleteFunc(*from, func(q *Param) bool { return q == p })
		p.Scoped, p.Required, p.Repeatable = true, false, scope.Repeatable
		p.Description = "Each " + scope.Name
		s.Operands = append(s.Operands, p)
	}
}

// unlist picks the options that only a list can give. The properties of an
// expression are passed in the order of the text, which is a safe order only
// among those of one text: an action must not come before a test.
func (s *Spec) unlist() {
	scoped := slices.ContainsFunc(s.Operands, func(p *Param) bool { return p.Scoped })
	first := find(s.Options, func(p *Param) bool { return p.Trailing })
	for i, p := range s.Options {
		p.Unlisted = scoped && i >= maxListed || p.Trailing && p.rarity != first.rarity
	}
}

// Confine keeps the tool from running the subcommands that its model lists.
func (s *Spec) Confine(subcommands []helptext.Subcommand) {
	for _, sub := range subcommands {
		s.Subcommands = append(append(s.Subcommands, sub.Name), sub.Aliases...)
	}
	selects := func(p *Param) bool { return strings.Contains(p.Name, "command") || strings.Contains(p.Name, "cmd") }
	if i := slices.IndexFunc(s.Operands, selects); i >= 0 && len(subcommands) > 0 {
		s.Operands = s.Operands[:i]
	}
	for _, p := range s.Operands {
		p.Required = p.Required && len(subcommands) == 0
	}
}
