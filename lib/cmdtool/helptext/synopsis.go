package helptext

import (
	"slices"
	"strings"
	"unicode"
)

// A synopsis is what the usage forms say, read in the light of the tables.
type synopsis struct {
	table *optionSet
	style style

	options      []mention
	forms        [][]operand
	scopes       []Scope
	endOfOptions bool
	interleaved  bool
	// namesOptions reports that a form has a placeholder such as "[OPTIONS]".
	namesOptions bool
	// gnu reports that it is written as the GNU standards have it.
	gnu bool

	clustered map[[2]string]bool // the flags seen in clusters, each with its under

	// Of the form being read:
	scoping     string // the placeholder for options that the latest scope has
	afterDashes bool   // "--" stands before the next operand
	placed      int    // the operands so far
	among       bool   // a placeholder for options has followed one of them
	under       string // the first operand, if it cannot be left out
}

// A mention is an option as a usage form shows it.
type mention struct {
	names []spelling
	// enclosed reports that brackets hold just the flag and its value.
	enclosed bool
	// clustered reports that it stands in a run of letters, and so has no value.
	clustered bool
	// under is the word before it that may be a subcommand, whose option it then is.
	under string
}

// An operand is a word of a usage form that is neither a flag nor a value.
type operand struct {
	text                           string
	optional, repeats, afterDashes bool
	needsPrevious                  bool
	choices                        []string
}

// context is what the enclosing groups say of a term.
type context struct{ enclosed, optional, repeats, alternative bool }

func readSynopsis(forms [][]term, table *optionSet, st style) *synopsis {
	s := &synopsis{table: table, style: st, clustered: map[[2]string]bool{}}
	s.style.wordFlags = st.wordFlags || len(table.options) == 0 && hasWordFlags(forms)
	for _, terms := range forms {
		s.afterDashes, s.under, s.scoping, s.placed, s.among = false, "", "", 0, false
		s.forms = append(s.forms, s.sequence(terms, context{}))
	}
	return s
}

// readFragments records the options in pieces of usage that are no whole form.
func (s *synopsis) readFragments(fragments [][]term) {
	s.under = ""
	for _, terms := range fragments {
		s.sequence(terms, context{})
	}
}

// sequence records the options among terms, and returns the operands.
func (s *synopsis) sequence(terms []term, ctx context) []operand {
	var operands []operand
	present := false // the latest operand is there whenever the rest of terms is
	for i := 0; i < len(terms); i++ {
		t, before := terms[i], len(operands)
		switch {
		case t.text == "--" || t.text == "[--]":
			s.endOfOptions, s.afterDashes = true, true
		case t.standsForOptions():
			s.namesOptions = true
			s.gnu = s.gnu || t.isGNUOptions() && s.table.hasLongFlag()
			isOwn := oneOf(snakeCase(t.text), "option options") // and not those of a verb
			s.among = s.among || isOwn && (s.placed > 0 || ctx.repeats && ctx.alternative)
			s.noteScope(terms[i:], ctx)
		case t.onlyFlags():
			i += s.flags(t, terms[i+1:], ctx, i == 0)
		case len(operands) > 0 && s.lateList(t):
		case t.group != nil:
			operands = append(operands, s.group(t, ctx)...)
		case s.isAssignment(t.text):
		case namesOperand(t.text):
			operands = append(operands, operand{
				text: t.text, optional: ctx.optional, repeats: ctx.repeats || t.repeats, afterDashes: s.afterDashes,
			})
			s.interleaved = s.interleaved || s.among && !s.afterDashes
			s.afterDashes = false
			s.placed++
			if s.under == "" && !ctx.optional {
				s.under = t.text
			}
		}
		if len(operands) > before {
			// Two plain words in brackets may be one name, as in "[tty device]".
			operands[before].needsPrevious = present && (t.group != nil || !ctx.optional)
			present = t.group == nil
		}
	}
	return operands
}

