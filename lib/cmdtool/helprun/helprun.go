// Package helprun finds out what a command can do, by running it for its help and
// rendering its manual. All that it runs is sandboxed, in an empty folder, and
// what it learns is cached.
//
// Start with [Reader.Read], which reads one command. The caller decides which
// subcommands to read, and when.
package helprun

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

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
			c.Words[i], err = filepath.Abs(word)
			if err != nil {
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

// Sub returns the command with one more word.
func (c Command) Sub(word string) Command {
	return Command{Words: append(slices.Clip(c.Words), word), Path: c.Path}
}

// Prefix returns the command with only its first n words.
func (c Command) Prefix(n int) Command { return Command{Words: c.Words[:n:n], Path: c.Path} }

// MayBeSubcommand reports whether the last word could select a subcommand of the
// words before it. An interpreter is no parent of its script.
func (c Command) MayBeSubcommand() bool {
	n := len(c.Words)
	return n > 1 && !filepath.IsAbs(c.last()) && !isFlag(c.last()) && !isFlag(c.Words[n-2])
}

func (c Command) last() string { return c.Words[len(c.Words)-1] }

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

// Options say how much to read.
type Options struct {
	Depth int  // levels of subcommands below the command
	All   bool // also the subcommands that only the manual or fuller help lists
	NoMan bool
}

// Help is what was learnt of one command. It does not change once it is returned.
type Help struct {
	// Command is the one whose help this is. It lacks the Fixed words.
	Command Command
	// Fixed is the number of words at the end of the command that was asked for
	// which are only arguments, as "test" is in "make test".
	Fixed int
	Model *helptext.Command
	// Subcommands are all that any text lists. The First of them are those of the
	// first help, which are the common ones.
	Subcommands []helptext.Subcommand
	First       int
	// Disowned reports that the parent has no such subcommand, though it lists the word.
	Disowned bool
	// Complaint says what went wrong, if the help could not be read and the cause is known.
	Complaint string
	// Text is the first help, if that could be read.
	Text string
	// Identity stands for this version of the program, in the cache of its subcommands.
	Identity string
	// Took is how long one run for help takes. It is 0 if none was made.
	Took time.Duration `json:"-"`
}

// Unread returns the Help of a command of which nothing is known.
func Unread(c Command) *Help { return &Help{Command: c, Model: helptext.Parse(c.name(), "")} }

// Lists reports whether word is the name of a subcommand. A nil Help has none.
func (h *Help) Lists(word string) bool {
	return h != nil && slices.ContainsFunc(h.Subcommands, func(sub helptext.Subcommand) bool {
		return sub.Name == word
	})
}

// FromFiles reads a command's saved help and rendered manual, and runs nothing.
// Either path may be empty.
func FromFiles(c Command, helpFile, manFile string) (*Help, error) {
	help, err := readText(helpFile)
	if err != nil {
		return nil, err
	}
	page, err := readText(manFile)
	if err != nil {
		return nil, err
	}
	return &Help{Command: c, Model: helptext.Merge(helptext.Parse(c.name(), help), parsePage(c, page))}, nil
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
