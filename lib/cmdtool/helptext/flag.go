package helptext

import (
	"slices"
	"strings"
)

// A spelling is one flag as the text shows it, with what it shows of a value.
type spelling struct {
	flag         string
	value        Value
	attach       Attach
	placeholders []string
	variadic     bool
	repeatable   bool
	preset       string // a default that stands where the placeholder would
	// unrelated reports that the flag is not another name for the one before.
	unrelated bool
	// negative marks the "--no-x" of "--[no-]x", which never has the value shown.
	negative bool
}

func (s spelling) short() bool { return len(s.flag) == 2 && s.flag[0] == '-' }

// bareName is the flag without its dashes.
func bareName(flag string) string { return strings.TrimLeft(flag, "-") }

// startsWithFlag reports whether s opens with what could be a flag.
func startsWithFlag(s string) bool {
	if len(s) < 2 || s[0] != '-' {
		return false
	}
	if s[1] == '-' {
		return len(s) > 2 && (isAlnum(s[2]) || among(s[2], "[({"))
	}
	if among(s[1], "?#@.:%!_$") {
		return len(s) == 2 || among(s[2], " ,|]")
	}
	if len(s) > 3 && isDigit(s[1]) && s[2] == '.' && isDigit(s[3]) { // a negative number
		return false
	}
	return isAlnum(s[1]) || s[1] == '<' || strings.HasPrefix(s, "-[no")
}

// parseFlag reads one word such as "--color[=WHEN]". It gives two spellings for
// "--[no-]x", and none for a pattern such as "-<number>". The result is false
// when the word is part of a sentence, as in "--all)." or "-x's".
func parseFlag(w string) ([]spelling, bool) {
	if !startsWithFlag(w) {
		return nil, false
	}
	if w[1] == '<' || oneOf(w[1:], "NUM NUMBER") {
		return nil, true
	}
	var all []spelling
	for _, variant := range expandFlag(w) {
		n := flagLen(variant)
		s := spelling{flag: variant[:n], value: None}
		s.negative = len(all) > 0 && negates(s.flag, all[0].flag)
		if bareName(s.flag) == "" || !s.readSuffix(variant[n:]) {
			return nil, false
		}
		all = append(all, s)
	}
	return all, true
}

// expandFlag writes out a name that has an optional part.
func expandFlag(w string) []string {
	open := strings.IndexAny(w, "[({")
	if open < 0 || flagLen(w) < open {
		return []string{w}
	}
	part, after, closed := strings.Cut(w[open+1:], string(closers[strings.IndexByte(openers, w[open])]))
	before := w[:open]
	inName := strings.HasPrefix(w, "--") || before == "-"
	if !closed || !inName || w[open] != '[' && !strings.HasSuffix(part, "-") || !isKeyword(strings.Trim(part, "-")) {
		return []string{w}
	}
	return []string{before + after, before + part + after}
}

// flagLen measures the dashes and name at the start of w.
func flagLen(w string) int {
	n := len(w) - len(bareName(w))
	if n == 1 && len(w) > 1 && !isAlnum(w[1]) {
		return 2
	}
	for n < len(w) {
		inner := among(w[n], ".:") && n+1 < len(w) && isAlnum(w[n+1]) && !isCapitals(w[n:])
		if !isAlnum(w[n]) && !among(w[n], "-_+") && !inner {
			break
		}
		n++
	}
	return n
}

// readSuffix reads what is joined to the flag's name.
func (s *spelling) readSuffix(suffix string) bool {
	switch {
	case suffix == "" || strings.HasPrefix(suffix, "[:"):
	case suffix == ellipsis:
		s.repeatable = true
	case strings.HasPrefix(suffix, "[="):
		s.take(Optional, Equals, strings.TrimSuffix(suffix[2:], "]"))
	case strings.HasPrefix(suffix, "[ "):
		s.take(Optional, Separate, strings.TrimSuffix(suffix[2:], "]"))
	case suffix[0] == '=':
		if inner, bracket := unwrap(suffix[1:]); bracket == '[' && isLiteral(strings.Trim(inner, "<>")) {
			s.take(Optional, Equals, inner)
			break
		}
		s.take(Required, Equals, suffix[1:])
	case suffix[0] == '[':
		inner, bracket := unwrap(suffix)
		s.take(Optional, Glued, inner)
		if bracket == 0 && strings.HasSuffix(suffix, ">") { // "-g[f]<size>"
			s.value = Required
		}
		if strings.HasPrefix(s.flag, "--") && strings.Contains(inner, "=") { // "--dump[a/=all]"
			s.attach = Equals
		}
	case suffix[0] == '<' || suffix[0] == '{' || suffix == "#":
		s.take(Required, Glued, suffix)
	case len(suffix) > 1 && among(suffix[0], ":,") && looksLikePlaceholder(suffix[1:]):
		if !s.short() {
			s.flag, suffix = s.flag+suffix[:1], suffix[1:]
		}
		s.take(Required, Glued, suffix)
	default:
		return false
	}
	return s.attach == Glued || !strings.HasSuffix(s.flag, "-")
}

