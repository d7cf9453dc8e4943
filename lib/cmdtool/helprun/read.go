package helprun

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/cmdtool/helptext"
)

// Read returns the Help of a command. Parent is that of the command without its
// last word, or nil if that word cannot be a subcommand. Help that cannot be read
// is no error: it gives a model of low confidence.
func (r *Reader) Read(ctx context.Context, c Command, parent *Help) (*Help, error) {
	if err := r.open(); err != nil {
		return nil, fmt.Errorf("cannot read the help of %s: %w", c.name(), err)
	}
	s, slot := r.newSession(), r.cacheSlot(c, parent)
	if entry, ok := slot.load(); ok && s.stillHolds(ctx, entry) {
		return entry.Help, nil
	}
	entry := s.read(ctx, c, parent)
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	entry.Help.Identity = digest(slot.identity, entry.Output)
	if entry.Help.Model.Confidence != helptext.Low || parent.Lists(c.last()) {
		slot.save(entry, s.partial.Load())
	}
	return entry.Help, nil
}

// Cached is Read for a subcommand whose Help is in the cache. Otherwise it returns
// nil. It runs nothing.
func (r *Reader) Cached(c Command, parent *Help) *Help {
	if !parent.Lists(c.last()) {
		return nil
	}
	if entry, ok := r.cacheSlot(c, parent).load(); ok && entry.Checks == nil {
		return entry.Help
	}
	return nil
}

// read asks a command for all its help, and merges the texts.
func (s *session) read(ctx context.Context, c Command, parent *Help) cacheEntry {
	var (
		page *helptext.Command
		wait sync.WaitGroup
	)
	wait.Go(func() { page = parsePage(c, s.page(ctx, c)) })
	defer wait.Wait()
	first, listed := s.ask(ctx, c, parent), parent.Lists(c.last())
	if !listed {
		base, ok := s.withoutArguments(ctx, c, parent, first)
		if ok && parent != nil && len(base.Words) == len(parent.Command.Words) {
			h := *parent
			h.Fixed = len(c.Words) - len(base.Words)
			return cacheEntry{Help: &h}
		}
		if ok {
			entry := s.read(ctx, base, nil)
			entry.Help.Fixed += len(c.Words) - len(base.Words)
			return entry
		}
	}
	h := &Help{Command: c, Disowned: first.disowned, Took: first.took}
	if first.worth() > 0 {
		h.Text = first.text
	}

	// A listed subcommand changes only with its parent. Any other command may be
	// a shim, which stays the same when the program behind it is upgraded.
	var entry cacheEntry
	var version, commands printed
	if !listed && first.from.Argv != nil {
		entry.Checks = []invocation{first.from}
	}
	if args := versionArgs(first); !listed && args != nil {
		entry.Checks = append(entry.Checks, c.with(args...))
		wait.Go(func() { version = s.output(ctx, c.with(args...)) })
	}
	if args := first.model.MoreCommands; len(c.Words) == 1 && args != nil {
		wait.Go(func() { commands = s.output(ctx, c.with(args...)) })
	}
	more, topics := s.furtherHelp(ctx, c, first.model, parent)
	wait.Wait()
	if entry.Checks != nil {
		entry.Output = digest(first.text, version.text)
	}

	own := slices.Concat([]*helptext.Command{first.model}, models(more), []*helptext.Command{page})
	h.Model = helptext.Merge(append(own, models(topics)...)...)
	h.findSubcommands(first, append(own, helptext.Parse(c.name(), commands.text)))
	if listed {
		h.inherit(parent, c.last())
	} else if h.Model.Confidence == helptext.Low {
		h.Complaint = first.complaint
	}
	entry.Help = h
	return entry
}

// versionArgs returns the arguments that print the version of a program with
// subcommands, if its help shows them. An upgrade may change only a subcommand.
func versionArgs(first reading) []string {
	switch {
	case len(first.model.Commands) == 0:
		return nil
	case strings.Contains(first.text, "--version"):
		return []string{"--version"}
	case slices.ContainsFunc(first.model.Commands, func(sub helptext.Subcommand) bool { return sub.Name == "version" }):
		return []string{"version"}
	}
	return nil
}

