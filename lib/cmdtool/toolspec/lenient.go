package toolspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// dropBlanks returns a call's properties without the empty ones that mean "unused".
//
// Some models fill every property, with "" or [] or 0 for those that they do not
// want. One "" may be meant, as an empty value or a bare flag. Several are filling.
// If a filled property could still be meant, the call is refused.
func (s *Spec) dropBlanks(members []member) ([]member, error) {
	blanks, bare, hasWords := 0, 0, false
	for _, m := range members {
		hasWords = hasWords || m.name == Argv && !isBlank(m.value) && s.Has(Argv)
		if isBlank(m.value) {
			blanks++
		}
		if p := s.param(m.name); p != nil && p.Value == helptext.Optional && m.value == `""` {
			bare++
		}
	}
	filled := blanks-bare >= 2 || blanks > bare && blanks >= 3 || blanks >= 4
	var kept []member
	var unclear []string
	for _, m := range members {
		p, empty := s.param(m.name), m.value == `""`
		switch {
		case p != nil && filled && hasWords && (empty || m.value == "0" || m.value == "false"):
		case p != nil && filled && (m.value == "0" || empty && p.Value == helptext.Optional):
			unclear = append(unclear, m.name)
		case !empty, p != nil && p.takesEmpty() && (!filled || p.Required):
			kept = append(kept, m)
		}
	}
	if unclear != nil {
		return nil, fmt.Errorf(`%s: among so many empty values, it is unclear whether "" or 0 is meant; `+
			"leave out the properties that you do not use, give them as null, or use argv",
			excerpt(strings.Join(unclear, ", ")))
	}
	return kept, nil
}

func isBlank(value string) bool { return value == `""` || value == "[]" }

// takesEmpty reports whether "" can be meant as a value of p.
func (p *Param) takesEmpty() bool {
	if len(p.Flags) == 0 {
		return p.Required || p.Expected
	}
	isText := p.Value == helptext.Required && p.Type == helptext.String && len(p.Choices) == 0 && p.Words < 2
	return isText || p.Value == helptext.Optional
}

// unwrapText undoes what some clients do to a value. They send a list or a switch
// as JSON in a string, or they parse a string that holds a JSON object.
//
// P is nil for a property that is no option or operand. IsList says whether that holds a list.
func unwrapText(value string, p *Param, isList bool) (string, error) {
	if p != nil && p.Value != helptext.None && p.Type == helptext.String && value[0] == '{' {
		return raw.Quote(value), nil
	}
	if value[0] != '"' || p == nil && !isList {
		return value, nil
	}
	inner := strings.TrimSpace(raw.String(value))
	if p != nil && p.Value == helptext.None && (inner == "true" || inner == "false") {
		return inner, nil
	}
	if !isListOfTexts(inner) {
		return value, nil
	}
	switch {
	case p == nil, p.Words > 1, p.Type == helptext.Path, p.Repeatable && len(p.Flags) == 0:
		return inner, nil
	case p.Repeatable || p.Variadic: // a pattern or a request's body may look just so
		return "", errors.New("this string holds a list; " +
			"give a real list, with the string as its item if that is meant")
	}
	return value, nil
}

// isListOfTexts reports whether s is a JSON list that is empty, or starts with a string or a list.
func isListOfTexts(s string) bool {
	rest, opens := strings.CutPrefix(s, "[")
	rest = strings.TrimSpace(rest)
	return opens && rest != "" && strings.ContainsAny(rest[:1], `"[]`) && json.Valid([]byte(s)) &&
		countValues(s, 0, maxValues) <= maxValues
}

// WordsOf returns the argv in a call's arguments, as [Spec.Read] would, or nil.
func WordsOf(arguments string) ([]string, error) {
	value := raw.Get(arguments, Argv)
	if value == "" {
		return nil, nil
	}
	value, _ = unwrapText(value, nil, true)
	return decodeArgv(value)
}

// decodeArgv returns the words of argv, which are not nil.
func decodeArgv(value string) ([]string, error) {
	if value[0] != '[' {
		return nil, fmt.Errorf(`want a list with one word each, such as ["-n", "two words"], not %s`, excerpt(value))
	}
	words := []string{}
	for item := range raw.Items(value) {
		switch {
		case item[0] == '"':
			words = append(words, raw.String(item))
		case isNumber(item):
			words = append(words, item)
		default:
			return nil, fmt.Errorf("want strings, not %s", excerpt(item))
		}
	}
	if slices.ContainsFunc(words, func(word string) bool { return strings.ContainsRune(word, 0) }) {
		return nil, errNUL
	}
	return words, nil
}
