package helptext

import (
	"slices"
	"strings"
)

// splitRow parts line i into spec and description. The table's descriptions
// have so far started at column.
func (d *document) splitRow(i, column int) (*row, fit) {
	l := d.lines[i]
	below, described := d.nextText(i), d.isDescribed(i)
	newRow := func(s spec, about string) *row {
		r := &row{spec: s, indent: l.indent, in: l.in}
		if about != "" {
			r.column = l.indent + len(l.text) - len(about)
			r.about = []string{trimMark(about)}
		}
		return r
	}
	head, tail := specColumns(l.text)
	if before, after, ok := cutMark(head); ok {
		if s := parseSpec(before, 2); s.complete() {
			return newRow(s, l.text[len(head)-len(after):]), columned
		}
	}
	if d.manual && described && below.indent < l.indent+len(l.text)-len(tail) && isPlainName(tail) {
		head, tail = l.text, "" // one word, out of line with the description, names the value
	}
	whole := parseSpec(head, maxPhrase)
	if opensRow(tail) {
		whole = parseSpec(head, 1) // beside another option, several words are a description
	}
	if whole.complete() && tail != "" {
		return newRow(whole, tail), columned
	}
	for _, at := range []int{column - l.indent, below.indent - l.indent} {
		if s, ok := splitAt(l.text, at, whole, described); ok {
			return newRow(s, l.text[at:]), aligned
		}
	}
	if whole.complete() && (described || d.manual) {
		return newRow(whole, ""), alone
	}
	s := parseSpec(closeBrackets(l.text), 1)
	switch {
	case s.complete():
		return newRow(s, ""), alone
	case len(s.spellings) == 0 || startsWithFlag(s.rest) ||
		oneOf(firstWord(s.rest), functionWords+" , option options flag flags"):
		return nil, noFit
	}
	return newRow(s, l.text[min(len(l.text), len(closeBrackets(l.text))-len(s.rest)):]), runOn
}

// opensRow reports whether cell is a short switch, with a dash or a plus, and its description.
func opensRow(cell string) bool {
	flag, about, _ := strings.Cut(strings.TrimPrefix(cell, "+|"), " ")
	return len(flag) == 2 && among(flag[0], "-+") && isLetter(flag[1]) && about != ""
}

// isPlainName reports whether cell is one word in small letters, such as "dir[,dir]".
func isPlainName(cell string) bool {
	return isKeyword(mainPart(cell)) && !strings.Contains(cell, " ")
}

// splitAt reads the text before offset at as a spec, if a description starts
// there. That is less likely when the whole line reads as a spec.
func splitAt(text string, at int, whole spec, described bool) (spec, bool) {
	if at < 2 || at >= len(text) || text[at-1] != ' ' || text[at] == ' ' {
		return spec{}, false
	}
	s, about := parseSpec(text[:at], 1), text[at:]
	first := firstWord(about)
	if !s.complete() || isSeparator(first) || opensFlag(first) {
		return spec{}, false
	}
	namesValue := described && strings.Count(about, " ") < 2 || !isLetter(about[0]) || looksLikePlaceholder(first)
	return s, !whole.complete() || !namesValue && len(whole.spellings) == len(s.spellings)
}

// specColumns parts text at the gap after the last column that belongs to the
// spec: flags and placeholders may have columns of their own.
func specColumns(text string) (head, tail string) {
	head, tail = cutColumn(text)
	for tail != "" && len(head) < maxSpec {
		cell, rest := cutColumn(tail)
		switch {
		case strings.Trim(cell, ". ") == "" || isSeparator(cell):
		case opensFlag(firstWord(cell)) && addsNames(head, cell, rest):
		case isValueColumn(cell) && (rest != "" || cell[0] == '<' || isTypeName(cell)):
		default:
			return head, tail
		}
		head, tail = strings.TrimRight(text[:len(text)-len(rest)], " "), rest
	}
	return head, tail
}

// addsNames reports whether a cell that starts with a flag goes on with the
// spec in head, and is not a description such as "--format=long".
func addsNames(head, cell, rest string) bool {
	if len(strings.TrimSuffix(head, ",")) == 2 && strings.HasPrefix(cell, "--") {
		return true
	}
	s := parseSpec(cell, 1)
	if !s.complete() {
		return false
	}
	goesOn := rest != "" || strings.HasSuffix(head, ",") || !strings.Contains(head, "--")
	return goesOn || s.spellings[0].value == None && s.spellings[0].short()
}

func isValueColumn(cell string) bool {
	words := splitWords(clip(cell, maxSpec))
	if len(words) > 2 || len(words) == 2 && words[1].text != "RANGE" {
		return false
	}
	if isTypeTag(cell) {
		return false
	}
	return looksLikePlaceholder(words[0].text) && !strings.Contains(strings.TrimSuffix(cell, ">..."), "..") ||
		isTypeName(cell)
}

// cutMark splits text at the punctuation that some tables have in place of a gap.
func cutMark(text string) (head, tail string, ok bool) {
	for _, w := range splitWords(clip(text, maxSpec)) {
		end := w.at + len(w.text)
		if end < len(text) && (oneOf(w.text, "- -- # =") || strings.HasSuffix(w.text, ":")) {
			tail = strings.TrimLeft(text[end:], " ")
			isValue := w.text == "=" && looksLikePlaceholder(firstWord(tail))
			return text[:w.at] + strings.TrimRight(w.text, "-#=:"), tail, !startsWithFlag(tail) && !isValue
		}
	}
	return "", "", false
}

// trimMark removes the punctuation, or the column of codes such as "E..V..",
// that opens a description.
func trimMark(about string) string {
	if mark, rest, _ := strings.Cut(about, " "); oneOf(mark, "- -- : # =") ||
		isCapitals(mark) && strings.Count(mark, ".") > len(ellipsis) {
		return strings.TrimLeft(rest, " ")
	}
	return about
}

// closeBrackets completes a spec whose list of values goes on in the next line.
func closeBrackets(text string) string {
	for _, kind := range []int{0, 2} {
		if strings.Count(text, openers[kind:kind+1]) > strings.Count(text, closers[kind:kind+1]) {
			return text + closers[kind:kind+1]
		}
	}
	return text
}

// sideBySide returns r and, where a table has several options on a line, the others.
func (r *row) sideBySide() []*row {
	if len(r.about) == 0 || len(r.about[0]) > maxSpec || !r.spellings[0].short() {
		return []*row{r}
	}
	text := r.about[0]
	at := strings.Index(text, " -")
	if at < 0 {
		return []*row{r}
	}
	head, tail := cutColumn(text[at+1:])
	afterGap := text[max(at-1, 0)] == ' '
	if afterGap && (tail == "" || !parseSpec(head, 1).complete()) {
		head, tail, _ = strings.Cut(text[at+1:], " ")
		if value, about, _ := strings.Cut(tail, " "); strings.HasPrefix(value, "[") {
			head, tail = head+" "+value, about
		}
	}
	s := parseSpec(head, 1)
	if tail == "" || !s.complete() || len(s.spellings[0].flag) > 3 || strings.HasSuffix(text[:at], ". ") ||
		slices.ContainsFunc(s.spellings, func(s spelling) bool { return !afterGap && s.value != None }) {
		return []*row{r}
	}
	r.about[0] = strings.TrimSpace(text[:at])
	next := &row{spec: s, about: []string{tail}, in: r.in}
	return append([]*row{r}, next.sideBySide()...)
}
