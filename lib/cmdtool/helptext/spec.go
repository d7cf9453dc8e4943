package helptext

import (
	"slices"
	"strings"
)

const (
	// maxSpec bounds the part of a line in which flags are looked for.
	maxSpec = 600
	// maxPhrase is the most plain words that can name a value.
	maxPhrase = 3
	// functionWords hold sentences together, and never start a placeholder.
	functionWords = "is are was were be been and or the an of to in on for with by as at if that this it its " +
		"will can may must not does has have which when then instead also but so without"
)

// A spec is the part of a table row that shows flags, as in
// "-o FILE, --output=FILE".
type spec struct {
	spellings []spelling
	// rest is the text from the first word that is not part of the spec.
	rest string
	// listed reports that punctuation stands between the flags.
	listed bool
	// unfinished reports that a comma ends the spec, which goes on in the next line.
	unfinished bool
}

// specReader reads a spec from left to right.
type specReader struct {
	spec
	words   []word
	phrase  int    // the most plain words to take for a placeholder
	current int    // the spellings from here on came from the latest flag word
	joint   string // the separator since that word
}

// parseSpec reads flags and placeholders from the start of text. Words that
// nothing marks as placeholders are taken for one only when at most phrase of
// them lie before the next flag or the end.
func parseSpec(text string, phrase int) spec {
	r := specReader{words: splitWords(trimColon(clip(text, maxSpec))), phrase: phrase}
	for len(r.words) > 0 {
		n := r.next()
		if n == 0 {
			r.rest = text[r.words[0].at:]
			break
		}
		r.words = r.words[n:]
	}
	r.unfinished = r.joint == ","
	return r.spec
}

func trimColon(s string) string { return strings.TrimSuffix(s, ":") }

// complete reports whether the whole text was flags and placeholders.
func (s spec) complete() bool { return len(s.spellings) > 0 && s.rest == "" }

// next reads from the next word on, and returns how many words it used.
func (r *specReader) next() int {
	w := r.words[0].text
	inner, bracket := unwrap(w)
	switch {
	case startsWithFlag(w):
		return r.flag(w)
	case isSeparator(w) && (len(r.words) == 1 && oneOf(w, ", |") || opensFlag(r.peek(1)) || isSeparator(r.peek(1))):
		r.joint, r.listed = w, true
		return 1
	case opensFlag(w):
		return r.aside(inner)
	case r.current == len(r.spellings):
		return 0
	case isDots(w) || w == "-" && r.isRange():
		return r.dots(w)
	case bracket == '(' && !looksLikePlaceholder(w):
		return r.note(inner)
	case endsWords(w) && r.last().value != None:
		r.last().variadic = true
		return 1
	case w == "=" && looksLikePlaceholder(r.peek(1)):
		r.addWord(w + r.peek(1))
		return 2
	case looksLikePlaceholder(w):
		return r.placeholder(w)
	}
	return r.plainWords()
}

// endsWords reports whether w is a literal that closes a list of words.
func endsWords(w string) bool { return oneOf(w, "; {} +") }

func isDots(w string) bool { return strings.Trim(w, ".") == "" }

func isSeparator(w string) bool { return oneOf(w, ", | / or and") }

// opensFlag reports whether w is a flag, in brackets or not.
func opensFlag(w string) bool {
	inner, bracket := unwrap(w)
	return startsWithFlag(inner) && bracket != '<'
}

func (r *specReader) peek(n int) string {
	if n < len(r.words) {
		return r.words[n].text
	}
	return ""
}

func (r *specReader) last() *spelling { return &r.spellings[len(r.spellings)-1] }

func (r *specReader) flag(w string) int {
	found, ok := parseFlag(w)
	if !ok {
		return 0
	}
	if len(found) > 0 && len(r.spellings) > 0 {
		opposite := r.joint == "/" && !r.last().short() && !found[0].short()
		found[0].unrelated = opposite || r.joint == "and" || r.joint == "|" && r.last().short() == found[0].short()
	}
	r.current, r.joint = len(r.spellings), ""
	r.spellings = append(r.spellings, found...)
	return 1
}

// aside reads flags in brackets: other names, or the same one again.
func (r *specReader) aside(inner string) int {
	within := parseSpec(inner, 1)
	if !within.complete() {
		return 0
	}
	r.current, r.listed = len(r.spellings), true
	for _, s := range within.spellings {
		if i := slices.IndexFunc(r.spellings, func(old spelling) bool { return old.flag == s.flag }); i >= 0 {
			r.spellings[i].repeatable = true
		} else {
			r.spellings = append(r.spellings, s)
		}
	}
	return 1
}

