package toolspec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
)

// These bound the properties of commands that can also take their options in
// lists. Such commands may have thousands.
const (
	maxListed    = 300 // where operands take options of their own
	maxFromTopic = 100
)

// levelFlag is the flag of the option that gives "-6" for 6.
const levelFlag = "-"

// New returns the tool for a command. Models has a place for each word of
// command: the last is the command's own model, and the others are those of its
// parents, or nil.
func New(command []string, models []*helptext.Command) *Spec {
	model := models[len(models)-1]
	s := &Spec{Name: Name(command), Description: model.Description, Command: command, Confidence: model.Confidence}
	names := namespace{Argv: 1, Stdin: 1, Cwd: 1}
	for i, parent := range models[:len(models)-1] {
		if parent != nil && parent.Confidence != helptext.Low && len(parent.Options) > 0 {
			name := names.claim(maxProperty, Name(command[i:i+1])+"_options")
			own := options(parent.Options, namespace{})
			s.Parents = append(s.Parents, Parent{Name: name, Before: i + 1, Options: own})
		}
	}
	if model.Confidence == helptext.Low {
		s.Operands = []*Param{{
			Name: "args", Value: helptext.Required, Type: helptext.String, Repeatable: true, Verbatim: true,
			Description: "The same as argv",
		}}
		return s
	}
	s.EndOfOptions, s.Interleaved, s.AnswersWith1 = model.EndOfOptions, model.Interleaved, model.AnswersWith1
	s.usage = model.Usage
	own, topical := byTopic(model.Options)
	s.addOptions(own, model.Positionals, names)
	s.addOperands(model, names)
	s.addScopes(model)
	s.unlist()
	s.addTopical(topical, names)
	if model.Levels {
		s.Options = append(s.Options, &Param{
			Name: names.claim(maxProperty, "level", "level_option"), Description: "N gives -N", Type: helptext.Integer,
			Flags: []string{levelFlag}, Value: helptext.Required,
			Attach: map[string]helptext.Attach{levelFlag: helptext.Glued},
		})
	}
	return s
}

// Unread returns a stand-in for the tool of a command whose help has not been
// read yet. It has argv, but no options or operands.
func Unread(command []string) *Spec { return &Spec{Command: command, unread: true} }

// byTopic separates the options of a command's own texts from those of topics, which come last.
func byTopic(all []helptext.Option) (own, topical []helptext.Option) {
	if i := slices.IndexFunc(all, func(o helptext.Option) bool { return o.Source == helptext.FromTopic }); i >= 0 {
		return all[:i], all[i:]
	}
	return all, nil
}

// addTopical adds the options of topics, under the names that are left. Of very
// many, only the single letters become properties.
func (s *Spec) addTopical(topical []helptext.Option, names namespace) {
	for _, p := range options(topical, names) {
		p.Unlisted = len(topical) > maxFromTopic && len(p.Name) > 1
		s.Options = append(s.Options, p)
	}
}

func (s *Spec) addOptions(own []helptext.Option, positionals []helptext.Positional, names namespace) {
	// An option keeps a name that an operand shares, unless it is part of an
	// expression about that operand, where one taken for the other fails in silence.
	var reserved []string
	if slices.ContainsFunc(own, func(o helptext.Option) bool { return o.Trailing }) {
		names[expressionName] = 1
		for _, positional := range positionals {
			if names[positional.Name] == 0 {
				names[positional.Name] = 1
				reserved = append(reserved, positional.Name)
			}
		}
	}
	s.Options = options(own, names)
	for _, name := range reserved {
		delete(names, name)
	}
}

func (s *Spec) addOperands(model *helptext.Command, names namespace) {
	positionals := model.Positionals
	if len(positionals) == 0 && len(model.Usage) == 0 && len(model.Commands) == 0 { // nothing says that there are none
		positionals = []helptext.Positional{{
			Name: "operands", Optional: true, Repeatable: true, Description: "Operands, if the command takes any",
		}}
	}
	for i, positional := range positionals {
		var usage string
		if positional.Description == "" {
			positional.Description, usage = place(positionals, i), usageOf(positional.Name, model.Usage)
		}
		p := operand(positional, names)
		p.usage = usage
		if !positional.Optional {
			p.Unless = standIns(positional.Name, s.Options)
			p.Required = len(p.Unless) == 0 && len(model.Usage) <= 1
			p.Expected = !p.Required
		}
		if i > 0 && slides(positionals[i-1], positional) {
			p.Needs = s.Operands[i-1].Name
		}
		s.Operands = append(s.Operands, p)
	}
}

