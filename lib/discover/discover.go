// Package discover finds out what a command can do, by reading its help and its
// manual and those of its subcommands. All that it runs is sandboxed, in an
// empty folder, and what it learns is cached.
package discover

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/child"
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