// namesOperand rules out punctuation, and switches that start with a plus.
func namesOperand(w string) bool {
	return strings.ContainsFunc(w, unicode.IsLetter) && w[0] != '-' && (w[0] != '+' || isCapitals(w) && len(w) > 2)
}

// isAssignment reports whether w shows a key=value operand that the table explains.
func (s *synopsis) isAssignment(w string) bool {
	key, _, ok := strings.Cut(w, "=")
	return ok && s.table.byFlag[key] != nil
}

// group reads a group. Of alternatives, the one with most operands speaks for all.
func (s *synopsis) group(t term, ctx context) []operand {
	// In "[a | b ...]" the ellipsis is meant for both.
	last := t.group[len(t.group)-1]
	repeats := t.repeats || t.offersOptions() && len(last) > 0 && last[len(last)-1].repeats
	ctx = context{
		enclosed: true, optional: ctx.optional || t.optional, repeats: ctx.repeats || repeats,
		alternative: t.offersOptions(),
	}
	if values, _ := choicesIn(t.text); values != nil && !t.hasFlag() && !ctx.alternative {
		return []operand{{text: t.text, optional: ctx.optional, repeats: ctx.repeats, choices: values}}
	}
	if name, ok := t.phrase(); ok && name == "" {
		return nil
	} else if ok {
		return []operand{{text: name, optional: ctx.optional, repeats: ctx.repeats || last[len(last)-1].repeats}}
	}
	if t.listsValues() {
		t.group = t.group[:1]
	}
	var best []operand
	fewest := -1
	for _, terms := range t.group {
		operands := s.sequence(terms, ctx)
		if len(operands) > len(best) {
			best = operands
		}
		if fewest < 0 || len(operands) < fewest {
			fewest = len(operands)
		}
	}
	for i := range best {
		best[i].optional = best[i].optional || i >= fewest
		best[i].needsPrevious = best[i].needsPrevious && len(t.group) == 1
	}
	return best
}

// phrase returns the text of a group such as "[input file]" that names one
// thing, or "" for one that is only a remark.
func (t term) phrase() (string, bool) {
	if len(t.group) != 1 || len(t.group[0]) < 2 {
		return "", false
	}
	words := t.group[0]
	plain := !slices.ContainsFunc(words, func(w term) bool { return !isLiteral(w.text) })
	if plain && slices.ContainsFunc(words, func(w term) bool { return oneOf(w.text, functionWords) }) {
		at := slices.IndexFunc(words, func(w term) bool { return oneOf(w.text, pathNouns) })
		if at < 0 {
			return "", true
		}
		return words[at].text, true
	}
	first, last := strings.ToLower(words[0].text), strings.ToLower(words[len(words)-1].text)
	isNoun := oneOf(last, pathNouns+" name") || strings.HasSuffix(last, "s") && !mentions(last, "args arguments")
	return t.text, plain && stem(first) != stem(last) && isNoun && !isCommandNoun(first)
}

// offersOptions reports whether t is a choice between options and an operand, as in "[option | image]".
func (t term) offersOptions() bool {
	return len(t.group) == 2 && len(t.group[0]) == 1 && t.group[0][0].standsForOptions() && !t.hasFlag()
}

// listsValues reports whether t reads "[-t one | two | three]".
func (t term) listsValues() bool {
	return len(t.group) > 2 && len(t.group[0]) == 2 && t.group[0][0].isFlag() &&
		!slices.ContainsFunc(t.group[1:], func(terms []term) bool {
			return len(terms) != 1 || !isKeyword(terms[0].text)
		})
}

