package rank

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"

	"mcpipe/lib/internal/text"
)

// maxWord is in bytes. Anything longer is data, such as a hash, and is left out.
const maxWord = 64

// particles are the stop words that may be all that tells two tools apart.
const particles = " on off up down out all before after "

type class uint8

const (
	gap class = iota
	letter
	unspaced // of a script that is written with no spaces
)

func classify(r rune) class {
	switch {
	case 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9':
		return letter
	case r < utf8.RuneSelf:
		return gap
	case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) || r == 'ー':
		return unspaced
	case unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit):
		return letter
	}
	return gap
}

// words yields each run of letters and digits, or of an unspaced script.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, run := 0, gap
		for i, r := range text {
			if c := classify(r); c != run {
				if run != gap && !yield(text[start:i]) {
					return
				}
				start, run = i, c
			}
		}
		if run != gap {
			yield(text[start:])
		}
	}
}

// stems returns the terms under which a word is found. One in camel case is
// found whole and by its parts, since users type both GitHub and github.
func stems(word string) []string {
	if first, _ := utf8.DecodeRuneInString(word); classify(first) == unspaced {
		return grams(word)
	}
	if len(word) > maxWord {
		return nil
	}
	parts := text.SplitCamel(word)
	if len(parts) > 1 {
		parts = append(parts, word)
	}
	var found []string
	for _, part := range parts {
		part = strings.ToLower(part)
		if len(part) > 1 && (!english.IsStopWord(part) || strings.Contains(particles, " "+part+" ")) {
			found = append(found, english.Stem(part, true))
		}
	}
	return found
}

// grams returns each character and each pair of neighbours, which stand in for
// the words that only a dictionary could find.
func grams(run string) []string {
	var found []string
	previous := -1
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		found = append(found, run[i:end])
		if previous >= 0 {
			found = append(found, run[previous:end])
		}
		previous = i
	}
	return found
}
