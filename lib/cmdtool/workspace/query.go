package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
)

// maxSteps bounds the instructions of a compiled expression, and so the time for each byte.
const maxSteps = 10_000

// A query finds the lines that match a regular expression. Go's engine is slow,
// so it is given only the lines in which a [needle] is found.
type query struct {
	*regexp.Regexp
	steps   int
	needles []needle // every match holds at least one; nil if none is known
	also    []needle // every match holds all of these, which are looked for only within a line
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
	isLineBreak := func(i syntax.Inst) bool { return i.Op == syntax.InstRune1 && i.Rune[0] == '\n' }
	if slices.ContainsFunc(prog.Inst, isLineBreak) {
		return nil, errors.New("a query is matched against one line at a time, so it cannot hold a line break")
	}
	re, err := regexp.Compile(expr)
	q := &query{Regexp: re, steps: len(prog.Inst), needles: needlesOf(parsed)}
	if parsed.Op == syntax.OpConcat {
		for _, sub := range parsed.Sub {
			if only := needlesOf(sub); len(only) == 1 && !only[0].ignoreCase {
				q.also = append(q.also, only[0])
			}
		}
	}
	return q, err
}

// A scanner runs a query, and keeps its buffers from one text to the next.
type scanner struct {
	*query
	ctx   context.Context
	lower []byte // the text in lower case, if a needle ignores case
	next  []int  // where each needle is found next
}

func (q *query) scanner(ctx context.Context) *scanner { return &scanner{query: q, ctx: ctx} }

// scan calls found for each matching line of text, until it returns false.
// It passes the bounds of the line, and the offset of the match within the line.
func (s *scanner) scan(text []byte, found func(start, end, match int) bool) {
	s.next = s.next[:0]
	for range s.needles {
		s.next = append(s.next, -1)
	}
	if slices.ContainsFunc(s.needles, func(n needle) bool { return n.ignoreCase }) {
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
		match := s.find(line)
		if match >= 0 && !found(start, start+len(line), match) {
			return
		}
		from = end + 1
	}
}

// candidate returns the first offset, at or after from, that may be on a matching line.
// It returns len(text) if there is none.
func (s *scanner) candidate(text []byte, from int) int {
	if len(s.needles) == 0 {
		return from
	}
	for i, n := range s.needles {
		switch {
		case s.next[i] >= from:
		case n.ignoreCase:
			s.next[i] = from + n.index(s.lower[from:])
		default:
			s.next[i] = from + n.index(text[from:])
		}
	}
	return slices.Min(s.next)
}

// find returns where the first match in line starts, or -1.
func (s *scanner) find(line []byte) int {
	if slices.ContainsFunc(s.also, func(n needle) bool { return n.index(line) == len(line) }) {
		return -1
	}
	// Matching a slice is faster than matching a reader, but it cannot be cancelled.
	const maxUncancelledSteps = 1 << 30
	var at []int
	if len(line) > maxUncancelledSteps/s.steps {
		at = s.FindReaderIndex(contextReader{s.ctx, bytes.NewReader(line)})
	} else {
		at = s.FindIndex(line)
	}
	if at == nil {
		return -1
	}
	return at[0]
}

// A contextReader ends when its context does.
type contextReader struct {
	ctx context.Context
	in  io.RuneReader
}

func (c contextReader) ReadRune() (r rune, size int, err error) {
	if err := c.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return c.in.ReadRune()
}
