package rpc

import (
	"encoding/binary"
	"math/bits"
)

// A scanner checks that text is JSON (RFC 8259), in one pass. We need our own
// because gjson trusts its input, and gjson.Valid overflows the stack on deep nesting.
//
// Each method takes the offset where its item starts and returns the offset
// after it, or -1 if the text is not JSON.
type scanner struct {
	text      string
	tooDeep   bool
	lineBreak bool // a line break was found between tokens
	envelope       // collects the members of the two outermost levels
}

func (s *scanner) at(i int) byte {
	if uint(i) < uint(len(s.text)) {
		return s.text[i]
	}
	return 0
}

func (s *scanner) space(i int) int {
	for ; ; i++ {
		switch s.at(i) {
		case ' ', '\t':
		case '\r', '\n':
			s.lineBreak = true
		default:
			return i
		}
	}
}

func (s *scanner) value(i, depth int) int {
	switch s.at(i) {
	case '"':
		return s.string(i)
	case '{', '[':
		return s.container(i, depth)
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	}
	return s.number(i)
}

// container scans an object or an array that lies within depth others.
func (s *scanner) container(i, depth int) int {
	if depth >= MaxDepth {
		s.tooDeep = true
		return -1
	}
	closer := byte(']')
	if s.at(i) == '{' {
		closer = '}'
	}
	i = s.space(i + 1)
	if s.at(i) == closer {
		return i + 1
	}
	for {
		key := ""
		if closer == '}' {
			end := s.string(i)
			if end < 0 {
				return -1
			}
			key = s.text[i:end]
			i = s.space(end)
			if s.at(i) != ':' {
				return -1
			}
			i = s.space(i + 1)
		}
		end := s.value(i, depth+1)
		if end < 0 {
			return -1
		}
		if depth < 2 {
			s.visit(depth, key, s.text[i:end])
		}
		i = s.space(end)
		if s.at(i) == closer {
			return i + 1
		}
		if s.at(i) != ',' {
			return -1
		}
		i = s.space(i + 1)
	}
}

func (s *scanner) string(i int) int {
	if s.at(i) != '"' {
		return -1
	}
	for i++; ; {
		i = skipPlain(s.text, i)
		switch c := s.at(i); {
		case c == '"':
			return i + 1
		case c == '\\':
			i = s.escape(i + 1)
			if i < 0 {
				return -1
			}
		case c < ' ':
			return -1
		default:
			i++
		}
	}
}

// skipPlain returns the offset of the next quote, backslash or control character.
// It tests eight bytes at a time, and so may stop early within the last eight of text.
func skipPlain(text string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		// Subtracting sets the high bit of a byte that is below the
		// subtrahend, and XOR has made the two sought bytes zero.
		found := ((w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) &^ w & highs
		if found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	return i
}

func (s *scanner) escape(i int) int {
	switch s.at(i) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		for j := i + 1; j <= i+4; j++ {
			if c := s.at(j); !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'f') {
				return -1
			}
		}
		return i + 5
	}
	return -1
}

func (s *scanner) word(i int, word string) int {
	if end := i + len(word); end <= len(s.text) && s.text[i:end] == word {
		return end
	}
	return -1
}

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		i++
		if s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s *scanner) digits(i int) int {
	if !isDigit(s.at(i)) {
		return -1
	}
	for isDigit(s.at(i)) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