// take records the first word of a value.
func (s *spelling) take(value Value, attach Attach, placeholder string) {
	if placeholder == "true" || placeholder == "false" {
		s.preset = placeholder
		return
	}
	s.value, s.attach = value, attach
	switch name, repeats := strings.CutSuffix(placeholder, ellipsis); {
	case placeholder == "[]":
		s.repeatable, placeholder = true, ""
	case attach == Equals && isSample(placeholder):
		s.preset, placeholder = unquote(placeholder), ""
	case repeats && !strings.HasSuffix(name, ","):
		s.repeatable, placeholder = name != "", name
	}
	s.placeholders = []string{placeholder}
}

// isSample reports whether s is a quoted text or a quantity, not a name for one.
func isSample(s string) bool {
	if len(s) >= 2 && among(s[0], `"'`) && s[0] == s[len(s)-1] {
		return !looksLikePlaceholder(unquote(s))
	}
	digits := strings.TrimPrefix(s, "-")
	return digits != "" && isDigit(digits[0]) && isLiteral(digits) && !strings.Contains(digits, "-")
}

// addWord records a placeholder that follows the flag as a word of its own.
func (s *spelling) addWord(w string) {
	if types := tupleTypes(w); types != nil {
		for _, name := range types {
			s.addWord(name)
		}
		return
	}
	inner, bracket := unwrap(w)
	if bracket == 0 {
		if name, preset, ok := strings.Cut(w, "[="); ok && isKeyword(name) &&
			(isSample(strings.TrimSuffix(preset, "]")) || name == "bool") {
			s.take(Optional, Equals, name) // the type, and what the bare flag stands for
			return
		}
	}
	many := bracket != 0 && strings.HasSuffix(inner, ellipsis) && !strings.Contains(inner, ",")
	s.variadic = s.variadic || many
	switch {
	case s.value != None && bracket == '[':
	case s.value != None && strings.HasSuffix(w, ellipsis) && stem(snakeCase(w)) == stem(snakeCase(s.placeholders[0])):
		s.variadic = true
	case s.value == Optional && s.attach == Separate: // "[KIND] NAME" is one value with a prefix
		s.take(Required, Separate, w)
	case s.value != None:
		s.placeholders = append(s.placeholders, w)
	case len(w) > 1 && w[0] == '=':
		s.take(Required, Equals, w[1:])
	case bracket == '[' && strings.HasPrefix(inner, "="):
		s.take(Optional, Equals, inner[1:])
	case bracket == '[' && !strings.Contains(inner, "|"):
		s.take(Optional, Separate, strings.TrimRight(inner, ". "))
	default:
		s.take(Required, Separate, w)
	}
}

// tupleTypes returns the words of a placeholder such as "<TEXT INTEGER>...".
func tupleTypes(w string) []string {
	inner, ok := strings.CutSuffix(strings.TrimPrefix(w, "<"), ">...")
	types := strings.Fields(inner)
	if !ok || len(types) < 2 || slices.ContainsFunc(types, func(t string) bool { return !isTypeName(t) }) {
		return nil
	}
	return types
}

// looksLikePlaceholder reports whether w is marked as standing for a value,
// by brackets, capitals or punctuation that no sentence would have.
func looksLikePlaceholder(w string) bool {
	if w == "" || startsWithFlag(w) {
		return false
	}
	if w[0] == '(' {
		return strings.Contains(w, "|")
	}
	name := strings.TrimSuffix(w, ellipsis)
	if strings.HasSuffix(name, ".") || strings.HasSuffix(name, ":") {
		return false
	}
	return strings.ContainsAny(w, "[{<|=") || strings.Contains(w, "::") || isCapitals(w)
}
