package helptext

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode"

	"mcpipe/lib/internal/text"
)

const (
	openers  = "[({<"
	closers  = "])}>"
	ellipsis = "..."
)

// A word is a run of text up to a space that no bracket encloses.
type word struct {
	text string
	at   int // offset in the text that it came from
}

// splitWords cuts s into words. Commas, bars and slashes that stand between
// flags are words of their own.
func splitWords(s string) []word {
	var words []word
	ends := bracketEnds(s)
	start := 0
	cut := func(end int) {
		if end > start {
			words = append(words, word{s[start:end], start})
		}
		start = end
	}
	for i := 0; i < len(s); i++ {
		switch {
		case ends[i] > 0:
			i = ends[i]
		case s[i] == ' ':
			cut(i)
			start++
		case separates(s, i):
			cut(i)
			cut(i + 1)
		}
	}
	cut(len(s))
	return words
}

func separates(s string, i int) bool {
	switch rest := s[i+1:]; s[i] {
	case ',', '|':
		return rest == "" || rest[0] == ' ' || startsWithFlag(rest)
	case '/':
		return startsWithFlag(rest)
	}
	return false
}

// bracketEnds gives, at each opening bracket of s, the offset of its partner.
// A bracket without one is an ordinary character.
func bracketEnds(s string) []int {
	ends := make([]int, len(s))
	var open [len(openers)][]int
	for i := range len(s) {
		if kind := strings.IndexByte(openers, s[i]); kind >= 0 {
			open[kind] = append(open[kind], i)
		} else if kind := strings.IndexByte(closers, s[i]); kind >= 0 && len(open[kind]) > 0 {
			last := len(open[kind]) - 1
			ends[open[kind][last]], open[kind] = i, open[kind][:last]
		}
	}
	return ends
}

// unwrap takes off the brackets that enclose all of s, and returns the opening
// one, or 0 when there are none.
func unwrap(s string) (inner string, bracket byte) {
	if len(s) < 2 || !among(s[0], openers) || bracketEnds(s)[0] != len(s)-1 {
		return s, 0
	}
	return strings.TrimSpace(s[1 : len(s)-1]), s[0]
}

// cutColumn splits s at its first gap.
func cutColumn(s string) (first, rest string) {
	first, rest, _ = strings.Cut(s, gap)
	return first, strings.TrimLeft(rest, " ")
}

func firstWord(s string) string {
	first, _, _ := strings.Cut(s, " ")
	return first
}

// terms yields the runs of letters and digits in s.
func terms(s string) iter.Seq[string] {
	return strings.FieldsFuncSeq(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// oneOf reports whether w is among the space-separated words of list.
func oneOf(w, list string) bool {
	if w == "" || !strings.Contains(list, w) {
		return false
	}
	for entry := range strings.SplitSeq(list, " ") {
		if entry == w {
			return true
		}
	}
	return false
}

// mentions reports whether s, in any case, has one of the words of list.
func mentions(s, list string) bool {
	for term := range terms(strings.ToLower(s)) {
		if oneOf(term, list) {
			return true
		}
	}
	return false
}

func containsAny(s string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(s, part) {
			return true
		}
	}
	return false
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}

// among reports whether c is one of the bytes of set.
func among(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func isLower(c byte) bool  { return c >= 'a' && c <= 'z' }
func isUpper(c byte) bool  { return c >= 'A' && c <= 'Z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }

// isCapitals reports whether s has capital letters and no small ones.
func isCapitals(s string) bool {
	return strings.ContainsFunc(s, unicode.IsUpper) && !strings.ContainsFunc(s, unicode.IsLower)
}

// isTitle reports whether s starts as a sentence would.
func isTitle(s string) bool { return len(s) > 1 && isUpper(s[0]) && isLower(s[1]) }

// isLiteral reports whether s could be typed as it stands: a name or a number.
func isLiteral(s string) bool {
	for i := range len(s) {
		if !isAlnum(s[i]) && (i == 0 || !among(s[i], "-_.+")) {
			return false
		}
	}
	return s != "" && !strings.HasSuffix(s, ".") && !strings.Contains(s, "..")
}

// isKeyword reports whether s is a literal that starts with a small letter.
func isKeyword(s string) bool { return isLiteral(s) && isLower(s[0]) }

func unquote(s string) string { return strings.Trim(s, "\"'`") }

// clip is [text.Clip], for the many functions here that have a variable named text.
func clip(s string, n int) string { return text.Clip(s, n) }

// snakeCase makes a name of a placeholder.
func snakeCase(placeholder string) string {
	name := strings.Replace(strings.ToLower(placeholder), "(s)", "s", 1)
	return strings.Join(slices.Collect(terms(name)), "_")
}

// stem is a name without the number that tells it from its fellows.
func stem(name string) string { return cmp.Or(strings.TrimRight(name, "0123456789_"), name) }