// slides reports whether the command would take an operand for the one before
// it, if that were left out, as it would take an output file for its input.
func slides(before, p helptext.Positional) bool {
	single := func(p helptext.Positional) bool { return p.Optional && !p.Repeatable && !p.AfterDashes }
	return before.Optional && single(p) && (p.NeedsPrevious || single(before) && strings.Contains("_"+p.Name, "_out"))
}

func options(all []helptext.Option, names namespace) []*Param {
	aliases := map[string][]string{}
	for _, o := range all {
		if o.AliasOf != "" {
			aliases[o.AliasOf] = append(aliases[o.AliasOf], o.Flags...)
		}
	}
	var params []*Param
	for _, o := range all {
		if o.AliasOf != "" {
			continue
		}
		name := optionName(o.Flags)
		p := &Param{
			Name:  names.claim(maxProperty, name, name+"_option"),
			Flags: o.Flags, Value: o.Value, Attach: o.Attach, Type: o.Type,
			Variadic: o.Variadic, Repeatable: o.Repeatable || o.Late,
			Trailing: o.Trailing, Late: o.Late, Final: o.Final && o.Value == helptext.Required,
			Ordered: o.Ordered, Description: o.Description,
			placeholders: o.Placeholders, source: o.Source, mentions: o.Mentions,
		}
		if len(o.Placeholders) > 1 && !o.Variadic {
			p.Words, p.Type, p.Repeatable = len(o.Placeholders), helptext.String, true
		}
		if o.ChoicesOpen || p.Words > 1 {
			p.Description = withNote(p.Description, "such as ", strings.Join(o.Choices, ", "))
		} else if len(o.Choices) > 0 {
			p.Choices, p.Type = o.Choices, helptext.String
		}
		if o.Default != "" && !strings.Contains(strings.ToLower(p.Description), "default") {
			p.Description = withNote(p.Description, "default ", o.Default)
		}
		for _, flag := range o.Flags {
			p.Flags = append(slices.Clip(p.Flags), aliases[flag]...)
		}
		if o.Value == helptext.None && strings.Contains(o.Negation, "=") {
			p.Off = o.Negation
			if o.Default == "" { // the description is that of "-x=false"
				p.Description = withNote("If false: "+p.Description, "", o.Negation)
			}
		}
		params = append(params, p)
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

func operand(o helptext.Positional, names namespace) *Param {
	name := cmp.Or(snake(o.Name), "operand")
	candidates := []string{name, name + "_operand"}
	if o.Repeatable && !strings.HasSuffix(name, "s") {
		candidates = slices.Insert(candidates, 1, name+"s")
	}
	p := &Param{
		Name: names.claim(maxProperty, candidates...), Value: helptext.Required, Type: cmp.Or(o.Type, helptext.String),
		Repeatable: o.Repeatable, AfterDashes: o.AfterDashes,
		Description: o.Description, placeholders: []string{name},
	}
	// A usage line that lists words for an operand seldom lists them all.
	p.Description = withNote(p.Description, "such as ", strings.Join(o.Choices, ", "))
	return p
}

// place describes an operand by where it goes.
func place(operands []helptext.Positional, i int) string {
	text := "Operand"
	if operands[i].Type == helptext.Path {
		text = "Path operand"
	}
	if len(operands) > 1 {
		text += fmt.Sprintf(" %d of %d", i+1, len(operands))
	}
	return text
}

// usageOf returns the first short usage line that shows an operand, or "".
func usageOf(operand string, lines []string) string {
	const limit = 100
	for _, line := range lines {
		if program, rest, ok := strings.Cut(line, " "); ok {
			line = filepath.Base(program) + " " + rest
		}
		if len(line) <= limit && strings.Contains(strings.ToLower(snake(line)), operand) {
			return line
		}
	}
	return ""
}

// standIns returns the options that speak of an operand, and so may replace it,
// as one that reads a script from a file replaces the script.
func standIns(operand string, options []*Param) []string {
	var names []string
	for _, p := range options {
		text := strings.ToLower(p.Name + " " + strings.Join(p.placeholders, " ") + " " + p.Description)
		for word := range strings.SplitSeq(operand, "_") {
			if len(word) > 2 && strings.Contains(text, strings.TrimSuffix(word, "s")) {
				names = append(names, p.Name)
				break
			}
		}
	}
	return names
}

// addScopes marks the arguments that take options of their own. One that is the
// value of a flag becomes an operand, before the scope that follows it.
func (s *Spec) addScopes(model *helptext.Command) {
	at := len(s.Operands)
	for _, scope := range slices.Backward(model.Scopes) {
		p := find(s.Operands, func(p *Param) bool { return strings.HasPrefix(p.Name, scope.Name) && !p.Scoped })
		if scope.Flag != "" {
			p = find(s.Options, func(p *Param) bool { return slices.Contains(p.Flags, scope.Flag) })
		}
		if p == nil {
			continue
		}
		if i := slices.Index(s.Options, p); i >= 0 {
			s.Options, s.Operands = slices.Delete(s.Options, i, i+1), slices.Insert(s.Operands, at, p)
		}
		at = slices.Index(s.Operands, p)
		p.Scoped, p.Required, p.Expected, p.Repeatable = true, false, false, scope.Repeatable
		p.Description = "Each " + scope.Name
	}
}

// unlist picks the options that only a list can give. The properties of an
// expression are passed in the order of the text, which is a safe order only
// among those of one text: an action must not come before a test.
func (s *Spec) unlist() {
	scoped := slices.ContainsFunc(s.Operands, isScoped)
	first := find(s.Options, isTrailing)
	for i, p := range s.Options {
		p.Unlisted = scoped && i >= maxListed || p.Trailing && p.source != first.source
	}
}

// Confine keeps the tool's operands from selecting a subcommand. Help may not list
// them all, so if strict is set the tool also loses every operand that could be one.
func (s *Spec) Confine(subcommands []helptext.Subcommand, strict bool) {
	if len(subcommands) == 0 {
		return
	}
	for _, sub := range subcommands {
		if !slices.Contains(s.Subcommands, sub.Name) {
			s.Subcommands = append(append(s.Subcommands, sub.Name), sub.Aliases...)
		}
	}
	selects := func(p *Param) bool { return strings.Contains(p.Name, "command") || strings.Contains(p.Name, "cmd") }
	if i := slices.IndexFunc(s.Operands, selects); i >= 0 {
		s.Operands = s.Operands[:i]
	}
	s.Operands = slices.DeleteFunc(s.Operands, func(p *Param) bool { return strict && !p.AfterDashes })
	for _, p := range s.Operands {
		p.Required, p.Expected = false, false
	}
}

// Fix tells the tool that the last n words of its command are arguments, as in
// "make test". The operands that they fill are no longer the caller's to give.
func (s *Spec) Fix(n int) {
	words, filled := s.Command[len(s.Command)-n:], 0
	for len(words) > 0 {
		length, _ := s.OptionLength(words)
		if length == 0 {
			filled++
		} else if p := s.option(words[0]); p != nil && len(s.Operands) > 0 && carries(p, s.Operands[0]) {
			filled++
		}
		words = words[max(length, 1):]
	}
	// The operands of a command that runs another are that one's arguments, so more may follow.
	open := s.passesOn()
	for ; filled > 0 && len(s.Operands) > 0; filled-- {
		p := s.Operands[0]
		if p.Repeatable && (open || len(s.Operands) > 1 && !s.Operands[1].AfterDashes) {
			p.Required, p.Expected = false, false
			break
		}
		s.Strict = s.Strict || p.Repeatable // or argv could add to it
		s.Operands = s.Operands[1:]
	}
	if len(s.Operands) > 0 {
		s.Operands[0].Needs = ""
	}
}
