package helptext

import (
	"slices"
	"strings"
)

// answersWith1 reports whether the text says that exit status 1 is an answer, as
// in "exit status is 0 if inputs are the same, 1 if different, 2 if trouble".
func (d *document) answersWith1() bool {
	const linesAfter = 6
	for i, l := range d.lines {
		// The phrases lack their first letter, which may be of either case.
		opens := l.role == heading && mentions(l.text, "exit return") ||
			containsAny(l.text, "xit status", "xit code", "xit value", "xits with", "xit with", "eturn code",
				"eturns 1")
		if !opens {
			continue
		}
		var lines []string
		for next := i; next <= i+linesAfter; next++ {
			lines = append(lines, d.at(next).text)
		}
		if isAnswer(strings.Fields(strings.ToLower(joinLines(lines)))) {
			return true
		}
	}
	return false
}

// isAnswer reports whether words give status 1 a meaning that is no failure.
func isAnswer(words []string) bool {
	isStatus := func(w string) bool { return oneOf(strings.Trim(w, ",.:;()'`>"), "0 1 2 3 4") }
	at := slices.IndexFunc(words, func(w string) bool { return strings.Trim(w, ",.:;()'`") == "1" })
	if at < 0 {
		return false
	}
	clause := words[at+1:]
	for i, w := range clause {
		if isStatus(w) || strings.HasSuffix(w, ".") || strings.HasSuffix(w, ";") {
			clause = clause[:i+1]
			break
		}
	}
	if len(clause) > 0 && strings.HasPrefix(clause[0], "otherwise") { // the opposite of status 0
		return mentions(strings.Join(words[:at], " "), "selected match matches matched")
	}
	meaning := strings.Join(clause, " ")
	negative := mentions(meaning, "no none") && mentions(meaning, "match matches matched matching selected")
	return (negative || mentions(meaning, "differ differs different differences false null")) &&
		!mentions(meaning, "error errors fail fails failed failure failures")
}
