package workspace

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// A sieve finds the lines that may match an expression, at one look-up a byte.
// It is a deterministic automaton, built as the text calls for it. It errs only
// towards a match: it takes every assertion for true, and stops at any byte
// beyond ASCII and when its table is full.
type sieve struct {
	prog  *syntax.Prog
	table []int32          // for a state plus a byte: the next state, unknown or stop
	sets  [][]uint32       // the instructions that wait in each state
	known map[string]int32 // states, by their sets
	start int32
	size  int // of the table and the sets
}

// A state is the place of its row in the table. The first row is not used.
const (
	unknown = 0
	stop    = -1
	rowSize = 256
	maxSize = 1 << 19
)

func newSieve(prog *syntax.Prog) *sieve {
	s := &sieve{prog: prog, table: make([]int32, rowSize), sets: [][]uint32{nil}, known: map[string]int32{}}
	s.start = s.state(nil)
	return s
}

// index returns a place on the first line of text that may match, or len(text).
func (s *sieve) index(text []byte) int {
	if s.start == stop {
		return 0
	}
	state, table := s.start, s.table
	for i, b := range text {
		next := table[state+int32(b)]
		if next == unknown {
			next = s.step(state, b)
			table = s.table
			table[state+int32(b)] = next
		}
		if state = next; state == stop {
			return i
		}
	}
	return len(text)
}

func (s *sieve) mayMatch(line []byte) bool { return s.start == stop || s.index(line) < len(line) }

func (s *sieve) step(state int32, b byte) int32 {
	switch {
	case b == '\n':
		return s.start
	case b >= utf8.RuneSelf, s.size > maxSize:
		return stop
	}
	var reached []uint32
	for _, pc := range s.sets[state/rowSize] {
		if inst := &s.prog.Inst[pc]; inst.MatchRune(rune(b)) {
			reached = append(reached, inst.Out)
		}
	}
	return s.state(reached)
}

// state returns the state in which these instructions are reached, and a new match may begin.
func (s *sieve) state(reached []uint32) int32 {
	var waiting []uint32
	seen := map[uint32]bool{}
	for todo := append([]uint32{uint32(s.prog.Start)}, reached...); len(todo) > 0; todo = todo[1:] {
		pc := todo[0]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &s.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return stop
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
			todo = append(todo, inst.Out)
		default:
			waiting = append(waiting, pc)
		}
	}
	slices.Sort(waiting)
	key := fmt.Sprint(waiting)
	if _, ok := s.known[key]; !ok {
		s.size += rowSize + len(waiting)
		s.known[key] = int32(len(s.table))
		s.sets, s.table = append(s.sets, waiting), append(s.table, make([]int32, rowSize)...)
	}
	return s.known[key]
}
