package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxClues bounds the passes over a file's text.
const maxClues = 16

// A query finds the lines that match a regular expression. Go's engine is slow,
// so it is shown only the lines that pass a [sieve]. Faster still is to look
// first for a clue: plain text that every match must hold.
type query struct {
	*regexp.Regexp
	prog  *syntax.Prog
	clues []clue // a match holds at least one; none if nothing is known
}

type clue struct {
	text   []byte
	folded bool // text is in lower case, and stands for any case
	rare   int  // the place in text of the byte to look for
}

func newQuery(expr string, literal, ignoreCase bool) (*query, error) {
	if literal {
		expr = regexp.QuoteMeta(expr)
	}
	if ignoreCase {
		expr = "(?i)" + expr
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, fmt.Errorf("%w; for plain text, set literal", err)
	}
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(prog.Inst, func(i syntax.Inst) bool { return i.Op == syntax.InstRune1 && i.Rune[0] == '\n' }) {
		return nil, errors.New("a query is matched against one line at a time, so it cannot hold a line break")
	}
	return &query{re, prog, cluesOf(parsed)}, nil
}

func cluesOf(re *syntax.Regexp) []clue {
	var clues []clue
	switch re.Op {
	case syntax.OpLiteral:
		return literalClue(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if re.Op != syntax.OpRepeat || re.Min > 0 {
			return cluesOf(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := cluesOf(sub); shortest(other) > shortest(clues) {
				clues = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			more := cluesOf(sub)
			if clues = append(clues, more...); more == nil || len(clues) > maxClues {
				return nil
			}
		}
	}
	return clues
}

func shortest(clues []clue) int {
	if len(clues) == 0 {
		return 0
	}
	return len(slices.MinFunc(clues, func(a, b clue) int { return len(a.text) - len(b.text) }).text)
}

// literalClue returns the longest part of a literal that can be compared as bytes.
func literalClue(runes []rune, folded bool) []clue {
	var best, part []byte
	for _, r := range runes {
		switch {
		case r == utf8.RuneError, folded && !foldsInASCII(r): // the first matches any broken byte
			part = nil
		case folded:
			part = utf8.AppendRune(part, unicode.ToLower(r))
		default:
			part = utf8.AppendRune(part, r)
		}
		if len(part) > len(best) {
			best = part
		}
	}
	if best == nil {
		return nil
	}
	c := clue{text: best, folded: folded}
	for i, b := range best {
		if rarity(b) > rarity(best[c.rare]) {
			c.rare = i
		}
	}
	return []clue{c}
}

// foldsInASCII reports whether r has no other case beyond ASCII, as k has in the Kelvin sign.
func foldsInASCII(r rune) bool {
	other := unicode.SimpleFold(r)
	return other == r && unicode.ToLower(r) == r || max(r, other, unicode.SimpleFold(other)) < utf8.RuneSelf
}

// rarity ranks a byte by how seldom source code and prose have it.
func rarity(b byte) int {
	const commonFirst = " e\ttarnsio,l0c.du()p_mf/hg=\"1xbvy:2{}-wSTAERIC*kONPLDMF"
	if i := bytes.IndexByte([]byte(commonFirst), b); i >= 0 {
		return i
	}
	return len(commonFirst)
}

// index returns the place of c in text, or len(text).
func (c clue) index(text []byte) int {
	for at, misses := 0, 0; at+len(c.text) <= len(text); at, misses = at+1, misses+1 {
		var skip int
		if misses > 8+at/64 { // the byte is not rare in this text
			skip = bytes.Index(text[at:], c.text)
		} else {
			skip = bytes.IndexByte(text[at+c.rare:], c.text[c.rare])
		}
		if skip < 0 {
			break
		}
		if at += skip; bytes.HasPrefix(text[at:], c.text) {
			return at
		}
	}
	return len(text)
}

// A scanner runs a query, and keeps its buffers from one text to the next.
type scanner struct {
	*query
	lower []byte // the text in lower case, if a clue is folded
	next  []int  // the next place of each clue
	sieve *sieve
}

func (q *query) scanner() *scanner { return &scanner{query: q, sieve: newSieve(q.prog)} }

// scan calls found with the bounds of each matching line of text, until it returns false.
func (s *scanner) scan(text []byte, found func(start, end int) bool) {
	s.next = s.next[:0]
	for range s.clues {
		s.next = append(s.next, -1)
	}
	if slices.ContainsFunc(s.clues, func(c clue) bool { return c.folded }) {
		s.lower = appendLower(s.lower[:0], text)
	}
	for from := 0; from < len(text); {
		at := s.candidate(text, from)
		if at == len(text) {
			return
		}
		start, end := from+bytes.LastIndexByte(text[from:at], '\n')+1, len(text)
		if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
			end = at + n
		}
		line := bytes.TrimSuffix(text[start:end], []byte("\r"))
		if s.sieve.mayMatch(line) && s.Match(line) && !found(start, start+len(line)) {
			return
		}
		from = end + 1
	}
}

// candidate returns the first place, from there on, that may be on a matching line.
func (s *scanner) candidate(text []byte, from int) int {
	if len(s.clues) == 0 {
		return from + s.sieve.index(text[from:])
	}
	for i, c := range s.clues {
		switch {
		case s.next[i] >= from:
		case c.folded:
			s.next[i] = from + c.index(s.lower[from:])
		default:
			s.next[i] = from + c.index(text[from:])
		}
	}
	return slices.Min(s.next)
}

// appendLower appends text with its ASCII letters in lower case. Every byte
// keeps its place, and eight are done at a time.
func appendLower(to, text []byte) []byte {
	const ones = 0x0101010101010101
	start := len(to)
	to = append(append(to, text...), make([]byte, 8)...)
	for rest := to[start:]; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		low := word & (0x7f * ones)
		// The top bit of each byte that is at least A, not past Z, and ASCII.
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & (0x80 * ones)
		binary.LittleEndian.PutUint64(rest, word|upper>>2)
	}
	return to[:start+len(text)]
}
