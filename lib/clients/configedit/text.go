package configedit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	blanks = " \t"
	breaks = "\r\n"
	space  = blanks + breaks
)

// A SyntaxError says where a file stops making sense. Both numbers count from 1.
type SyntaxError struct {
	Line, Column int
	Reason       string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Reason)
}

func errorAt(text []byte, at int, reason string) error {
	count := func(s string) int { return bytes.Count(text[:at], []byte(s)) }
	line := 1 + count("\n") + count("\r") - count("\r\n")
	return &SyntaxError{line, 1 + utf8.RuneCount(text[lineStart(text, at):at]), reason}
}

// Quote returns s as a string that JSON, TOML and YAML all read the same way.
func Quote(s string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range s {
		switch i := strings.IndexRune("\"\\\n\r\t", r); {
		case i >= 0:
			b.WriteString(`\` + `"\nrt`[i:i+1])
		case r <= 0xffff && !unicode.IsPrint(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// madeOf reports whether s has only ASCII letters, digits and characters of extra.
func madeOf(s, extra string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		alphanumeric := r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
		return !alphanumeric && !strings.ContainsRune(extra, r)
	})
}

// A span is the bytes from start up to end.
type span struct{ start, end int }

func splice(text []byte, s span, with string) []byte {
	return slices.Concat(text[:s.start], []byte(with), text[s.end:])
}

func insert(text []byte, at int, s string) []byte { return splice(text, span{at, at}, s) }

// skipOver returns the first place from at that holds none of chars.
func skipOver(text []byte, at int, chars string) int {
	return len(text) - len(bytes.TrimLeft(text[at:], chars))
}

// backOver is skipOver towards the start.
func backOver(text []byte, at int, chars string) int { return len(bytes.TrimRight(text[:at], chars)) }

func lineStart(text []byte, at int) int { return bytes.LastIndexAny(text[:at], breaks) + 1 }

// lineEnd returns where the line's break starts.
func lineEnd(text []byte, at int) int {
	if i := bytes.IndexAny(text[at:], breaks); i >= 0 {
		return at + i
	}
	return len(text)
}

func nextLine(text []byte, at int) int {
	end := lineEnd(text, at)
	if bytes.HasPrefix(text[end:], []byte("\r\n")) {
		return end + 2
	}
	return min(end+1, len(text))
}

// previousLineEnd returns where the break before the line of at starts.
func previousLineEnd(text []byte, at int) int {
	start := lineStart(text, at)
	if bytes.HasSuffix(text[:start], []byte("\r\n")) {
		return start - 2
	}
	return max(start-1, 0)
}

func indentAt(text []byte, at int) string {
	start := lineStart(text, at)
	return string(text[start:skipOver(text, start, blanks)])
}

func startsLine(text []byte, at int) bool { return backOver(text, at, blanks) == lineStart(text, at) }
func endsLine(text []byte, at int) bool   { return skipOver(text, at, blanks) == lineEnd(text, at) }

// withBreaks gives lines the kind of line break that text uses.
func withBreaks(text []byte, lines string) string {
	if end := lineEnd(text, 0); end < len(text) {
		return strings.ReplaceAll(lines, "\n", string(text[end:nextLine(text, 0)]))
	}
	return lines
}

// appendLines adds lines, which lack a final break, at the end of text. A
// file that did not end in a break still does not.
func appendLines(text []byte, lines string) []byte {
	if lineStart(text, len(text)) == len(text) {
		return insert(text, len(text), withBreaks(text, lines+"\n"))
	}
	return insert(text, len(text), withBreaks(text, "\n"+lines))
}

// cutLines removes the lines that s touches.
func cutLines(text []byte, s span) []byte {
	if lineEnd(text, s.end) == len(text) {
		return slices.Clone(text[:previousLineEnd(text, s.start)])
	}
	return splice(text, span{lineStart(text, s.start), nextLine(text, s.end)}, "")
}

// stringEnd returns the end of the string whose quote is at text[at]. Only
// within double quotes does a backslash escape.
func stringEnd(text []byte, at int, quote string) int {
	for i := at + len(quote); i < len(text); i++ {
		if text[i] == '\\' && quote[0] == '"' {
			i++
		} else if text[i] == quote[0] && bytes.HasPrefix(text[i:], []byte(quote)) {
			return i + len(quote)
		}
	}
	return len(text)
}
