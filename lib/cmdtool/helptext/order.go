package helptext

import (
	"slices"
	"strings"
)

// noteScope records an argument with options of its own, given terms that start
// with the placeholder for those. It has the shape "[[NAME options] [-f] NAME]" or
// "[[options] NAME]...", or follows one such and has the same placeholder.
func (s *synopsis) noteScope(terms []term, ctx context) {
	options, rest := terms[0].text, terms[1:]
	scope := Scope{Repeatable: ctx.repeats}
	if len(rest) == 2 && rest[0].isFlag() {
		scope.Flag, rest = rest[0].text, rest[1:]
	}
	if len(rest) == 0 || rest[0].hasFlag() || len(s.scopes) == maxOperands {
		return
	}
	scope.Name = snakeCase(rest[0].text)
	subject, _, qualified := strings.Cut(snakeCase(options), "_")
	own := qualified && strings.HasPrefix(scope.Name, subject) || ctx.repeats && typeOf(scope.Name) == Path
	if (ctx.enclosed && len(rest) == 1 && own || options == s.scoping) && !slices.Contains(s.scopes, scope) {
		s.scopes, s.scoping = append(s.scopes, scope), options
	}
}

// lateList reports whether t, which follows an operand, is a group of known flags
// such as "[-x list]" or "[-xi list]", and if so records them. Anywhere earlier,
// their list would swallow the operands.
func (s *synopsis) lateList(t term) bool {
	if len(t.group) != 1 || len(t.group[0]) != 2 || !t.group[0][0].isFlag() {
		return false
	}
	flag, list := t.group[0][0].text, t.group[0][1].text
	unknown := func(sp spelling) bool { return s.table.byFlag[sp.flag] == nil }
	spellings := []spelling{{flag: flag, value: None}}
	if unknown(spellings[0]) && flag[1] != '-' {
		spellings = cluster(flag[1:])
	}
	if !strings.HasSuffix(list, "list") || slices.ContainsFunc(spellings, unknown) {
		return false
	}
	for _, sp := range spellings {
		sp.addWord(list)
		s.table.byFlag[sp.flag].Late = true
		s.options = append(s.options, mention{names: []spelling{sp}, enclosed: true, under: s.under})
	}
	return true
}
