package workspace

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

const (
	maxClues = 16     // bounds the passes over a file's text
	maxSteps = 10_000 // of a compiled expression
)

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
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("%w; for plain text, set literal", err)
	}
	prog, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	if len(prog.Inst) > maxSteps {
		return nil, errors.New("with its repeats written out, the query is over the limit of 10,000 steps")
	}
	if slices.ContainsFunc(prog.Inst, func(i syntax.Inst) bool { return i.Op == syntax.InstRune1 && i.Rune[0] == '\n' }) {
		return nil, errors.New("a query is matched against one line at a time, so it cannot hold a line break")
	}
	re, err := regexp.Compile(expr)
	return &query{re, prog, cluesOf(parsed)}, err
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
	ctx   context.Context
	lower []byte // the text in lower case, if a clue is folded
	next  []int  // the next place of each clue
	sieve *sieve
}

func (q *query) scanner(ctx context.Context) *scanner {
	return &scanner{query: q, ctx: ctx, sieve: newSieve(q.prog)}
}

// scan calls found with the bounds of each matching line of text, and the place of
// the match within the line, until it returns false.
func (s *scanner) scan(text []byte, found func(start, end, match int) bool) {
	s.next = s.next[:0]
	for range s.clues {
		s.next = append(s.next, -1)
	}
	if slices.ContainsFunc(s.clues, func(c clue) bool { return c.folded }) {
		s.lower = lower(s.lower, text)
	}
	for from := 0; from < len(text) && s.ctx.Err() == nil; {
		at := s.candidate(text, from)
		if at == len(text) {
			return
		}
		start, end := from+bytes.LastIndexByte(text[from:at], '\n')+1, len(text)
		if n := bytes.IndexByte(text[at:], '\n'); n >= 0 {
			end = at + n
		}
		line := bytes.TrimSuffix(text[start:end], []byte("\r"))
		if match := s.find(line); match >= 0 && !found(start, start+len(line), match) {
			return
		}
		from = end + 1
	}
}

// find returns where the first match in line starts, or -1.
func (s *scanner) find(line []byte) int {
	const tooLongToWaitFor = 1 << 30 // steps
	var at []int
	switch {
	case !s.sieve.mayMatch(line):
	case len(line) > tooLongToWaitFor/len(s.prog.Inst):
		at = s.FindReaderIndex(stoppable{s.ctx, bytes.NewReader(line)})
	default:
		at = s.FindIndex(line)
	}
	if at == nil {
		return -1
	}
	return at[0]
}

// A stoppable reader ends when its context does.
type stoppable struct {
	ctx context.Context
	in  io.RuneReader
}

func (s stoppable) ReadRune() (r rune, size int, err error) {
	if err := s.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return s.in.ReadRune()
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

// lower returns text with its ASCII letters in lower case, in buffer if that has
// room. Every byte keeps its place.
func lower(buffer, text []byte) []byte {
	to := slices.Grow(buffer[:0], len(text))[:len(text)]
	at := 0
	for ; at+16 <= len(text); at += 16 {
		in, out := text[at:at+16:at+16], to[at:at+16:at+16]
		binary.LittleEndian.PutUint64(out, lowerEight(binary.LittleEndian.Uint64(in)))
		binary.LittleEndian.PutUint64(out[8:], lowerEight(binary.LittleEndian.Uint64(in[8:])))
	}
	for ; at < len(text); at++ {
		to[at] = byte(lowerEight(uint64(text[at])))
	}
	return to
}

func lowerEight(word uint64) uint64 {
	const ones = 0x0101010101010101
	low := word & (0x7f * ones)
	// The top bit of each byte that is at least A, not past Z, and ASCII.
	upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & (0x80 * ones)
	return word | upper>>2
}
