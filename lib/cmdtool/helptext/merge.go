package helptext

import (
	"cmp"
	"slices"
	"strings"
)

// Merge joins readings of one command, given from the most trusted to the
// least: help, fuller help, manual, topics. Later readings add options and fill gaps.
// Where two disagree about whether an option takes a value, the value becomes
// optional, so that both forms are accepted. A topic is mostly about something
// else, so it only adds options. Nil readings are skipped, and none is changed.
func Merge(readings ...*Command) *Command {
	all := &Command{Confidence: Low, Positionals: []Positional{}, Commands: []Subcommand{}}
	set := newOptionSet()
	for _, c := range readings {
		if c == nil {
			continue
		}
		if c.Source == FromTopic {
			set.addUnknown(c.Options)
			if len(all.Usage) == 0 && len(all.Commands) == 0 { // the first help only names the topics
				all.absorbUsage(c)
			}
			if all.Confidence == Low && c.Confidence != Low {
				all.Confidence = Medium
			}
			continue
		}
		all.Name = cmp.Or(all.Name, c.Name)
		// A manual's first line is written as a summary; that of help is only guessed to be one.
		if all.Description == "" || c.Source == FromMan && c.Description != "" {
			all.Description = c.Description
		}
		all.EndOfOptions, all.Levels = all.EndOfOptions || c.EndOfOptions, all.Levels || c.Levels
		all.Interleaved, all.AnswersWith1 = all.Interleaved || c.Interleaved, all.AnswersWith1 || c.AnswersWith1
		if all.Confidence == Low {
			all.Refused = all.Refused || c.Refused
		}
		if all.Confidence == Low || c.Confidence == High {
			all.Confidence = c.Confidence
		}
		all.absorbUsage(c)
		if len(all.Commands) == 0 && (len(all.Positionals) == 0 || len(set.options) == 0) {
			all.Commands = append(all.Commands, c.Commands...)
		}
		if all.MoreHelp == nil {
			all.MoreHelp = c.MoreHelp
		}
		if all.Topics == nil {
			all.Topics = c.Topics
		}
		if all.MoreCommands == nil {
			all.MoreCommands = c.MoreCommands
		}
		for _, o := range c.Options {
			if !set.isExample(o) {
				set.add(o)
			}
		}
	}
	all.Options = set.list()
	return all
}

// absorbUsage takes the operands of the first reading that shows the command's
// ordinary use, and lets later readings supply or loosen them.
func (c *Command) absorbUsage(other *Command) {
	unknown := len(c.Usage) == 0 && len(c.Positionals) == 0
	ordinary := slices.ContainsFunc(other.Usage, isOrdinaryUse)
	switch {
	case unknown || ordinary && !slices.ContainsFunc(c.Usage, isOrdinaryUse):
		c.Usage, c.Scopes = other.Usage, other.Scopes
		c.Positionals = append([]Positional{}, other.Positionals...)
	case len(c.Positionals) == 0 && len(c.Commands) == 0:
		c.Positionals = append(c.Positionals, other.Positionals...)
		widen(c.Positionals, nil) // the earlier reading does without them
	case ordinary && len(other.Positionals) > 0:
		widen(c.Positionals, other.Positionals)
	}
}

// isOrdinaryUse reports whether a usage form is not that of a mode which a flag selects.
func isOrdinaryUse(form string) bool {
	selectsMode := func(t term) bool { return t.isFlag() && strings.HasPrefix(t.text, "--") }
	return !slices.ContainsFunc(parseTerms(form), selectsMode)
}
