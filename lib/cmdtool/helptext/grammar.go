package helptext

import "strings"

// maxNesting bounds the depth of brackets in a usage form.
const maxNesting = 8

// A term is one element of a usage form: a word, or a group in brackets.
type term struct {
	text     string   // as written, without a final ellipsis
	group    [][]term // the alternatives in a group; nil for a word
	optional bool
	repeats  bool
	aliases  bool // the alternatives are names of one option
}

// parseTerms reads a form. A bar outside brackets offers what follows it in
// place of the one term before it.
func parseTerms(text string) []term {
	alternatives := parseAlternatives(text, 0)
	terms := alternatives[0]
	for _, next := range alternatives[1:] {
		if len(terms) == 0 || len(next) == 0 {
			terms = append(terms, next...)
			continue
		}
		last := &terms[len(terms)-1]
		if last.group == nil {
			*last = term{text: last.text, group: [][]term{{*last}}}
		}
		last.group = append(last.group, next)
	}
	return terms
}

func parseAlternatives(text string, depth int) [][]term {
	alternatives := [][]term{nil}
	words := splitWords(strings.ReplaceAll(text, "][-", "] [-"))
	for i := 0; i < len(words); i++ {
		w, terms := words[i], &alternatives[len(alternatives)-1]
		switch {
		case namesTwice(words[i:]):
			names := [][]term{{parseTerm(w.text, depth)}, {parseTerm(words[i+2].text, depth)}}
			*terms = append(*terms, term{text: w.text, group: names, aliases: true})
			i += 2
		case i+1 < len(words) && quotesPair(w.text, words[i+1].text):
			*terms = append(*terms, term{text: w.text + " " + words[i+1].text})
			i++
		case w.text == "|" || w.text == "or" && depth > 0:
			alternatives = append(alternatives, nil)
		case oneOf(w.text, "... [...] .. ....") && len(*terms) > 0:
			(*terms)[len(*terms)-1].repeats = true
		case !oneOf(w.text, `, \ /`):
			*terms = append(*terms, parseTerm(w.text, depth))
		}
	}
	return alternatives
}

// quotesPair reports whether two words are quoted as one.
func quotesPair(first, second string) bool {
	return first[0] == '\'' && strings.Count(first, "'") == 1 && strings.HasSuffix(second, "'")
}

// namesTwice reports whether words start with a short flag and its long name,
// as in "-o|--output" and "-p | --paginate".
func namesTwice(words []word) bool {
	if len(words) < 3 || !oneOf(words[1].text, "| , /") {
		return false
	}
	short, long := words[0].text, words[2].text
	tight := words[1].at == words[0].at+len(short)
	if len(long) == 2 {
		short, long = long, short
	}
	return len(short) == 2 && startsWithFlag(short) && startsWithFlag(long) && long[1] == '-' &&
		(tight || strings.EqualFold(short[1:], long[2:3]))
}

func parseTerm(w string, depth int) term {
	var t term
	for _, mark := range []string{ellipsis, "..", "[...]", "*"} {
		if name, ok := strings.CutSuffix(w, mark); ok && name != "" && !strings.HasSuffix(name, ",") {
			w, t.repeats = name, !strings.Contains(name, "[,") // "MODE[,MODE]..." is still one word
		}
	}
	if letters, bracket := unwrap(strings.TrimPrefix(w, "-")); w[0] == '-' && bracket == '[' && isLiteral(letters) {
		w = "-" + letters
	}
	t.text = w
	inner, bracket := unwrap(w)
	if bracket != 0 && (bracket != '<' || startsWithFlag(inner)) && depth < maxNesting {
		t.group, t.optional = parseAlternatives(inner, depth+1), bracket == '['
	}
	return t
}

func (t term) isFlag() bool { return t.group == nil && startsWithFlag(t.text) }

// hasFlag reports whether the term is a flag or has one at any depth.
func (t term) hasFlag() bool {
	for _, terms := range t.group {
		for _, inner := range terms {
			if inner.hasFlag() {
				return true
			}
		}
	}
	return t.isFlag()
}

// onlyFlags reports whether t is a flag or a choice of them, as in "(-c | -C)".
func (t term) onlyFlags() bool {
	for _, terms := range t.group {
		if len(terms) != 1 || !terms[0].isFlag() && !terms[0].aliases {
			return false
		}
	}
	return t.isFlag() || t.group != nil && !t.optional
}

// isAside reports whether t is a remark in round brackets, such as "(same as X)".
func (t term) isAside() bool {
	return len(t.group) == 1 && t.text[0] == '(' && len(t.group[0]) > 2 &&
		(isKeyword(t.group[0][0].text) && oneOf(t.group[0][1].text, functionWords+" as") || t.group[0][0].text == "See")
}

// leadsWith reports whether t is the word w, or a group that opens with it.
func (t term) leadsWith(w string) bool {
	return t.text == w || len(t.group) == 1 && len(t.group[0]) > 0 && t.group[0][0].text == w
}

// afterLead returns what follows the word that t leads with.
func (t term) afterLead() []term {
	if len(t.group) != 1 || len(t.group[0]) == 0 {
		return nil
	}
	return t.group[0][1:]
}

// standsForOptions reports whether t is a placeholder such as "[OPTIONS]".
func (t term) standsForOptions() bool {
	if hasAnyPrefix(strings.TrimLeft(t.text, "[-"), "OPTIONS", "options]") {
		return true
	}
	if len(t.group) > 1 || strings.ContainsAny(strings.Trim(t.text, "[]<>. "), "[<=|") || t.hasFlag() {
		return false
	}
	name, _, _ := strings.Cut(t.text, ";")
	name = snakeCase(name)
	return strings.HasSuffix(name, "opts") ||
		oneOf(name[strings.LastIndexByte(name, '_')+1:], "option options opt flag flags switches")
}

// isGNUOptions reports whether t stands for the options in the way of programs
// that follow the GNU standards.
func (t term) isGNUOptions() bool {
	return oneOf(t.text, "OPTION [OPTION] [OPTION...]") || t.text == "[option]" && t.repeats
}