// withoutArguments returns the start of a command whose last words are only
// arguments. It is the shortest one that prints the same help.
func (s *session) withoutArguments(ctx context.Context, c Command, parent *Help, first reading) (Command, bool) {
	if parent != nil && first.worth() == 0 {
		// A task runner may hand --help to the task. The word is one of its operands even so.
		operands := parent.Model.Positionals
		isOperand := len(operands) > 0 && operands[0].Repeatable && !helptext.IsPassedOn(operands[0].Name, 0)
		return parent.Command, len(parent.Subcommands) == 0 && (first.repeated || isOperand && parent.Fixed == 0)
	}
	if first.worth() == 0 || first.from.Terminal {
		return c, false
	}
	request := first.from.Argv[min(len(c.Words), len(first.from.Argv)):]
	for n := 1; n < len(c.Words); n++ {
		base, next := c.Prefix(n), c.Words[n]
		if n == 1 && isScript(next) { // the help is the script's
			continue
		}
		if s.output(ctx, base.with(request...)).text == first.text {
			return base, len(first.model.Commands) == 0 || isFlag(next)
		}
	}
	return c, false
}

func models(readings []reading) []*helptext.Command {
	all := make([]*helptext.Command, len(readings))
	for i, r := range readings {
		all[i] = r.model
	}
	return all
}

// findSubcommands sets the subcommands from the first help and the other texts.
func (h *Help) findSubcommands(first reading, texts []*helptext.Command) {
	h.Subcommands, h.First = first.model.Commands, len(first.model.Commands)
	// A manual is as likely to list the commands of a program's own language. So it
	// counts only for a whole program, whose help has subcommands or says nothing.
	hasSome := h.First > 0 || first.model.MoreCommands != nil || first.worth() == 0 && len(h.Model.Commands) > 0
	if len(h.Command.Words) > 1 || !hasSome {
		return
	}
	for _, text := range texts {
		if text != nil {
			h.Subcommands = union(h.Subcommands, text.Commands)
		}
	}
	if first.worth() == 0 {
		h.First = len(h.Subcommands)
	}
}

func union(list, more []helptext.Subcommand) []helptext.Subcommand {
	var all []helptext.Subcommand
	known := map[string]bool{}
	for i, sub := range slices.Concat(list, more) {
		if i >= len(list) && known[sub.Name] {
			continue
		}
		all = append(all, sub)
		known[sub.Name] = true
		for _, alias := range sub.Aliases {
			known[alias] = true
		}
	}
	return all
}

// inherit takes the description that the parent gives, which was written to tell
// its subcommands apart.
func (h *Help) inherit(parent *Help, word string) {
	for _, sub := range parent.Subcommands {
		if sub.Name == word && sub.Description != "" {
			h.Model.Description = sub.Description
		}
	}
}

// Identify returns the subcommand that word selects, though the parent's help
// does not list it. The word may be an alias, an abbreviation or an add-on. The
// answer is the name in the usage lines of its help, or "" if they give none.
func (r *Reader) Identify(ctx context.Context, parent *Help, word string) string {
	if r.open() != nil || isFlag(word) || strings.ContainsAny(word, `/\.`) {
		return ""
	}
	c := parent.Command.Sub(word)
	out := r.newSession().output(ctx, ways(c, parent)[0])
	help := reading{printed: out, model: helptext.Parse(parent.Command.name(), out.text)}
	if help.repeats(parent) || help.disowns(word) {
		return ""
	}
	name, at := "", len(parent.Command.Words)
	for _, form := range help.model.Usage {
		fields := strings.Fields(form)
		if len(fields) <= at || !helptext.IsCommandName(fields[at]) || name != "" && fields[at] != name {
			return ""
		}
		name = fields[at]
	}
	return name
}

// Text returns all the help that a command has, for a person or a model to read.
func (r *Reader) Text(ctx context.Context, c Command) (string, error) {
	if err := r.open(); err != nil {
		return "", err
	}
	s := r.newSession()
	first := s.ask(ctx, c, nil)
	more, topics := s.furtherHelp(ctx, c, first.model, nil)
	texts := []string{first.text}
	for _, further := range append(more, topics...) {
		texts = append(texts, further.text)
	}
	texts = append(texts, s.page(ctx, c))
	return plain(strings.Join(texts, "\n")), context.Cause(ctx)
}
