package run

import (
	"io"
	"unicode/utf8"

	"mcpipe/lib/internal/text"
)

// maxLine is how many characters of a line can still be drawn over.
const maxLine = 4096

// A Screen turns what a program draws on a terminal into the plain text that
// would be left to read. Colours and other sequences go, and a line that was
// drawn over, as a progress bar is, comes out once.
type Screen struct {
	out     io.Writer
	escapes text.EscapeParser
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
	switch s.escapes.Next(b) {
	case text.Plain:
		s.plain(b)
	case text.Parameter:
		s.parameter(b)
	case text.Final:
		s.control(b)
	case text.Ignored:
		s.number = 0
	}
}

func (s *Screen) plain(b byte) {
	switch {
	case b == '\n':
		s.endLine("\n")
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

func (s *Screen) parameter(b byte) {
	if b < '0' || b > '9' {
		s.number = 0
		return
	}
	s.number = min(s.number*10+int(b-'0'), terminalColumns)
}

// control follows the control sequences that move within a line or erase it.
func (s *Screen) control(b byte) {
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
