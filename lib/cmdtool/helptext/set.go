package helptext

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// maxFlags bounds the spellings of one option.
const maxFlags = 32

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
		// A short flag that is known to be bare stays so beside its long name. A run of
		// letters in a usage line is no such knowledge: BSD grep has its -d in one.
		if owner.Value != None || len(owners) == 1 || owner.Description == "" && o.Description != "" {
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

// addUnknown takes in those of options that share no flag with one of the set.
func (set *optionSet) addUnknown(options []Option) {
	for _, o := range options {
		if !slices.ContainsFunc(o.Flags, func(flag string) bool { return set.byFlag[flag] != nil }) {
			set.add(o)
		}
	}
}

func (set *optionSet) hasLongFlag() bool {
	isLong := func(o *Option) bool { return strings.HasPrefix(o.Flags[len(o.Flags)-1], "--") }
	return slices.ContainsFunc(set.options, isLong)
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
	if len(o.Attach) == 0 { // as of -q, where only --quiet takes a number
		o.dropValue()
	}
	return o
}

func (o *Option) dropValue() {
	o.Value, o.Type, o.Attach, o.Placeholders = None, Boolean, nil, nil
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
	if o.Value == None && o.Description == "" && other.Description != "" {
		o.Value = other.Value // and likewise if it came first
	}
	o.Description = cmp.Or(o.Description, other.Description)
	o.Default = cmp.Or(o.Default, other.Default)
	o.Repeatable = o.Repeatable || other.Repeatable
	o.Trailing, o.Late, o.Final = o.Trailing || other.Trailing, o.Late || other.Late, o.Final || other.Final
	o.Ordered, o.Mentions = o.Ordered || other.Ordered, max(o.Mentions, other.Mentions)
	switch {
	case other.Value == None:
	case len(o.Attach) == 0:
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
