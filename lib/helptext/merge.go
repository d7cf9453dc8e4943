package helptext

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// maxFlags bounds the spellings of one option.
const maxFlags = 32

// Merge joins readings of one command, given from the most trusted to the
// least: help, fuller help, manual. Later readings add options and fill gaps.
// Where two disagree about whether an option takes a value, the value becomes
// optional, so that both forms are accepted. Nil readings are skipped, and
// none is changed.
func Merge(readings ...*Command) *Command {
	all := &Command{Confidence: Low, Positionals: []Positional{}, Commands: []Subcommand{}}
	set := newOptionSet()
	for _, c := range readings {
		if c == nil {
			continue
		}
		all.Name = cmp.Or(all.Name, c.Name)
		// A manual's first line is written as a summary; that of help is only guessed to be one.
		if all.Description == "" || c.Source == FromMan && c.Description != "" {
			all.Description = c.Description
		}
		all.EndOfOptions = all.EndOfOptions || c.EndOfOptions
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
	return !slices.ContainsFunc(parseTerms(form), func(t term) bool { return t.isFlag() && strings.HasPrefix(t.text, "--") })
}

// An optionSet gathers options so that each flag belongs to one of them.
type optionSet struct {
	options []*Option
	byFlag  map[string]*Option
}

func newOptionSet() *optionSet { return &optionSet{byFlag: map[string]*Option{}} }

// add takes in o, as a new option or as more about those that share its flags.
func (set *optionSet) add(o Option) {
	var owners []*Option
	for _, flag := range o.Flags {
		if owner := set.byFlag[flag]; owner != nil && !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	for _, owner := range owners {
		// A short flag that is known to be bare stays so beside its long name.
		if owner.Value != None || len(owners) == 1 {
			owner.absorb(o.only(func(flag string) bool { return set.byFlag[flag] == owner }))
		}
	}
	fresh := o.only(func(flag string) bool { return set.byFlag[flag] == nil })
	if len(fresh.Flags) == 0 {
		return
	}
	home := &Option{}
	if len(owners) == 1 && isAlias(o, fresh, owners[0]) {
		home = owners[0]
	} else {
		set.options = append(set.options, home)
	}
	home.absorb(fresh)
	for _, flag := range fresh.Flags {
		set.byFlag[flag] = home
	}
}

func (set *optionSet) hasLongFlag() bool {
	return slices.ContainsFunc(set.options, func(o *Option) bool { return strings.HasPrefix(o.Flags[len(o.Flags)-1], "--") })
}

// isExample reports whether o is only another text's option with a value glued
// to it, as "-Tpng" is to "-T<format>".
func (set *optionSet) isExample(o Option) bool {
	flag := o.Flags[0]
	if len(flag) < 3 || o.Value != None || o.Description != "" {
		return false
	}
	short := set.byFlag[flag[:2]]
	return short != nil && short.Source != o.Source && short.Value == Required && short.Attach[flag[:2]] == Glued
}

// isAlias reports whether the fresh flags of o can be names of owner, which
// has its other flags. Two long names that only share a letter stay apart.
func isAlias(o, fresh Option, owner *Option) bool {
	isLong := func(flag string) bool { return len(flag) > 2 }
	oneLong := !slices.ContainsFunc(fresh.Flags, isLong) || !slices.ContainsFunc(owner.Flags, isLong)
	return oneLong && (o.Value == None) == (owner.Value == None) && len(owner.Flags)+len(fresh.Flags) <= maxFlags
}

// list returns the options, each linked to the flag that undoes it.
func (set *optionSet) list() []Option {
	options := make([]Option, len(set.options))
	for i, o := range set.options {
		for _, flag := range o.Flags {
			for _, off := range negationsOf(flag) {
				if other := set.byFlag[off]; other != nil && other != o && other.Value == None && o.Negation == "" {
					o.Negation = off
				}
			}
		}
		options[i] = *o
	}
	return options
}

// only returns o with just the flags that keep approves.
func (o Option) only(keep func(flag string) bool) Option {
	o.Flags = slices.DeleteFunc(slices.Clone(o.Flags), func(flag string) bool { return !keep(flag) })
	o.Attach = maps.Clone(o.Attach)
	maps.DeleteFunc(o.Attach, func(flag string, _ Attach) bool { return !keep(flag) })
	return o
}

// absorb adds what another mention says of the same option. The result accepts
// whatever either of them does. It may keep the other's Flags and Attach.
func (o *Option) absorb(other Option) {
	if len(o.Flags) == 0 {
		*o = other
		return
	}
	for _, flag := range other.Flags {
		if !slices.Contains(o.Flags, flag) {
			o.Flags = append(o.Flags, flag)
		}
	}
	// A flag that is merely named, with no word about it, denies no value.
	merelyNamed := other.Value == None && other.Description == "" && o.Description != ""
	o.Description = cmp.Or(o.Description, other.Description)
	o.Default = cmp.Or(o.Default, other.Default)
	o.Repeatable = o.Repeatable || other.Repeatable
	o.Trailing, o.Late, o.Final = o.Trailing || other.Trailing, o.Late || other.Late, o.Final || other.Final
	switch {
	case other.Value == None:
	case o.Value == None:
		o.Attach, o.Placeholders, o.Variadic = other.Attach, other.Placeholders, other.Variadic
		o.Type, o.Choices, o.ChoicesOpen, o.AliasOf = other.Type, other.Choices, other.ChoicesOpen, ""
	default:
		o.absorbValue(other)
	}
	if o.Value != other.Value && !merelyNamed {
		o.Value = Optional
	}
}

func (o *Option) absorbValue(other Option) {
	for flag, attach := range other.Attach {
		// A value that may be left out is only recognised when it is attached.
		if old, ok := o.Attach[flag]; !ok || old == Separate && other.Value == Optional {
			o.Attach[flag] = attach
		}
	}
	if len(o.Choices) == 0 {
		o.Choices, o.ChoicesOpen = other.Choices, len(other.Choices) > 0
	} else if slices.ContainsFunc(other.Choices, func(c string) bool { return !slices.Contains(o.Choices, c) }) ||
		len(other.Choices) == 0 && other.Source == o.Source && !slices.Equal(o.Placeholders, other.Placeholders) {
		o.ChoicesOpen = true
	}
	if (o.Type == Integer || o.Type == Number) && len(other.Choices) > 0 && other.Type == String {
		o.Type = String
	}
	if len(o.Placeholders) == 1 && o.Placeholders[0] == "" {
		o.Placeholders = other.Placeholders
	}
	// The row for "--style=WORD" says more of the option than that for "--style=plain".
	if other.Source == o.Source && isKeyword(o.Placeholders[0]) && isCapitals(other.Placeholders[0]) {
		o.Placeholders, o.Description = other.Placeholders, cmp.Or(other.Description, o.Description)
	}
}
