package text

import "strings"

const (
	escape = 0x1b
	bell   = 0x07
)

// A Role is the part that one byte plays in terminal output.
type Role uint8

// The roles. A control sequence is ESC [, its parameters, and a final byte.
const (
	Plain     Role = iota // text, or a control character such as a line feed
	Ignored               // any other part of an escape sequence
	Parameter             // of a control sequence
	Final                 // ends a control sequence, and says what it does
)

// The states of an EscapeParser, after ECMA-48.
const (
	inText     = iota
	inEscape   // after ESC
	inCharset  // after ESC and an intermediate byte
	inSequence // after ESC [
	inString   // in a title, a link or the like
)

// An EscapeParser tells text from ANSI escape sequences, a byte at a time. The zero value is ready.
type EscapeParser struct{ state int }

// Next takes the next byte, and returns its role.
func (p *EscapeParser) Next(b byte) Role {
	switch {
	case b == escape:
		p.state = inEscape
	case p.state == inText, b == '\n': // a line feed ends a sequence that never would end
		p.state = inText
		return Plain
	case p.state == inString:
		if b == bell {
			p.state = inText
		}
	case p.state == inSequence && b < '@':
		return Parameter
	case p.state == inSequence:
		p.state = inText
		return Final
	case p.state == inEscape && b == '[':
		p.state = inSequence
	case p.state == inEscape && strings.IndexByte("]PX^_", b) >= 0:
		p.state = inString
	case ' ' <= b && b <= '/':
		p.state = inCharset
	default:
		p.state = inText
	}
	return Ignored
}

// StripEscapes returns s without its ANSI escape sequences.
func StripEscapes(s string) string {
	if strings.IndexByte(s, escape) < 0 {
		return s
	}
	var parser EscapeParser
	plain := make([]byte, 0, len(s))
	for i := range len(s) {
		if parser.Next(s[i]) == Plain {
			plain = append(plain, s[i])
		}
	}
	return string(plain)
}
