// Package text cuts prose, names and command lines into their parts. It knows
// nothing of files or of the protocol.
package text

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clip returns at most the first n bytes of text, and no part of a character.
func Clip[T ~string | ~[]byte](text T, n int) T {
	if len(text) <= n {
		return text
	}
	for back := 1; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(text[n]); back++ {
		n--
	}
	return text[:n]
}

// FirstSentence cuts prose after its first sentence or paragraph. A full stop
// within parentheses, or after an abbreviation, ends nothing.
func FirstSentence(prose string) (first, rest string) {
	prose = strings.TrimSpace(prose)
	end := len(prose)
	for _, stop := range []string{"\n\n", ".\n", "。"} {
		if i := strings.Index(prose[:end], stop); i >= 0 {
			end = i + len(stop)
		}
	}
	depth := 0
	for i := 0; i+1 < end; i++ {
		switch c := prose[i]; {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '.' && prose[i+1] == ' ' && depth <= 0 && !endsInAbbreviation(prose[:i]):
			end = i + 1
		}
	}
	return prose[:end], prose[end:]
}

var abbreviations = []string{"e.g", "i.e", "eg", "ie", "vs", "cf", "incl", "max", "min", "resp", "approx"}

func endsInAbbreviation(prose string) bool {
	word := prose[strings.LastIndexByte(prose, ' ')+1:]
	word = strings.ToLower(strings.TrimLeft(word, "("))
	return strings.HasSuffix(word, ".") || slices.Contains(abbreviations, word)
}

// SplitCamel splits a word in camel case. "parseHTMLPage" is parse, HTML and
// Page, but "URLs" is one word.
func SplitCamel(word string) []string {
	var parts []string
	runes, start := []rune(word), 0
	for i := 1; i < len(runes); i++ {
		opensWord := i+2 < len(runes) && unicode.IsLower(runes[i+1]) && unicode.IsLower(runes[i+2])
		if unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || opensWord) {
			parts = append(parts, string(runes[start:i]))
			start = i
		}
	}
	return append(parts, string(runes[start:]))
}
