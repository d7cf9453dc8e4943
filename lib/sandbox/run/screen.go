package run

import (
	"io"
	"unicode/utf8"
)

// maxLine is how many characters of a line can still be drawn over.
const maxLine = 4096

const (
	escape = 0x1b
	bell   = 0x07
)

// The places in the grammar of ECMA-48 where a Screen can be.
const (
	inText     = iota
	inEscape   // after ESC
	inCharset  // after ESC and an intermediate byte
	inSequence // after ESC [
	inString   // in a title, a link or the like
)

// A Screen turns what a program draws on a terminal into the plain text that
// would be left to read. Colours and other sequences go, and a line that was
// drawn over, as a progress bar is, comes out once.
type Screen struct {
	out     io.Writer
	state   int
	number  int    // the last parameter of the current sequence
	partial []byte // the start of a character
	line    []rune
	column  int
	ready   []byte // finished text
}

// NewScreen returns a Screen that writes each finished line to out.
func NewScreen(out io.Writer) *Screen { return &Screen{out: out} }

// Write takes terminal output, which may be cut anywhere.
func (s *Screen) Write(p []byte) (int, error) {
	for _, b := range p {
		s.take(b)
		if len(s.ready) >= maxLine {
			s.emit()
		}
	}
	s.emit()
	return len(p), nil
}

// Flush writes out the unfinished line, such as a prompt.
func (s *Screen) Flush() {
	s.endLine("")
	s.emit()
}

func (s *Screen) emit() {
	if len(s.ready) > 0 {
		_, _ = s.out.Write(s.ready)
		s.ready = s.ready[:0]
	}
}

func (s *Screen) take(b byte) {
	switch {
	case b == escape:
		s.state = inEscape
	case b == '\n': // also ends a sequence that never would
		s.state = inText
		s.endLine("\n")
	case s.state == inText:
		s.text(b)
	case s.state == inString:
		if b == bell {
			s.state = inText
		}
	case s.state == inSequence:
		s.sequence(b)
	case s.state == inEscape && b == '[':
		s.state, s.number = inSequence, 0
	case s.state == inEscape && (b == ']' || b == 'P' || b == 'X' || b == '^' || b == '_'):
		s.state = inString
	case ' ' <= b && b <= '/':
		s.state = inCharset
	default:
		s.state = inText
	}
}

func (s *Screen) text(b byte) {
	switch {
	case b == '\r':
		s.column = 0
	case b == '\b':
		s.column = max(0, s.column-1)
	case b == '\t' || b >= ' ' && b != 0x7f:
		s.partial = append(s.partial, b)
		for len(s.partial) > 0 && utf8.FullRune(s.partial) {
			r, n := utf8.DecodeRune(s.partial)
			s.partial = append(s.partial[:0], s.partial[n:]...)
			s.draw(r)
		}
	}
}

func (s *Screen) draw(r rune) {
	if s.column >= maxLine {
		s.endLine("")
	}
	for len(s.line) <= s.column {
		s.line = append(s.line, ' ')
	}
	s.line[s.column] = r
	s.column++
}

// sequence follows the control sequences that move within a line or erase it.
func (s *Screen) sequence(b byte) {
	if b < '@' {
		if '0' <= b && b <= '9' {
			s.number = min(s.number*10+int(b-'0'), terminalColumns)
		} else {
			s.number = 0
		}
		return
	}
	s.state = inText
	count := max(1, s.number)
	switch b {
	case 'C':
		s.column = min(s.column+count, maxLine)
	case 'D':
		s.column = max(0, s.column-count)
	case 'G':
		s.column = count - 1
	case 'H', 'f', 'd', 'B', 'E': // to another row
		if len(s.line) > 0 {
			s.endLine("\n")
		}
	case 'K':
		if s.number == 0 {
			s.line = s.line[:min(s.column, len(s.line))]
		} else {
			s.line = s.line[:0]
		}
	}
}

func (s *Screen) endLine(end string) {
	for _, r := range s.line {
		s.ready = utf8.AppendRune(s.ready, r)
	}
	s.ready = append(s.ready, end...)
	s.line, s.column = s.line[:0], 0
}
