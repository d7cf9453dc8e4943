// Package helprun finds out what a command can do, by reading its help and its
// manual and those of its subcommands. All that it runs is sandboxed, in an
// empty folder, and what it learns is cached.
package helprun

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/internal/text"
	"mcpipe/lib/internal/textfile"
	"mcpipe/lib/transport/child"
)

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
// is the path of a file. No shell has seen it, so a word may be in quotes, or start with ~.
func Split(command string) []string {
	if whole := textfile.Expand(command); isScript(whole) || strings.TrimSpace(whole) == "" {
		return []string{whole}
	}
	words, err := text.SplitCommand(command, runtime.GOOS != "windows")
	if err != nil { // a lone apostrophe is part of its word
		words = strings.Fields(command)
	}
	for i, word := range words {
		words[i] = textfile.Expand(word)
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
	// Complaint says what went wrong, if the help of a tree's top could not be read and that is known.
	Complaint string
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

// Unread returns the tree of a command of which nothing is known.
func Unread(c Command) *Tree { return leaf(c, helptext.Parse(c.name(), "")) }

func leaf(c Command, model *helptext.Command) *Tree {
	return &Tree{Command: c, Models: append(make([]*helptext.Command, len(c.Words)-1), model)}
}

// FromFiles reads a command's saved help and rendered manual, and runs nothing.
// Either path may be empty.
func FromFiles(words []string, helpFile, manFile string) (*Tree, error) {
	c := Command{Words: words, Path: words[0]}
	help, err := readText(helpFile)
	if err != nil {
		return nil, err
	}
	page, err := readText(manFile)
	if err != nil {
		return nil, err
	}
	return leaf(c, helptext.Merge(helptext.Parse(c.name(), help), parsePage(c, page))), nil
}

func readText(file string) (string, error) {
	if file == "" {
		return "", nil
	}
	text, err := textfile.Read(file)
	if err != nil {
		return "", err
	}
	if err := helptext.CheckSize(string(text)); err != nil {
		return "", fmt.Errorf("%s is %w", file, err)
	}
	return string(text), nil
}

// parsePage returns nil if there is no page.
func parsePage(c Command, text string) *helptext.Command {
	if text == "" {
		return nil
	}
	return helptext.ParseMan(c.name(), text)
}
