package workspace

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxNeedles bounds the passes over a file's text.
const maxNeedles = 16

// A needle is a part of an expression that is quick to search for. It is a
// literal, or else a run of bytes from one class, such as \d{12}.
type needle struct {
	literal    []byte
	ignoreCase bool // literal is in lower case, and is searched for in lower-case text
	rare       int  // the offset of literal's rarest byte

	class *[256]bool
	run   int // how many bytes of class must follow each other
}

// needlesOf returns needles of which every match of re holds at least one, or nil.
func needlesOf(re *syntax.Regexp) []needle {
	var needles []needle
	switch re.Op {
	case syntax.OpLiteral:
		return literalNeedle(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCharClass:
		return classNeedle(re.Rune, 1)
	case syntax.OpCapture, syntax.OpPlus:
		return needlesOf(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min == 0 {
			return nil
		}
		if re.Sub[0].Op == syntax.OpCharClass {
			return classNeedle(re.Sub[0].Rune, re.Min)
		}
		return needlesOf(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			other := needlesOf(sub)
			if selectivity(other) > selectivity(needles) {
				needles = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			more := needlesOf(sub)
			needles = append(needles, more...)
			if more == nil || len(needles) > maxNeedles {
				return nil
			}
		}
	}
	return needles
}

// selectivity estimates how well needles rule lines out. The weakest of them decides.
// A byte of a run counts 1, and a byte of a literal from 2 to 9 by its rarity.
func selectivity(needles []needle) int {
	weakest := 0
	for i, n := range needles {
		score := n.run
		for _, b := range n.literal {
			score += 2 + rarity(b)/8
		}
		if i == 0 || score < weakest {
			weakest = score
		}
	}
	return weakest
}

// classNeedle takes a class as pairs of its first and last characters.
func classNeedle(ranges []rune, run int) []needle {
	var class [256]bool
	for pair := range slices.Chunk(ranges, 2) {
		first, last := min(pair[0], utf8.RuneSelf), pair[1]
		if last >= utf8.RuneSelf {
			last = 255 // any byte beyond ASCII may be part of such a character
		}
		for b := first; b <= last; b++ {
			class[b] = true
		}
	}
	return []needle{{class: &class, run: run}}
}

// literalNeedle returns the longest part of a literal that can be compared as bytes.
func literalNeedle(runes []rune, ignoreCase bool) []needle {
	var longest, part []byte
	for _, r := range runes {
		switch {
		case r == utf8.RuneError: // it matches any invalid byte
			part = nil
		case ignoreCase && !casesAreASCII(r):
			part = nil
		case ignoreCase:
			part = utf8.AppendRune(part, unicode.ToLower(r))
		default:
			part = utf8.AppendRune(part, r)
		}
		if len(part) > len(longest) {
			longest = part
		}
	}
	if longest == nil {
		return nil
	}
	n := needle{literal: longest, ignoreCase: ignoreCase}
	for i, b := range longest {
		if rarity(b) > rarity(longest[n.rare]) {
			n.rare = i
		}
	}
	return []needle{n}
}

// casesAreASCII reports whether r has no other case, or has all of its cases in ASCII.
// That is false for k, since the Kelvin sign is one of its cases.
func casesAreASCII(r rune) bool {
	other := unicode.SimpleFold(r)
	return other == r && unicode.ToLower(r) == r || max(r, other, unicode.SimpleFold(other)) < utf8.RuneSelf
}

// rarity ranks a byte by how seldom source code and prose have it.
func rarity(b byte) int {
	const commonFirst = " e\ttarnsio,l0c.du()p_mf/hg=\"1xbvy:2{}-wSTAERIC*kONPLDMF"
	if i := strings.IndexByte(commonFirst, b); i >= 0 {
		return i
	}
	return len(commonFirst)
}

// index returns the offset of n in text, or len(text).
func (n needle) index(text []byte) int {
	if n.class != nil {
		return n.indexRun(text)
	}
	for at, misses := 0, 0; at+len(n.literal) <= len(text); at, misses = at+1, misses+1 {
		var skip int
		if misses > 8+at/64 { // the byte is not rare in this text
			skip = bytes.Index(text[at:], n.literal)
		} else {
			skip = bytes.IndexByte(text[at+n.rare:], n.literal[n.rare])
		}
		if skip < 0 {
			break
		}
		at += skip
		if bytes.HasPrefix(text[at:], n.literal) {
			return at
		}
	}
	return len(text)
}

// indexRun tests each window from its end, as Boyer-Moore does. A byte that is
// not in the class rules out every window that holds it.
func (n needle) indexRun(text []byte) int {
	for start := 0; start+n.run <= len(text); {
		i := start + n.run - 1
		for i >= start && n.class[text[i]] {
			i--
		}
		if i < start {
			return start
		}
		start = i + 1
	}
	return len(text)
}

// lower returns text with its ASCII letters in lower case, in buffer if that is
// large enough. Unlike [bytes.ToLower], it keeps every byte at its offset.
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

// lowerEight lowers the eight bytes of word at once.
func lowerEight(word uint64) uint64 {
	const ones = 0x0101010101010101
	low := word & (0x7f * ones)
	// The top bit of each byte that is at least A, not past Z, and ASCII.
	upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & (0x80 * ones)
	return word | upper>>2
}
