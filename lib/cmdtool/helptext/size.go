package helptext

import (
	"fmt"
	"strings"
)

// The limits of a text, which bound the memory that reading it takes. The
// longest manuals stay under half of each.
const (
	maxBytes     = 4 << 20 // with tabs expanded
	maxLines     = 100_000
	maxFlagWords = 40_000
)

// CheckSize returns an error for a text that is too long to be help. Parse
// reads nothing of such a text, since a part would be taken for the whole.
func CheckSize(text string) error {
	switch {
	case len(text)+strings.Count(text, "\t")*(tabWidth-1) > maxBytes:
		return fmt.Errorf("over the limit of %d MiB for a help text", maxBytes>>20)
	case strings.Count(text, "\n") > maxLines:
		return fmt.Errorf("over the limit of %d lines for a help text", maxLines)
	case countFlagWords(text) > maxFlagWords:
		return fmt.Errorf("over the limit of %d flags for a help text", maxFlagWords)
	}
	return nil
}

// countFlagWords counts the words that start with dashes and go on with a name,
// and the lines that start as key=value operands do.
func countFlagWords(text string) int {
	n := 0
	for l := range strings.Lines(text) {
		if key, _, ok := strings.Cut(l, "="); ok && isKeyword(strings.TrimSpace(key)) {
			n++
		}
	}
	for i := range len(text) {
		if text[i] == '-' && (i == 0 || !isAlnum(text[i-1]) && text[i-1] != '-') && startsWithFlag(text[i:]) {
			n++
		}
	}
	return n
}
