package helprun

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/internal/diag"
)

// Read returns the tree of a command. Help that cannot be read is no error: it
// gives a model of low confidence.
func (r *Reader) Read(ctx context.Context, c Command, o Options) (*Tree, error) {
	slot := r.cacheSlot(c, o)
	if found, ok := slot.load(); ok {
		return found.Top.tree(c, found.Above), nil
	}
	ctx, s := r.survey(ctx, c, o)
	defer s.fail(nil)
	slow := time.AfterFunc(timeLimit, func() {
		diag.Printf("still reading the help of %s, which will be cached; -depth 1 or single subcommands are quicker", c.name())
	})
	found := s.read(ctx, c)
	slow.Stop()
	if err := context.Cause(ctx); err != nil {
		return nil, fmt.Errorf("cannot read the help of %s: %w", c.name(), err)
	}
	tree := found.Top.tree(c, found.Above)
	if tree.Model().Confidence == helptext.Low {
		tree.Complaint = found.Top.help.complaint
	} else {
		slot.save(found, s.partial.Load())
	}
	return tree, nil
}

// findings are a Tree without repetition, as the cache holds it.
type findings struct {
	Above []*helptext.Command
	Top   *node
}

type node struct {
	Word     string
	Model    *helptext.Command
	Children []*node

	help    reading // the first help text
	options int     // its own and its parents'
}

func (n *node) tree(c Command, above []*helptext.Command) *Tree {
	t := &Tree{Command: c, Models: append(slices.Clip(above), n.Model)}
	for _, child := range n.Children {
		t.Children = append(t.Children, child.tree(c.sub(child.Word), t.Models))
	}
	return t
}

func (s *survey) read(ctx context.Context, c Command) findings {
	var parent *node
	above := make([]*helptext.Command, len(c.Words)-1)
	for i := range above {
		// Only a word can be a subcommand: an interpreter is no parent of its script.
		if next := c.Words[i+1]; filepath.IsAbs(next) || next[0] == '-' || c.Words[i][0] == '-' {
			parent = nil
			continue
		}
		parent = s.node(ctx, Command{Words: c.Words[:i+1], Path: c.Path}, parent, 0)
		above[i] = parent.Model
	}
	return findings{Above: above, Top: s.node(ctx, c, parent, s.Depth)}
}

// node reads a command, and its subcommands down to depth. Parent may be nil.
func (s *survey) node(ctx context.Context, c Command, parent *node, depth int) *node {
	n := &node{Word: c.Words[len(c.Words)-1]}
	var (
		page *helptext.Command
		wait sync.WaitGroup
	)
	wait.Go(func() { page = parsePage(c, s.page(ctx, c)) })
	n.help = s.help(ctx, c, parent)
	readings := []*helptext.Command{n.help.model}
	for _, more := range s.moreHelp(ctx, c, n.help.model) {
		readings = append(readings, more.model)
	}
	topics := s.topics(ctx, c, n.help.model, parent)
	wait.Wait()
	readings = append(readings, page)
	for _, topic := range topics {
		readings = append(readings, topic.model)
	}
	n.Model = helptext.Merge(readings...)
	if parent != nil {
		n.inherit(parent)
	}
	n.options += len(n.Model.Options)
	s.count(&s.options, n.options, maxOptions, "options")
	if depth <= 0 || n.help.disowned {
		return n
	}
	subcommands := s.subcommands(ctx, c, n, readings)
	if s.count(&s.commands, len(subcommands), maxCommands, "subcommands"); ctx.Err() != nil {
		return n
	}
	n.Children = make([]*node, len(subcommands))
	for i, sub := range subcommands {
		wait.Go(func() { n.Children[i] = s.node(ctx, c.sub(sub.Name), n, depth-1) })
	}
	wait.Wait()
	n.Children = slices.DeleteFunc(n.Children, func(child *node) bool { return child.help.disowned })
	return n
}

// subcommands returns those to read: the first list that help gives, or with All
// every list, which the model then has too.
func (s *survey) subcommands(ctx context.Context, c Command, n *node, readings []*helptext.Command) []helptext.Subcommand {
	list := n.help.model.Commands
	// A subcommand's manual is as likely to list the commands of its own language.
	if len(c.Words) == 1 && (s.All || n.help.worth() == 0) {
		if args := n.Model.MoreCommands; args != nil {
			readings = append(readings, helptext.Parse(c.name(), s.output(ctx, c.with(args...)).text))
		}
		for _, r := range readings {
			if r != nil && r.Source != helptext.FromTopic && (len(n.Model.Commands) > 0 || n.Model.MoreCommands != nil) {
				n.Model.Commands = union(n.Model.Commands, r.Commands)
			}
		}
		list = n.Model.Commands
	}
	return slices.DeleteFunc(slices.Clone(list), func(sub helptext.Subcommand) bool { return sub.Name == helpWord })
}

func union(list, more []helptext.Subcommand) []helptext.Subcommand {
	all := []helptext.Subcommand{}
	known := map[string]bool{}
	for i, sub := range slices.Concat(list, more) {
		if i >= len(list) && known[sub.Name] {
			continue
		}
		all, known[sub.Name] = append(all, sub), true
		for _, alias := range sub.Aliases {
			known[alias] = true
		}
	}
	return all
}

// inherit takes the description that the parent gives, which was written to tell
// its subcommands apart.
func (n *node) inherit(parent *node) {
	n.options = parent.options
	for _, sub := range parent.Model.Commands {
		if sub.Name == n.Word && sub.Description != "" {
			n.Model.Description = sub.Description
		}
	}
}
