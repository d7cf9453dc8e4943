// Package discover finds out what a command can do, by reading its help and its
// manual and those of its subcommands. All that it runs is sandboxed, in an
// empty folder, and what it learns is cached.
package discover

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/child"
	"mcpipe/lib/diag"
	"mcpipe/lib/helptext"
	"mcpipe/lib/textfile"
)

// DefaultDepth reaches "git remote add" from "git".
const DefaultDepth = 2

// A Command is a program with the words that always follow it.
type Command struct {
	Words []string // as the user named them
	Path  string   // the program's absolute path
}

// Resolve finds the program that words name. A relative path among them is made
// absolute, so that it means the same in any folder.
func Resolve(words []string) (Command, error) {
	path, err := child.LookPath(words[0])
	if err != nil {
		return Command{}, err
	}
	c := Command{Words: slices.Clone(words), Path: path}
	for i, word := range words {
		if i == 0 && filepath.Base(word) != word || i > 0 && isScript(word) {
			if c.Words[i], err = filepath.Abs(word); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// Split cuts a command that was given as one argument into its words, unless it
// is the path of a file.
func Split(command string) []string {
	words := strings.Fields(command)
	if len(words) == 0 || isScript(command) {
		return []string{command}
	}
	return words
}

// isScript reports whether word is a file's path, and could not be a subcommand.
func isScript(word string) bool {
	if !strings.ContainsAny(word, `./\`) {
		return false
	}
	info, err := os.Stat(word)
	return err == nil && info.Mode().IsRegular()
}

// Files returns the program and the scripts that its words name.
func (c Command) Files() []string {
	files := []string{c.Path}
	for _, word := range c.Words[1:] {
		if filepath.IsAbs(word) && isScript(word) {
			files = append(files, word)
		}
	}
	return files
}

// name is what the command's help calls it.
func (c Command) name() string {
	words := slices.Clone(c.Words)
	for i, word := range words {
		words[i] = filepath.Base(word)
	}
	return strings.Join(words, " ")
}

func (c Command) sub(word string) Command {
	return Command{Words: append(slices.Clip(c.Words), word), Path: c.Path}
}

// Options say how much to read.
type Options struct {
	Depth int  // levels of subcommands below the command
	All   bool // also the subcommands that only the manual or fuller help lists
	NoMan bool
}

// A Tree is what was learnt of one command and of those below it.
type Tree struct {
	Command
	// Models has a place for each word. The last is the command's own model, and
	// the others are those of the commands above it, or nil.
	Models   []*helptext.Command
	Children []*Tree
}

// Model returns the command's own model.
func (t *Tree) Model() *helptext.Command { return t.Models[len(t.Models)-1] }

// All yields t and every command below it, each before its subcommands.
func (t *Tree) All() iter.Seq[*Tree] {
	return func(yield func(*Tree) bool) { t.walk(yield) }
}

func (t *Tree) walk(yield func(*Tree) bool) bool {
	return yield(t) && !slices.ContainsFunc(t.Children, func(child *Tree) bool { return !child.walk(yield) })
}

// FromFiles reads a command's saved help and rendered manual, and runs nothing.
// Either path may be empty.
func FromFiles(words []string, helpFile, manFile string) (*Tree, error) {
	c := Command{Words: words, Path: words[0]}
	readings := []*helptext.Command{helptext.Parse(c.name(), "")}
	for i, file := range []string{helpFile, manFile} {
		if file == "" {
			continue
		}
		text, err := textfile.Read(file)
		if err != nil {
			return nil, err
		}
		parse := []func(name, text string) *helptext.Command{helptext.Parse, helptext.ParseMan}[i]
		readings = append(readings, parse(c.name(), string(text)))
	}
	return &Tree{Command: c, Models: append(make([]*helptext.Command, len(words)-1), helptext.Merge(readings...))}, nil
}

// Read returns the tree of a command. Help that cannot be read is no error: it
// gives a model of low confidence.
func (r *Reader) Read(ctx context.Context, c Command, o Options) (*Tree, error) {
	slot := r.cacheSlot(c, o)
	found, ok := slot.load()
	if !ok {
		s := &survey{Reader: r, Options: o, manual: newManual(c.Path)}
		slow := time.AfterFunc(timeLimit, func() {
			diag.Printf("still reading the help of %s, which will be cached; -depth 1 or single subcommands are quicker", c.name())
		})
		found = s.read(ctx, c)
		slow.Stop()
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if err := s.failure.Load(); err != nil {
			return nil, fmt.Errorf("cannot read the help of %s: %w", c.name(), *err)
		}
		if !s.partial.Load() && found.Top.Model.Confidence != helptext.Low {
			slot.save(found)
		}
	}
	return found.Top.tree(c, found.Above), nil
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

	help reading // the first help text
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
	wait.Go(func() {
		if text := s.page(ctx, c); text != "" {
			page = helptext.ParseMan(c.name(), text)
		}
	})
	n.help = s.help(ctx, c, parent)
	readings := []*helptext.Command{n.help.model}
	for _, more := range s.moreHelp(ctx, c, n.help.model) {
		readings = append(readings, more.model)
	}
	if args := n.help.model.MoreCommands; s.All && depth > 0 && args != nil {
		text, _ := s.output(ctx, c.with(args...))
		readings = append(readings, &helptext.Command{Confidence: helptext.High, Commands: helptext.Parse(c.name(), text).Commands})
	}
	wait.Wait()
	n.Model = helptext.Merge(append(readings, page)...)
	if parent != nil {
		n.inherit(parent)
	}
	if depth <= 0 {
		return n
	}
	subcommands := n.help.model.Commands
	if s.All {
		subcommands = n.Model.Commands
	}
	subcommands = slices.DeleteFunc(slices.Clone(subcommands), func(sub helptext.Subcommand) bool { return sub.Name == helpWord })
	n.Children = make([]*node, len(subcommands))
	for i, sub := range subcommands {
		wait.Go(func() { n.Children[i] = s.node(ctx, c.sub(sub.Name), n, depth-1) })
	}
	wait.Wait()
	return n
}

// inherit takes the description that the parent gives, which was written to tell
// its subcommands apart.
func (n *node) inherit(parent *node) {
	for _, sub := range parent.Model.Commands {
		if sub.Name == n.Word && sub.Description != "" {
			n.Model.Description = sub.Description
		}
	}
}
