package cmdtool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mcpipe/lib/cmdtool/helprun"
	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/cmdtool/toolspec"
	"mcpipe/lib/sandbox"
	"mcpipe/lib/toolserver"
)

// The limits on reading all of one command's subcommands.
const (
	maxCommands = 5000
	maxOptions  = 200_000 // a parent's count again for each subcommand, whose tool has them too
)

// A tool is one command. The tools of a program form a tree, which grows as their
// help is read. That happens when a list or a call first needs it.
type tool struct {
	group   *group
	command helprun.Command
	// above is the command without its last word, or nil. It may be one that is
	// not served, whose help is read only for its options.
	above *tool
	named bool // the user named it, in so many words
	depth int  // of a named tool: the levels below it that a full reading covers

	// These are guarded by the Set's lock until the tool has a name, and then never change.
	name    string // "" if the tool is not served
	summary string // from its parent's help

	once sync.Once
	done chan struct{} // closed once the fields below are set
	*toolspec.Spec
	help     *helprun.Help // nil for a saved tool
	children []*tool       // in the order of the help, which lists the first help.First of them first
	err      error
}

// toolFor returns the group's tool for a command, and makes it if it is new.
// The Set's lock must be held once the Set is in use.
func (g *group) toolFor(c helprun.Command) *tool {
	key := strings.Join(c.Words, "\x00")
	if t := g.byWords[key]; t != nil {
		return t
	}
	t := &tool{group: g, command: c, done: make(chan struct{})}
	g.byWords[key] = t
	if len(c.Words) > 1 {
		t.above = g.toolFor(c.Prefix(len(c.Words) - 1))
	}
	return t
}

// serve gives a tool its name. The lock must be held once the Set is in use.
func (s *Set) serve(t *tool, name string) {
	t.name = s.names.Claim(name)
	s.byName[t.name] = t
}

func (t *tool) word() string { return t.command.Words[len(t.command.Words)-1] }

// parent returns the tool of which t may be a subcommand, or nil.
func (t *tool) parent() *tool {
	if !t.command.MayBeSubcommand() {
		return nil
	}
	return t.above
}

// ancestors returns the tools whose options can go between t's words, from the top down.
func (t *tool) ancestors() []*tool {
	var all []*tool
	for ; t.above != nil; t = t.above {
		if t.parent() != nil {
			all = slices.Insert(all, 0, t.above)
		}
	}
	return all
}

