package toolspec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// decode returns the words of each occurrence that a property's value asks for.
//
// Types are inferred from prose, so it also takes what is unambiguous though the
// schema differs: a number for a string and the reverse, one value for a list,
// and a list of texts for an option, or for the last operand, that help does not
// say can be repeated.
func (p *Param) decode(value string, last bool) ([][]string, error) {
	if p.Value == helptext.None {
		return p.decodeFlag(value)
	}
	items := []string{value}
	if value[0] == '[' {
		items = slices.Collect(raw.Items(value))
		isText := len(p.Choices) == 0 && (p.Type == helptext.String || p.Type == helptext.Path)
		mayRepeat := p.Repeatable || p.Variadic || isText && (len(p.Flags) > 0 || last)
		if !mayRepeat && len(items) > 0 {
			return nil, p.mismatch(value)
		}
		if (p.Words > 1 || p.Variadic) && slices.ContainsFunc(items, notArray) {
			items = []string{value}
		}
	}
	var occurrences [][]string
	for _, item := range items {
		if p.Value == helptext.Optional && (item == "true" || item == `""`) {
			occurrences = append(occurrences, nil)
			continue
		}
		if p.Value == helptext.Optional && item == "false" {
			continue
		}
		words, err := p.decodeWords(item)
		if err != nil {
			return nil, err
		}
		occurrences = append(occurrences, words)
	}
	return occurrences, nil
}

// countValues counts the items of a list, or of a list of lists. It stops past limit.
func countValues(value string, depth, limit int) int {
	if value[0] != '[' || depth == 2 {
		return 1
	}
	n := 0
	for item := range raw.Items(value) {
		n += max(1, countValues(item, depth+1, limit-n))
		if n > limit {
			break
		}
	}
	return n
}

// isLast reports whether p is the last operand, or the last before a "--".
func (s *Spec) isLast(p *Param) bool {
	next := slices.Index(s.Operands, p) + 1
	return next > 0 && (next == len(s.Operands) || s.Operands[next].AfterDashes)
}

func notArray(value string) bool { return value[0] != '[' }

func (p *Param) decodeFlag(value string) ([][]string, error) {
	const maxRepeats = 9
	count, err := strconv.Atoi(value)
	switch {
	case value == "true":
		count = 1
	case value == "false" && p.Off != "":
		return [][]string{{"false"}}, nil
	case value == "false":
	case err != nil || !p.Repeatable || count < 0 || count > maxRepeats:
		return nil, p.mismatch(value)
	}
	return make([][]string, count), nil
}

// decodeWords returns the words of one occurrence.
func (p *Param) decodeWords(item string) ([]string, error) {
	scalars := []string{item}
	if item[0] == '[' && (p.Words > 1 || p.Variadic) {
		scalars = slices.Collect(raw.Items(item))
	}
	if len(scalars) == 0 || !p.Variadic && len(scalars) != max(p.Words, 1) {
		return nil, p.mismatch(item)
	}
	words := make([]string, len(scalars))
	for i, scalar := range scalars {
		switch {
		case scalar[0] == '"':
			words[i] = raw.String(scalar)
		case !isNumber(scalar):
			return nil, p.mismatch(scalar)
		case p.Type == helptext.Integer:
			words[i] = strings.TrimSuffix(scalar, ".0")
		default:
			words[i] = scalar
		}
	}
	return words, p.check(words)
}

// isNumber reports whether a JSON value is a number.
func isNumber(value string) bool { return value[0] == '-' || '0' <= value[0] && value[0] <= '9' }

var errNUL = errors.New("a command line cannot hold a NUL character; pass such text in " + Stdin)

// check returns an error unless each word is a value of p.
func (p *Param) check(words []string) error {
	for _, word := range words {
		switch {
		case strings.ContainsRune(word, 0):
			return errNUL
		case len(p.Choices) > 0 && !slices.Contains(p.Choices, word):
			return fmt.Errorf("want one of %s, not %q", strings.Join(p.Choices, ", "), excerpt(word))
		case slices.Contains(p.Flags, levelFlag) && !isDigits(word): // "-" and any other text is an option
			return fmt.Errorf("want a whole number, not %q", excerpt(word))
		case !numeric(p.Type, word):
			return p.mismatch(strconv.Quote(word))
		}
	}
	return nil
}

func isDigits(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

// numeric reports whether word suits a type, if that is a number's. A sign and a
// unit may come with the digits, as in "+5" and "10K".
func numeric(t helptext.Type, word string) bool {
	if t != helptext.Integer && t != helptext.Number {
		return true
	}
	digits := strings.TrimLeft(word, "+-.")
	return digits != "" && isDigits(digits[:1]) && (t == helptext.Number || !strings.Contains(word, "."))
}

func (p *Param) mismatch(got string) error {
	want := "a string"
	switch {
	case p.Value == helptext.None:
		return fmt.Errorf("want true or false, not %s", excerpt(got))
	case p.Words > 1:
		want = fmt.Sprintf("a list of %d strings", p.Words)
	case p.Value == helptext.Optional && p.Type != helptext.Integer:
		want = `a string ("" for the bare flag)`
	case p.Type == helptext.Integer:
		want = "an integer"
	case p.Type == helptext.Number:
		want = "a number"
	}
	if p.Repeatable || p.Variadic {
		want = "a list, each item " + want
	}
	return fmt.Errorf("want %s, not %s", want, excerpt(got))
}
