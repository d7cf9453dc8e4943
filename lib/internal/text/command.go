package text

import (
	"errors"
	"strings"
	"unicode"
)

// ErrOpenQuote is the error of [SplitCommand].
var ErrOpenQuote = errors.New("a quote is not closed")

// SplitCommand cuts a command line into words, at the blanks outside quotes. It
// returns at least one word, and expands nothing.
//
// If escapes is true, a backslash outside single quotes takes the next character
// as it is. Pass false for Windows, where a backslash is part of a path.
func SplitCommand(line string, escapes bool) ([]string, error) {
	var (
		words   []string
		word    strings.Builder
		inWord  bool
		quote   rune // the open one, or 0
		escaped bool
	)
	for _, c := range strings.TrimSpace(line) {
		switch {
		case escaped:
			word.WriteRune(c)
			escaped = false
		case c == '\\' && escapes && quote != '\'':
			escaped = true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && unicode.IsSpace(c):
			if inWord {
				words = append(words, word.String())
				word.Reset()
			}
			inWord = false
			continue
		default:
			word.WriteRune(c)
		}
		inWord = true
	}
	if quote != 0 || escaped {
		return nil, ErrOpenQuote
	}
	return append(words, word.String()), nil
}
