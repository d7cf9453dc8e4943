package helprun

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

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
	repeated bool // asked for its help, the command printed its parent's
}

// worth is how much a reading tells.
func (r reading) worth() int {
	if r.model.Confidence == helptext.Low && len(r.model.Topics) == 0 {
		return 0
	}
	return 1 + len(r.model.Options) + len(r.model.Commands)
}

// ask asks a command for its help in one way after another, until one works or
// the rest are hopeless.
func (s *session) ask(ctx context.Context, c Command, parent *Help) reading {
	best := reading{model: helptext.Parse(c.name(), "")}
	usage, repeated := parent.usageOf(c), false
	for i, way := range ways(c, parent) {
		// One flag that brings the parent's help means that all would.
		hopeless := repeated && (!slices.Contains(way.Argv, helpWord) || !parent.offersHelp())
		if hopeless || way.Terminal && best.worth() > 0 {
			continue
		}
		out := s.output(ctx, way)
		r := reading{printed: out, model: helptext.Parse(c.name(), out.text)}
		switch {
		case parent != nil && i == 0 && r.disowns(c.last()):
			return reading{printed: out, model: best.model, disowned: true}
		case parent != nil && r.repeats(parent):
			repeated = true
			continue
		case best.text == "", r.worth() > best.worth(), r.worth() > 0 && r.worth() == best.worth() && !r.model.Refused:
			best = r
		}
		if !out.finished || !r.model.Refused && (r.worth() > 0 || usage != "") {
			break
		}
	}
	// With no help of its own it has its parent's usage lines. Where one text
	// serves all subcommands, it has just the parent's options.
	if best.worth() == 0 && (usage != "" || repeated && parent.Lists(c.last())) {
		best = reading{printed: printed{text: usage}, model: helptext.Parse(c.name(), usage)}
		best.model.Confidence = helptext.Medium
	}
	best.repeated = repeated
	return best
}

// ways lists the command lines that may print help, the likeliest first.
func ways(c Command, parent *Help) []invocation {
	list := []invocation{c.with("--help"), c.with("-h"), c.with("-help"), c.with(helpWord), c.with("--help")}
	list[4].Terminal = true
	if runtime.GOOS == "windows" {
		list[4] = c.with("/?")
	}
	if parent == nil {
		return list
	}
	list[3] = c.Prefix(len(c.Words)-1).with(helpWord, c.last())
	// Where both mean help, a subcommand's --help may start the slow manual viewer.
	if slices.ContainsFunc(parent.Model.Options, func(o helptext.Option) bool {
		return slices.Contains(o.Flags, "-h") && slices.Contains(o.Flags, "--help")
	}) {
		list[0], list[1] = list[1], list[0]
	}
	return list
}

// offersHelp reports whether the command's help speaks of a help subcommand.
func (h *Help) offersHelp() bool {
	return strings.Contains(h.Text, h.Model.Name+" "+helpWord) || h.Lists(helpWord)
}

// disowns reports whether the text opens by saying that word is no command.
func (r reading) disowns(word string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(r.text), "\n")
	quotes := func(quote string) bool { return strings.Contains(first, quote+word+quote) }
	quoted := slices.ContainsFunc([]string{"'", `"`, "`"}, quotes)
	return quoted && strings.Contains(first, "command") && (r.model.Refused || strings.Contains(first, " not "))
}

// repeats reports whether a subcommand has only printed its parent's help again.
func (r reading) repeats(parent *Help) bool {
	sameName := func(a, b helptext.Subcommand) bool { return a.Name == b.Name }
	return parent.Text != "" && strings.Contains(r.text, strings.TrimSpace(parent.Text)) ||
		len(r.model.Commands) > 0 && slices.EqualFunc(r.model.Commands, parent.Subcommands[:parent.First], sameName)
}

// usageOf returns, as a help text, the usage lines that a parent gives for its
// subcommand c. It is "" if there are none, or no parent.
func (h *Help) usageOf(c Command) string {
	if h == nil {
		return ""
	}
	var text strings.Builder
	for _, form := range h.Model.Usage {
		fields := strings.Fields(form)
		if i := len(c.Words) - 1; i < len(fields) && fields[i] == "["+c.Words[i] { // the default subcommand
			text.WriteString("usage: " + form + "\n")
			continue
		}
		i := slices.IndexFunc(fields, func(field string) bool { // alone, or as in "(bad|new)"
			return slices.Contains(strings.Split(strings.Trim(field, "(){}"), "|"), c.last())
		})
		// Only the parent's options, in brackets, may stand before the word.
		if before := len(c.Words) - 1; i == before || i > before && strings.HasSuffix(fields[i-1], "]") {
			text.WriteString("usage: " + c.name() + " " + strings.Join(fields[i+1:], " ") + "\n")
		}
	}
	return text.String()
}

// furtherHelp reads the fuller help and the topics that a model points to. It
// leaves out the topics of the parent, whose options can be given anyway.
func (s *session) furtherHelp(
	ctx context.Context, c Command, model *helptext.Command, parent *Help,
) (more, topics []reading) {
	var wait sync.WaitGroup
	read := func(into *reading, in invocation, parse func(name, text string) *helptext.Command) {
		wait.Go(func() {
			out := s.output(ctx, in)
			*into = reading{printed: out, model: parse(c.name(), out.text)}
		})
	}
	more = make([]reading, min(len(model.MoreHelp), maxMoreHelp))
	for i := range more {
		read(&more[i], c.with(model.MoreHelp[i]...), helptext.ParseMore)
	}
	own := slices.DeleteFunc(slices.Clone(model.Topics), func(args []string) bool {
		same := func(theirs []string) bool { return slices.Equal(theirs, args) }
		return parent != nil && slices.ContainsFunc(parent.Model.Topics, same)
	})
	topics = make([]reading, len(own))
	for i, args := range own {
		if args[0] == helpWord {
			read(&topics[i], c.Prefix(1).with(args...), helptext.ParseTopic)
		} else {
			read(&topics[i], c.with(args...), helptext.ParseTopic)
		}
	}
	wait.Wait()
	return more, topics
}
