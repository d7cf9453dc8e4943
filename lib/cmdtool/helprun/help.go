package helprun

import (
	"context"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
)

const (
	helpWord    = "help"
	maxMoreHelp = 3
)

// A reading is a text with its model.
type reading struct {
	printed
	model *helptext.Command
	// disowned reports that the parent has no such subcommand, though it lists the word.
	disowned bool
}

// worth is how much a reading tells.
func (r reading) worth() int {
	if r.model.Confidence == helptext.Low {
		return 0
	}
	return 1 + len(r.model.Options) + len(r.model.Commands)
}

// help asks a command for its help in one way after another, until one works or
// the rest are hopeless.
func (s *survey) help(ctx context.Context, c Command, parent *node) reading {
	best := reading{model: helptext.Parse(c.name(), "")}
	usage, repeated := parent.usageOf(c), false
	for i, way := range ways(c, parent) {
		// One flag that brings the parent's help means that all would.
		if way.terminal && best.worth() > 0 || repeated && (!slices.Contains(way.argv, helpWord) || !parent.offersHelp()) {
			continue
		}
		out := s.output(ctx, way)
		r := reading{printed: out, model: helptext.Parse(c.name(), out.text)}
		switch {
		case parent != nil && i == 0 && r.disowns(c.Words[len(c.Words)-1]):
			return reading{printed: out, model: best.model, disowned: true}
		case parent != nil && r.repeats(parent.help):
			repeated = true
			continue
		case r.worth() > best.worth() || best.text == "", r.worth() > 0 && r.worth() == best.worth() && !r.model.Refused:
			best = r
		}
		if !out.finished || !r.model.Refused && (r.worth() > 0 || usage != "") {
			break
		}
	}
	// With no help of its own it has its parent's usage lines, or where one text
	// serves all subcommands, just the parent's options.
	if best.worth() == 0 && (usage != "" || repeated && parent.lists(c.Words[len(c.Words)-1])) {
		best = reading{printed: printed{text: usage}, model: helptext.Parse(c.name(), usage)}
		best.model.Confidence = helptext.Medium
	}
	return best
}

// ways lists the command lines that may print help, the likeliest first.
func ways(c Command, parent *node) []invocation {
	last := len(c.Words) - 1
	list := []invocation{c.with("--help"), c.with("-h"), c.with("-help"), c.with(helpWord), c.with("--help")}
	list[4].terminal = true
	if parent == nil {
		return list
	}
	list[3].argv = slices.Concat([]string{c.Path}, c.Words[1:last], []string{helpWord, c.Words[last]})
	// Where both mean help, a subcommand's --help may start the slow manual viewer.
	if slices.ContainsFunc(parent.Model.Options, func(o helptext.Option) bool {
		return slices.Contains(o.Flags, "-h") && slices.Contains(o.Flags, "--help")
	}) {
		list[0], list[1] = list[1], list[0]
	}
	return list
}

// offersHelp reports whether the command's help speaks of a help subcommand.
func (n *node) offersHelp() bool {
	return strings.Contains(n.help.text, n.Model.Name+" "+helpWord) || n.lists(helpWord)
}

// disowns reports whether the text opens by saying that word is no command.
func (r reading) disowns(word string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(r.text), "\n")
	quoted := slices.ContainsFunc([]string{"'", `"`, "`"}, func(quote string) bool { return strings.Contains(first, quote+word+quote) })
	return quoted && strings.Contains(first, "command") && (r.model.Refused || strings.Contains(first, " not "))
}

// repeats reports whether a subcommand has only printed its parent's help again.
func (r reading) repeats(parent reading) bool {
	sameName := func(a, b helptext.Subcommand) bool { return a.Name == b.Name }
	return parent.worth() > 0 && strings.Contains(r.text, strings.TrimSpace(parent.text)) ||
		len(r.model.Commands) > 0 && slices.EqualFunc(r.model.Commands, parent.model.Commands, sameName)
}

func (n *node) lists(word string) bool {
	return slices.ContainsFunc(n.Model.Commands, func(sub helptext.Subcommand) bool { return sub.Name == word })
}

// usageOf returns, as a help text, the usage lines that a parent gives for its
// subcommand c. It is "" if there are none, or no parent.
func (n *node) usageOf(c Command) string {
	if n == nil {
		return ""
	}
	var text strings.Builder
	for _, form := range n.Model.Usage {
		fields := strings.Fields(form)
		if i := len(c.Words) - 1; i < len(fields) && fields[i] == "["+c.Words[i] { // the default subcommand
			text.WriteString("usage: " + form + "\n")
			continue
		}
		i := slices.IndexFunc(fields, func(field string) bool { // alone, or as in "(bad|new)"
			return slices.Contains(strings.Split(strings.Trim(field, "(){}"), "|"), c.Words[len(c.Words)-1])
		})
		// Only the parent's options, in brackets, may stand before the word.
		if before := len(c.Words) - 1; i == before || i > before && strings.HasSuffix(fields[i-1], "]") {
			text.WriteString("usage: " + c.name() + " " + strings.Join(fields[i+1:], " ") + "\n")
		}
	}
	return text.String()
}

// moreHelp reads the fuller help that a model points to.
func (s *survey) moreHelp(ctx context.Context, c Command, model *helptext.Command) []reading {
	var readings []reading
	for _, args := range model.MoreHelp[:min(len(model.MoreHelp), maxMoreHelp)] {
		out := s.output(ctx, c.with(args...))
		readings = append(readings, reading{printed: out, model: helptext.ParseMore(c.name(), out.text)})
	}
	return readings
}

// topics reads the topics that a model points to, but not those of its parent,
// whose options can be given anyway.
func (s *survey) topics(ctx context.Context, c Command, model *helptext.Command, parent *node) []reading {
	var readings []reading
	for _, args := range model.Topics {
		if parent != nil && slices.ContainsFunc(parent.Model.Topics, func(theirs []string) bool { return slices.Equal(theirs, args) }) {
			continue
		}
		in := c.with(args...)
		if args[0] == helpWord {
			in.argv = append([]string{c.Path}, args...)
		}
		out := s.output(ctx, in)
		readings = append(readings, reading{printed: out, model: helptext.ParseTopic(c.name(), out.text)})
	}
	return readings
}

// Text returns all the help that a command has, for a person or a model to read.
func (r *Reader) Text(ctx context.Context, c Command, o Options) (string, error) {
	ctx, s := r.survey(ctx, c, o)
	defer s.fail(nil)
	help := s.help(ctx, c, nil)
	texts := []string{help.text}
	for _, more := range append(s.moreHelp(ctx, c, help.model), s.topics(ctx, c, help.model, nil)...) {
		texts = append(texts, more.text)
	}
	texts = append(texts, s.page(ctx, c))
	return plain(strings.Join(texts, "\n")), context.Cause(ctx)
}