// loaded reports whether the tool's help has been read.
func (t *tool) loaded() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// load reads the tool's help, unless that is done. If ctx ends first, the reading
// goes on. With no sandbox the tool is one of low confidence, which is no error.
func (t *tool) load(ctx context.Context) error {
	t.begin()
	select {
	case <-t.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if errors.Is(t.err, sandbox.ErrUnavailable) {
		return nil
	}
	return t.err
}

// begin starts to read the tool's help. Help that is in the cache is read at once.
func (t *tool) begin() {
	t.once.Do(func() {
		s := t.group.set
		if parent := t.parent(); parent != nil && parent.loaded() && parent.err == nil {
			if help := t.group.reader.Cached(parent.help.Command.Sub(t.word()), parent.help); help != nil {
				t.finish(help, nil)
				return
			}
		}
		s.background.Go(func() { t.finish(t.read(s.ctx)) })
	})
}

func (t *tool) read(ctx context.Context) (*helprun.Help, error) {
	for _, ancestor := range t.ancestors() {
		if err := ancestor.load(ctx); err != nil {
			return nil, err
		}
	}
	parent := t.parent()
	if parent == nil || parent.help.Fixed > 0 && !parent.help.Lists(t.word()) {
		return t.group.reader.Read(ctx, t.command, nil)
	}
	return t.group.reader.Read(ctx, parent.help.Command.Sub(t.word()), parent.help)
}

// finish makes the tool from its help, and adds its subcommands to the tree.
func (t *tool) finish(help *helprun.Help, err error) {
	defer close(t.done)
	if err != nil {
		help = helprun.Unread(t.command)
	}
	t.help, t.err = help, err
	g, models := t.group, make([]*helptext.Command, len(t.command.Words))
	for _, ancestor := range t.ancestors() {
		if ancestor.loaded() {
			models[len(ancestor.command.Words)-1] = ancestor.help.Model
		}
	}
	models[len(models)-1] = help.Model
	t.Spec = toolspec.New(t.command.Words, models)
	t.Fix(help.Fixed)
	// Neither a policy nor a filter could tell one command from another if an operand chose.
	t.Confine(help.Subcommands, false)
	if g.policy != nil {
		t.Confine(help.Model.Commands, true)
		g.policy.Narrow(t.Spec)
	}

	g.set.mu.Lock()
	defer g.set.mu.Unlock()
	if !t.named && !t.isBelowNamed() {
		return
	}
	for _, sub := range help.Subcommands {
		child := g.toolFor(t.command.Sub(sub.Name))
		if child.name == "" {
			child.summary = sub.Description
			g.set.serve(child, toolspec.Name(child.command.Words))
		}
		t.children = append(t.children, child)
	}
}

// isBelowNamed reports whether the user named a command that t is a subcommand of.
func (t *tool) isBelowNamed() bool {
	parent := t.parent()
	return parent != nil && (parent.named || parent.isBelowNamed())
}

// child returns the served subcommand that word selects, or nil. The tool must be loaded.
func (t *tool) child(word string) *tool {
	if t.help != nil {
		subs := t.help.Subcommands
		at := slices.IndexFunc(subs, func(sub helptext.Subcommand) bool { return sub.Name == word })
		if at < 0 {
			at = slices.IndexFunc(subs, func(sub helptext.Subcommand) bool {
				return slices.Contains(sub.Aliases, word)
			})
		}
		if at >= 0 && at < len(t.children) {
			return t.children[at]
		}
	}
	// The user may have named or saved one that the help leaves out.
	at := slices.IndexFunc(t.group.named, func(other *tool) bool { return other.parent() == t && other.word() == word })
	if at < 0 {
		return nil
	}
	return t.group.named[at]
}

// hasSubcommands reports whether the argv of a loaded tool may select another.
func (t *tool) hasSubcommands() bool {
	return len(t.Subcommands) > 0 || slices.ContainsFunc(t.group.named, func(other *tool) bool {
		return other.parent() == t
	})
}

// disowned reports whether a loaded tool is none after all, but a guide that its parent's help lists.
func (t *tool) disowned() bool { return !t.named && t.help != nil && t.help.Disowned }

// admitted reports whether the policy lets a loaded tool be called at all.
func (t *tool) admitted() bool { return t.group.policy == nil || t.group.policy.Admit(t.Spec) == nil }

// find returns the tool of this name. It reads the help of the tools above it, if it must.
func (s *Set) find(ctx context.Context, name string) (*tool, error) {
	for {
		s.mu.Lock()
		t, next := s.byName[name], (*tool)(nil)
		if t == nil {
			for _, other := range s.byName {
				if toolspec.MayBeBelow(name, other.name) && !other.loaded() {
					next = other
				}
			}
		}
		s.mu.Unlock()
		if t != nil {
			return t, nil
		}
		if next == nil {
			return nil, toolserver.ErrNotFound
		}
		if err := next.load(ctx); err != nil {
			return nil, err
		}
	}
}

// loadAll reads the help of tools side by side.
func loadAll(ctx context.Context, tools []*tool) error {
	for _, t := range tools {
		t.begin()
	}
	for _, t := range tools {
		if err := t.load(ctx); err != nil {
			return err
		}
	}
	return nil
}

// common returns the subcommands of a loaded tool that its first help lists, or with all, every one.
func (t *tool) common(all bool) []*tool {
	children := t.children
	if !all && len(children) > 0 {
		children = children[:t.help.First]
	}
	return slices.DeleteFunc(slices.Clone(children), func(child *tool) bool { return child.word() == "help" })
}

// readTree reads a named tool and its subcommands down to its depth. It returns
// them each before its own subcommands.
func (t *tool) readTree(ctx context.Context) ([]*tool, error) {
	commands, options := 0, 0
	var walk func(t *tool, depth int) ([]*tool, error)
	walk = func(t *tool, depth int) ([]*tool, error) {
		if err := t.load(ctx); err != nil || t.disowned() {
			return nil, err
		}
		tree, children := []*tool{t}, t.common(t.group.set.Reading.All)
		if depth <= 0 {
			children = nil
		}
		commands += len(children)
		for range t.Params() {
			options++
		}
		err := cmp.Or(overLimit(commands, maxCommands, "subcommands"), overLimit(options, maxOptions, "options"))
		if err != nil {
			return nil, fmt.Errorf("cannot read the help of %s: %w", t.Line(), err)
		}
		for _, child := range children {
			child.begin()
		}
		for _, child := range children {
			below, err := walk(child, depth-1)
			if err != nil {
				return nil, err
			}
			tree = append(tree, below...)
		}
		return tree, nil
	}
	return walk(t, t.depth)
}

func overLimit(count, limit int, unit string) error {
	if count <= limit {
		return nil
	}
	return fmt.Errorf("over the limit of %d %s; lower -depth, or name single subcommands", limit, unit)
}
