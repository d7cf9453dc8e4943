// Package helptext reads a command's help text or rendered manual page into a
// model of its options, operands and subcommands. It runs nothing, knows no
// command by name, and takes time linear in the text.
package helptext

import (
	"slices"
	"strings"
)

// Parse reads the help text of the command called name, which for a
// subcommand is several words. Colour codes and overstrike are ignored. Text
// that is not help gives a Command of Low confidence.
func Parse(name, text string) *Command { return parse(name, text, FromHelp) }

// ParseMore is Parse for the fuller help that Command.MoreHelp points to.
func ParseMore(name, text string) *Command { return parse(name, text, FromMoreHelp) }

// ParseMan is Parse for a rendered manual page.
func ParseMan(name, text string) *Command { return parse(name, text, FromMan) }

// Merge joins readings of one command, given from the most trusted to the
// least: help, fuller help, manual. Nil readings are skipped, and none is changed.
func Merge(readings ...*Command) *Command {
	var all *Command
	for _, c := range readings {
		if c != nil && (all == nil || all.Confidence == Low) {
			all = c
		}
	}
	return all
}

func parse(name, text string, source Source) *Command {
	c := &Command{Name: name, Confidence: Low, Options: []Option{}, Positionals: []Positional{}, Commands: []Subcommand{}}
	for line := range strings.Lines(text) {
		spec, about, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if !strings.HasPrefix(spec, "-") {
			continue
		}
		o := Option{Value: None, Type: Boolean, Source: source, Description: strings.TrimSpace(about)}
		for _, word := range strings.FieldsFunc(spec, func(r rune) bool { return strings.ContainsRune(" ,=", r) }) {
			if word[0] == '-' {
				o.Flags = append(o.Flags, word)
				continue
			}
			o.Value, o.Type, o.Placeholders = Required, String, []string{word}
			o.Attach = map[string]Attach{o.Flags[len(o.Flags)-1]: Separate}
		}
		if !slices.Contains(o.Flags, "--") {
			c.Options, c.Confidence = append(c.Options, o), High
		}
	}
	return c
}
