package helptext

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpipe/lib/internal/text"
)

// A line is one line of text as a terminal would show it.
type line struct {
	indent int
	text   string // without its margins; columns are two or more spaces apart
	role   role
	in     *section
}

// A role is what a line has been found to be. Each layer of the reader claims
// its lines, and the next looks only at what is still prose.
type role int

const (
	prose role = iota
	blank
	rule // a row of dashes or the like
	heading
	usageLine
	optionLine
	listLine
)

const (
	tabWidth = 8
	maxName  = 64
	gap      = "  "
	// softHyphen marks a word that a typesetter broke at the end of a line.
	softHyphen = "\u00ad"
)

// splitLines renders text. A run of blank lines says no more than one does.
func splitLines(text string) []line {
	var lines []line
	for raw := range strings.Lines(text) {
		l := newLine(strings.TrimRight(raw, "\r\n"))
		if l.role != blank || len(lines) > 0 && lines[len(lines)-1].role != blank {
			lines = append(lines, l)
		}
	}
	return lines
}

func newLine(raw string) line {
	shown := strings.TrimRight(unframe(render(raw)), " ")
	text := strings.TrimLeft(shown, " ")
	l := line{indent: len(shown) - len(text), text: unbullet(text)}
	switch {
	case text == "":
		l.role = blank
	case len(text) > 3 && strings.Trim(text, "-=~+_ ") == "":
		l.role = rule
	}
	return l
}

// empty reports whether the line has no words.
func (l line) empty() bool { return l.role == blank || l.role == rule }

// underlinedName matches a bold dash, or a dash and a letter, that runs on into
// underlined letters. A manual sets a placeholder so, as in "-signal" and "-pnum".
var underlinedName = regexp.MustCompile(`((?:^|[ \[])-\x08-(?:[a-zA-Z]\x08[a-zA-Z])?)((?:_\x08[a-z]){3,})`)

// render applies escape sequences, backspaces and tabs, and turns typographic
// marks into what one would type.
func render(raw string) string {
	if isPlain(raw) {
		return raw
	}
	raw = text.StripEscapes(raw)
	if strings.Contains(raw, "_\b") {
		raw = underlinedName.ReplaceAllString(raw, "$1<$2>")
	}
	out := make([]rune, 0, len(raw))
	var struck rune // what a backspace has just moved over
	for raw != "" {
		r, size := utf8.DecodeRuneInString(raw)
		switch {
		case r == '\b' && len(out) > 0:
			struck, out = out[len(out)-1], out[:len(out)-1]
		case r == '\t':
			for range max(tabWidth-len(out)%tabWidth, minTab(out)) {
				out = append(out, ' ')
			}
		case r == '…' && !endsInLongFlag(out):
			out = append(out, '.', '.', '.')
		case r == '‐' && size == len(raw):
			out = append(out, []rune(softHyphen)...)
		case r == '_' && struck != 0:
			out, struck = append(out, struck), 0
		case !unicode.IsControl(r) && r != '\ufeff':
			out, struck = append(out, typed(r)), 0
		}
		raw = raw[size:]
	}
	return string(out)
}

func isPlain(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// endsInLongFlag reports whether an ellipsis after shown would mark a flag as
// cut short. Such a flag is left unreadable.
func endsInLongFlag(shown []rune) bool {
	tail := string(shown[max(0, len(shown)-maxName):])
	tail = tail[strings.LastIndexByte(tail, ' ')+1:]
	return strings.HasPrefix(tail, "--") && flagLen(tail) == len(tail)
}

// minTab keeps a tab that follows a word wide enough to part two columns.
func minTab(before []rune) int {
	if len(before) > 0 && before[len(before)-1] != ' ' {
		return len(gap)
	}
	return 1
}

func typed(r rune) rune {
	switch r {
	case '‐', '‑', '−', '–', '—':
		return '-'
	case '\u00a0':
		return ' '
	case '‘', '’', '´':
		return '\''
	case '“', '”':
		return '"'
	case '⟨':
		return '<'
	case '⟩':
		return '>'
	}
	return r
}

// unframe removes the borders of boxes and tables. The title in the top border
// of a box becomes a heading.
func unframe(s string) string {
	inner := strings.TrimSpace(s)
	if len(inner) > 2 && strings.HasPrefix(inner, "|") && strings.HasSuffix(inner, " |") &&
		!strings.Contains(inner, "[") {
		return strings.NewReplacer(" | ", "   ", " |", "  ").Replace(strings.Replace(s, "|", " ", 1))
	}
	if !strings.Contains(s, "\xe2\x94") && !strings.Contains(s, "\xe2\x95") { // how borders start in UTF-8
		return s
	}
	s = strings.Map(func(r rune) rune {
		if r >= '─' && r <= '╿' {
			return ' '
		}
		return r
	}, s)
	if title := strings.TrimSpace(s); title != "" && (strings.HasPrefix(inner, "╭") || strings.HasPrefix(inner, "┌")) {
		return title + ":"
	}
	return s
}

// unbullet removes what stands before a flag: a bullet, the star of a required
// option, or a spelling such as "+x," that the model has no place for.
func unbullet(text string) string {
	mark, rest, _ := strings.Cut(text, " ")
	isPlus := len(mark) == 3 && mark[0] == '+' && mark[2] == ','
	rest = strings.TrimLeft(rest, " ")
	if startsWithFlag(rest) && (isPlus || oneOf(mark, "* o O • · ○")) {
		return rest
	}
	return text
}
