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
}

// parseTerms reads a sequence. One with bars in it becomes a single group,
// except at the top, where a bar parts only its two neighbours.
func parseTerms(text string, depth int) []term {
	alternatives := parseAlternatives(text, depth)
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
	for _, w := range splitWords(strings.ReplaceAll(text, "][-", "] [-")) {
		terms := &alternatives[len(alternatives)-1]
		switch {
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

func parseTerm(w string, depth int) term {
	var t term
	for _, mark := range []string{ellipsis, "..", "[...]", "*"} {
		if name, ok := strings.CutSuffix(w, mark); ok && name != "" && !strings.HasSuffix(name, ",") {
			w, t.repeats = name, true
		}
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
		if len(terms) != 1 || !terms[0].isFlag() {
			return false
		}
	}
	return t.isFlag() || t.group != nil && !t.optional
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
	return oneOf(name[strings.LastIndexByte(name, '_')+1:], "option options opts opt flag flags switches")
}

// snakeCase makes a name of a placeholder.
func snakeCase(placeholder string) string {
	var parts []string
	for part := range terms(strings.ToLower(strings.Replace(strings.Replace(placeholder, "(s)", "s", 1), "(S)", "s", 1))) {
		parts = append(parts, part)
	}
	return strings.Join(parts, "_")
}