// isRange reports whether the next word stands between two digit flags.
func (r *specReader) isRange() bool {
	from, to := r.last().flag, r.peek(1)
	return len(from) == 2 && len(to) == 2 && to[0] == '-' && isDigit(from[1]) && isDigit(to[1])
}

// dots reads a range of flags, a mark of repetition or a mere leader.
func (r *specReader) dots(w string) int {
	switch {
	case r.isRange():
		for digit := r.last().flag[1] + 1; digit <= r.peek(1)[1]; digit++ {
			r.spellings = append(r.spellings, spelling{flag: "-" + string(digit), value: None, unrelated: true})
		}
		return 2
	case w == ellipsis && len(r.words) == 1 && len(r.spellings) == 1 && r.last().value == None && !r.last().short():
		// a value that has no name
		r.last().take(Optional, Separate, "")
	case w == ellipsis && !startsWithFlag(r.peek(1)):
		r.last().repeatable = true
	}
	return 1
}

// note passes over a remark in parentheses, unless it opens the description.
func (r *specReader) note(inner string) int {
	if preset, ok := strings.CutPrefix(inner, "="); ok {
		r.last().preset = preset
		return 1
	}
	if len(r.words) == 1 && r.phrase > 1 || isSeparator(r.peek(1)) {
		return 1
	}
	return 0
}

func (r *specReader) placeholder(w string) int {
	s := r.last()
	opensSentence := r.peek(1) != "" && !looksLikePlaceholder(r.peek(1)) && !isSeparator(r.peek(1)) &&
		!opensFlag(r.peek(1))
	switch {
	case s.value == Required && w == "RANGE": // the second word of a type's name
		return 1
	case s.value != None && r.phrase == maxPhrase && (w == "|" || strings.HasSuffix(s.placeholders[0], ";")):
		return len(r.words) // more about the same value
	case s.value != None && !among(w[0], openers) && (opensSentence || strings.HasPrefix(s.placeholders[0], "<")):
		return 0
	}
	r.addWord(w)
	return 1
}

func (r *specReader) addWord(w string) {
	for i := r.current; i < len(r.spellings); i++ {
		r.spellings[i].addWord(w)
	}
}

// plainWords decides whether unmarked words name a value or start a sentence.
func (r *specReader) plainWords() int {
	first, s := r.words[0].text, r.last()
	if s.value != None && r.phrase == maxPhrase &&
		(oneOf(first, "in or") || strings.HasPrefix(s.placeholders[0], "'")) {
		return len(r.words) // more about the same value
	}
	if s.attach == Equals && r.phrase < maxPhrase || oneOf(first, functionWords) && len(r.words) > 1 ||
		oneOf(first, "- -- : # ignored deprecated obsolete") {
		return 0
	}
	var phrase []string
	for _, w := range r.words {
		after := r.peek(len(phrase) + 1)
		endsList := isSeparator(w.text) && (after == "" || opensFlag(after) || isSeparator(after))
		if endsList || opensFlag(w.text) || len(phrase) > 0 &&
			(looksLikePlaceholder(w.text) || w.text[0] == '(' || isDots(w.text) || endsWords(w.text)) {
			break
		}
		phrase = append(phrase, w.text)
		if len(phrase) > r.phrase || endsSentence(w.text) {
			return r.wordBeforeSentence()
		}
	}
	if len(phrase) == 0 || isTitle(first) && (len(phrase) > 1 || r.phrase == 1) {
		return 0
	}
	if len(phrase) == 2 && (strings.HasPrefix(s.flag, "--") || len(first) == 1) {
		r.addWord(phrase[0])
		r.addWord(phrase[1])
	} else {
		r.addWord(strings.Join(phrase, " "))
	}
	return len(phrase)
}

// wordBeforeSentence takes the "file" of "-o file Write the result".
func (r *specReader) wordBeforeSentence() int {
	w := r.words[0].text
	if r.last().value != None || !isValueNoun(w) || !isTitle(r.peek(1)) {
		return 0
	}
	r.addWord(w)
	return 1
}

func endsSentence(w string) bool {
	return strings.HasSuffix(w, ".") && !strings.HasSuffix(w, "..") || w == ","
}
