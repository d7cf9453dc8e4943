package discover

import (
	"context"
	"slices"
	"strings"

	"mcpipe/lib/helptext"
)

const (
	helpWord    = "help"
	maxMoreHelp = 3
)

// A reading is a text with its model.
type reading struct {
	text  string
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

// help asks a command for its help in one way after another, until one works.
func (s *survey) help(ctx context.Context, c Command, parent *node) reading {
	best := reading{model: helptext.Parse(c.name(), "")}
	repeated := false
	for _, way := range ways(c, parent) {
		// One flag that brings the parent's help means that all would.
		if way.terminal && best.worth() > 0 || repeated && (!slices.Contains(way.argv, helpWord) || !parent.offersHelp()) {
			continue
		}
		text, finished := s.output(ctx, way)
		r := reading{text: text, model: helptext.Parse(c.name(), text)}
		if parent != nil && best.text == "" && r.disowns(c.Words[len(c.Words)-1]) {
			return reading{text: text, model: best.model, disowned: true}
		}
		if parent != nil && r.repeats(parent.help) {
			repeated = true
			continue
		}
		if r.worth() > best.worth() || best.text == "" {
			best = r
		}
		if !finished || r.worth() > 0 && !r.model.Refused {
			break
		}
	}
	if best.worth() == 0 && parent != nil {
		return fromParent(c, parent, repeated, best)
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
	return strings.Contains(n.help.text, n.Model.Name+" "+helpWord) ||
		slices.ContainsFunc(n.Model.Commands, func(sub helptext.Subcommand) bool { return sub.Name == helpWord })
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

// fromParent returns what the parent's help says of a subcommand that has none
// of its own, or else otherwise.
func fromParent(c Command, parent *node, repeated bool, otherwise reading) reading {
	word := c.Words[len(c.Words)-1]
	var usage []string
	for _, form := range parent.Model.Usage {
		// Only the parent's options, in brackets, may stand before the word.
		before, after, found := strings.Cut(form+" ", " "+word+" ")
		if found && (before == parent.Model.Name || strings.HasSuffix(before, "]")) {
			usage = append(usage, c.name()+" "+after)
		}
	}
	text := "usage: " + strings.Join(usage, "\n   or: ") + "\n"
	listed := slices.ContainsFunc(parent.Model.Commands, func(sub helptext.Subcommand) bool { return sub.Name == word })
	r := reading{text: text, model: helptext.Parse(c.name(), text)}
	switch {
	case len(usage) > 0:
	case repeated && listed: // one text serves all, so the options are the parent's
		r.model = helptext.Parse(c.name(), "")
	default:
		return otherwise
	}
	r.model.Confidence = helptext.Medium
	return r
}

// moreHelp reads the fuller help that a model points to.
func (s *survey) moreHelp(ctx context.Context, c Command, model *helptext.Command) []reading {
	var readings []reading
	for _, args := range model.MoreHelp[:min(len(model.MoreHelp), maxMoreHelp)] {
		text, _ := s.output(ctx, c.with(args...))
		readings = append(readings, reading{text: text, model: helptext.ParseMore(c.name(), text)})
	}
	return readings
}

// Text returns all the help that a command has, for a person or a model to read.
func (r *Reader) Text(ctx context.Context, c Command, o Options) (string, error) {
	if err := r.open(); err != nil {
		return "", err
	}
	s := &survey{Reader: r, Options: o, manual: newManual(c.Path)}
	help := s.help(ctx, c, nil)
	texts := []string{help.text}
	for _, more := range s.moreHelp(ctx, c, help.model) {
		texts = append(texts, more.text)
	}
	return plain(strings.Join(append(texts, s.page(ctx, c)), "\n")), nil
}
