// Package jsontext rewrites JSON so that a person can trust what they read, and
// so that two spellings of one value can be compared as text.
//
// Its output is on one line, and every character in it is visible. All others
// are escaped: controls, marks of direction, and characters of no width.
package jsontext

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"mcpipe/lib/raw"
)

// Visible returns a valid JSON value with its keys in their order.
func Visible(value string) string {
	var w writer
	w.value(value)
	return w.String()
}

// Canonical returns the same text for values that differ only in the order of
// their keys, in white space or in escapes. A key that is given twice stays so.
func Canonical(value string) string {
	w := writer{sorted: true}
	w.Grow(len(value))
	w.value(value)
	return w.String()
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	var w writer
	w.quote(text)
	return w.String()
}

type writer struct {
	strings.Builder
	sorted bool
}

func (w *writer) value(value string) {
	switch value = strings.TrimSpace(value); {
	case strings.HasPrefix(value, "{"):
		w.object(value)
	case strings.HasPrefix(value, "["):
		w.WriteByte('[')
		separator := ""
		for item := range raw.Items(value) {
			w.WriteString(separator)
			w.value(item)
			separator = ","
		}
		w.WriteByte(']')
	case strings.HasPrefix(value, `"`):
		w.quote(raw.String(value))
	default:
		w.WriteString(value)
	}
}

type member struct{ key, value string }

func (w *writer) object(object string) {
	var members []member
	for key, value := range raw.Members(object) {
		members = append(members, member{key, value})
	}
	if w.sorted {
		slices.SortStableFunc(members, compareKeys)
	}
	w.WriteByte('{')
	for i, m := range members {
		if i > 0 {
			w.WriteByte(',')
		}
		w.quote(m.key)
		w.WriteByte(':')
		w.value(m.value)
	}
	w.WriteByte('}')
}

// compareKeys puts "name" first, so that a definition opens with what it defines.
func compareKeys(a, b member) int {
	switch {
	case a.key == b.key:
		return 0
	case a.key == "name":
		return -1
	case b.key == "name":
		return 1
	}
	return strings.Compare(a.key, b.key)
}

func (w *writer) quote(text string) {
	w.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			w.WriteByte('\\')
			w.WriteRune(r)
		case r == '\n':
			w.WriteString(`\n`)
		case r == '\t':
			w.WriteString(`\t`)
		case isVisible(r):
			w.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(w, `\u%04x`, unit)
			}
		}
	}
	w.WriteByte('"')
}

func isVisible(r rune) bool {
	if r < unicode.MaxASCII {
		return r >= ' '
	}
	return unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