// flags records the flag, or choice of flags, t. It returns how many of the
// terms that follow are its value.
func (s *synopsis) flags(t term, following []term, ctx context, leads bool) int {
	choices := t.group
	if choices == nil {
		choices = [][]term{{t}}
	}
	used, before := 0, len(s.options)
	for _, choice := range choices {
		if choice[0].aliases {
			used = max(used, s.flags(choice[0], following, ctx, leads))
			continue
		}
		hasValue := len(following) > 0 && ctx.enclosed && following[0].group == nil && !following[0].isFlag()
		spellings, clustered := s.spell(choice[0].text, hasValue)
		for _, sp := range spellings {
			if clustered && !s.firstInCluster(sp.flag) {
				continue
			}
			n := 0
			if !clustered && sp.value == None {
				n = s.valueWords(sp.flag, following, ctx.enclosed && leads)
			}
			for _, value := range following[:n] {
				if oneOf(value.text, functionWords) && sp.value != None { // the rest of a phrase
					break
				}
				sp.addWord(value.text)
				sp.repeatable = sp.repeatable || value.repeats
			}
			sp.repeatable = sp.repeatable || t.repeats || ctx.repeats && leads && n == len(following)
			s.options = append(s.options,
				mention{[]spelling{sp}, ctx.enclosed && leads && n == len(following), clustered, s.under})
			used = max(used, n)
		}
	}
	if t.aliases && len(s.options) > before+1 {
		s.options[before].names = append(s.options[before].names, s.options[before+1].names...)
		s.options = slices.Delete(s.options, before+1, before+2)
	}
	return used
}

// valueWords counts the terms that are the value of flag.
func (s *synopsis) valueWords(flag string, following []term, enclosed bool) int {
	n := 0
	for n < len(following) && !following[n].hasFlag() && !following[n].standsForOptions() &&
		!oneOf(following[n].text, "-- [--]") {
		n++
	}
	known := s.table.byFlag[flag]
	switch {
	case len(following) == 1 && enclosed && following[0].standsForOptions():
		return 1
	case n == 0:
		return 0
	case enclosed && n == len(following) && n <= maxPhrase &&
		(known == nil || known.Value != None || n == 1 && !following[0].optional):
		return n
	case known != nil && known.Value == Required:
		return min(n, len(known.Placeholders))
	case known != nil || following[0].optional || following[0].repeats:
		return 0
	}
	return 1
}

// isPlaceholder reports whether a flag that only the usage shows stands for any
// option, as "-opts" and "--key=value" do.
func isPlaceholder(o Option) bool {
	name := strings.ToLower(bareName(o.Flags[0]))
	isPair := oneOf(name, "key name") && len(o.Placeholders) == 1 && oneOf(nounOf(o.Placeholders[0]), "value val")
	return len(o.Flags) == 1 && (isPair || oneOf(name, "option options opts flag flags switches"))
}

// addTo adds the options that only the usage shows. The tables know best of
// the others, except that they may leave out a value.
func (s *synopsis) addTo(set *optionSet, source Source, commands map[string]bool) {
	listed := make(map[string]bool, len(set.byFlag))
	for flag := range set.byFlag {
		listed[flag] = true
	}
	for _, m := range s.options {
		if commands[m.under] {
			continue
		}
		for _, o := range optionsOf(m.names, s.style) {
			o.Source = source
			o.infer(about{}, &section{}, style{explained: s.style.explained})
			at := slices.IndexFunc(o.Flags, func(flag string) bool { return listed[flag] })
			if at < 0 {
				if !isPlaceholder(o) {
					set.add(o)
				}
				continue
			}
			known := set.byFlag[o.Flags[at]]
			known.Repeatable = known.Repeatable || o.Repeatable && !known.Variadic
			guessed := known.Value == Optional && known.Attach[o.Flags[at]] == Separate && known.Placeholders[0] == ""
			switch {
			case m.clustered && guessed:
				known.dropValue() // the value was only guessed from words such as "The number of lines"
			case m.clustered && source == FromMan && len(known.Flags) == 1 && known.Attach[known.Flags[0]] == Separate:
				known.Value = Optional // a manual's row may be about a built-in command's flag
			}
			if m.enclosed && known.Value == None && known.AliasOf == "" && o.Value != None ||
				known.Value == o.Value && len(o.Flags) > 1 {
				set.add(o)
			}
		}
	}
}
