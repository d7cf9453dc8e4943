package helptext

import (
	"slices"
	"strings"
)

func newSwitch(flag string, source Source, description string) Option {
	return Option{Flags: []string{flag}, Value: None, Type: Boolean, Source: source, Description: description}
}

// tableOptions turns rows into options.
func (d *document) tableOptions(rows []*row, st style) *optionSet {
	set := newOptionSet()
	var mentioned []Option // in descriptions, and maybe in no row
	for _, r := range rows {
		about := newAbout(r.about)
		groups := d.aliases(r, st.spellingsOf(r, about))
		if len(groups) == 1 {
			if st.negated {
				groups[0][len(groups[0])-1].take(Required, Separate, "")
			}
			groups[0] = append(groups[0], about.aliases()...)
		}
		for _, names := range groups {
			for _, o := range optionsOf(names, st) {
				o.Source = d.source
				o.infer(about, r.in, st)
				set.add(o)
				mentioned = append(mentioned, about.negations(o)...)
			}
		}
	}
	for _, o := range mentioned {
		if set.byFlag[o.Flags[0]] == nil {
			set.add(o)
		}
	}
	return set
}

// joinStacked gives stacked rows their shared description, and makes one row
// of a spec that is wrapped, or of a short flag above its long name.
func joinStacked(rows []*row) []*row {
	for i := len(rows) - 2; i >= 0; i-- {
		r, below := rows[i], rows[i+1]
		if !r.stacked {
			continue
		}
		wrapped := len(r.about) > 0
		r.about = slices.Concat(r.about, below.about)
		first, next := r.spellings[0], below.spellings[0]
		if wrapped || len(r.spellings) == 1 && first.short() && !next.short() && first.value == next.value {
			r.spellings, r.listed = append(r.spellings, below.spellings...), true
			rows[i+1] = nil
		}
	}
	return slices.DeleteFunc(rows, func(r *row) bool { return r == nil })
}

// aliases sorts the spellings of a row into the options that they name. When
// in doubt it parts them: a name taken for another's alias could not be used.
func (d *document) aliases(r *row, spellings []spelling) [][]spelling {
	shorts := 0
	for _, s := range spellings {
		if s.short() {
			shorts++
		}
	}
	// Several flags with no words of their own are a list of options, unless all show one value.
	differs := func(s spelling) bool {
		return s.value == None || !slices.Equal(s.placeholders, spellings[0].placeholders)
	}
	undescribed := len(r.about) == 0 &&
		(shorts == 0 && !r.listed || len(spellings) > 3 && (!r.listed || slices.ContainsFunc(spellings, differs)))
	respective := shorts == 0 && len(r.about) > 0 && strings.Contains(r.about[0], "respectively")
	var groups [][]spelling
	for i, s := range spellings {
		joins := i > 0 && !s.unrelated && shorts < len(spellings) && !respective &&
			d.joins(groups[len(groups)-1], spellings[i:], shorts)
		if joins && undescribed {
			joins = r.listed && spellings[i-1].short() && strings.HasPrefix(s.flag, "--")
		}
		if joins {
			groups[len(groups)-1] = append(groups[len(groups)-1], s)
		} else {
			groups = append(groups, []spelling{s})
		}
	}
	return groups
}

// joins reports whether the first of rest is another name for group.
func (d *document) joins(group, rest []spelling, shorts int) bool {
	s, last := rest[0], group[len(group)-1]
	if s.short() && last.short() && isDigit(s.flag[1]) && isDigit(last.flag[1]) { // levels
		return false
	}
	if s.short() { // unless it starts a second pair, as in "-a, --all, -n, --none"
		return !group[0].short() || last.short() || len(rest) == 1 || rest[1].short()
	}
	if slices.ContainsFunc(group, func(g spelling) bool { return negates(s.flag, g.flag) || negates(g.flag, s.flag) }) {
		return false
	}
	if last.value != None && strings.HasPrefix(last.placeholders[0], bareName(s.flag)+"=") { // "-o key=V, --key=V"
		return false
	}
	// A manual often describes related options in one breath.
	squeezed := func(s spelling) string { return strings.ReplaceAll(s.flag, "-", "") }
	return !d.manual || shorts > 0 || squeezed(s) == squeezed(last)
}

// negates reports whether off is the flag that undoes on.
func negates(off, on string) bool { return slices.Contains(negationsOf(on), off) }

func negationsOf(flag string) []string {
	name := bareName(flag)
	dashes := flag[:len(flag)-len(name)]
	if len(name) < 2 {
		return nil
	}
	if feature, ok := strings.CutPrefix(name, "with-"); ok {
		return []string{dashes + "no-" + name, dashes + "without-" + feature}
	}
	return []string{dashes + "no-" + name, dashes + "no" + name, dashes + "no_" + name}
}

// optionsOf makes an option of the names in one row. A value shown for one
// name holds for all, except for short flags that evidently take none: those
// make a second option.
func optionsOf(names []spelling, st style) []Option {
	i := slices.IndexFunc(names, func(s spelling) bool { return s.value != None && !s.short() })
	if i < 0 {
		i = max(0, slices.IndexFunc(names, func(s spelling) bool { return s.value != None }))
	}
	shown := names[i]
	at := slices.IndexFunc(names, func(s spelling) bool { return st.valued[s.flag] != "" })
	if shown.value == None && at > 0 && names[0].short() {
		// Another row gives the long name a value, which the letter cannot take.
		letter := names[0].option()
		letter.AliasOf = names[at].flag
		return append(optionsOf(names[1:], st), letter)
	}
	shortShown := slices.ContainsFunc(names, func(s spelling) bool { return s.value != None && s.short() })
	// As in "-p, --style=plain", where -p stands for the flag with that one value.
	fixed := shown.value != None && st.varied[shown.flag] && shown.showsLiteral()
	shortsAreBare := shortShown || fixed || shown.value == Optional && shown.attach == Equals

	var valued, bare Option
	for _, s := range names {
		switch {
		case s.value != None || shown.value == None || s.flag == shown.flag:
		case s.short() && shortsAreBare, fixed && !strings.HasPrefix(s.flag, "--"):
			bare.absorb(s.option())
			continue
		default:
			s.value, s.placeholders, s.attach = shown.value, shown.placeholders, Separate
			if shown.attach == Equals && (strings.HasPrefix(s.flag, "--") || shown.value == Optional) {
				s.attach = Equals
			}
		}
		valued.absorb(s.option())
	}
	if len(bare.Flags) == 0 {
		return []Option{valued}
	}
	if valued.Value == Optional && !fixed {
		bare.AliasOf = shown.flag
	}
	return []Option{valued, bare}
}

// showsLiteral reports whether the placeholder may be a value itself.
func (s spelling) showsLiteral() bool {
	w := s.placeholders[0]
	return isKeyword(strings.ReplaceAll(w, ",", "-")) && (s.attach == Equals || !isValueNoun(w))
}

// option is what the spelling alone says.
func (s spelling) option() Option {
	if s.negative {
		s = spelling{flag: s.flag, value: None}
	}
	o := Option{
		Flags: []string{s.flag}, Value: s.value, Type: Boolean,
		Variadic: s.variadic, Repeatable: s.repeatable, Default: s.preset,
	}
	if s.value != None {
		o.Type, o.Attach, o.Placeholders = String, map[string]Attach{s.flag: s.attach}, slices.Clone(s.placeholders)
	}
	return o
}
