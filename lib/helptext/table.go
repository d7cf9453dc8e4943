package helptext

import (
	"slices"
	"strings"
)

const (
	// maxAbout bounds the lines of description kept for one row.
	maxAbout = 40
	// manualIndent is the step by which a manual page indents its text.
	manualIndent = 7
)

// A row is one entry of an option table.
type row struct {
	spec
	indent int
	column int      // where its description starts, or 0 while that is unknown
	about  []string // the lines of description, with "" between paragraphs
	in     *section
	// stacked reports that the row is directly above another, whose
	// description it shares.
	stacked bool
}

// A fit is the evidence that a line which starts with a flag is a row.
type fit int

const (
	noFit    fit = iota
	runOn        // the description follows after one space
	alone        // the line is nothing but a spec
	aligned      // the description starts in the table's column
	columned     // a gap or a mark parts spec and description
)

// findRows claims the lines of option tables.
func (d *document) findRows() []*row {
	var rows, open []*row // open holds the rows that enclose this line, outermost first
	column := 0           // of the latest description
	for i := range d.lines {
		l := &d.lines[i]
		if l.role != prose {
			if !l.empty() {
				open = nil
			}
			continue
		}
		for len(open) > 0 && !d.continues(open[len(open)-1], i) {
			open = open[:len(open)-1]
		}
		var parent *row
		if len(open) > 0 {
			parent = open[len(open)-1]
		}
		if r := d.rowAt(i, parent, column); r != nil {
			if d.at(i-1).role == optionLine && len(rows) > 0 {
				d.stack(rows[len(rows)-1], r, i)
			}
			l.role = optionLine
			rows = append(rows, r.sideBySide()...)
			parent, open = r, append(open, r)
		} else if parent != nil {
			parent.extend(*l, d.at(i-1).empty())
			l.role = optionLine
		}
		if parent != nil && parent.column > 0 {
			column = parent.column
		}
	}
	return rows
}

// continues reports whether line i lies within the description of r.
func (d *document) continues(r *row, i int) bool {
	l := d.lines[i]
	if startsWithFlag(l.text) {
		return r.column > r.indent && l.indent >= r.column-1 && l.indent > r.indent
	}
	// Some tables do not indent their descriptions, but leave a blank line after each.
	flush := l.indent == r.indent && d.at(i-1).role == optionLine && (r.column == 0 || r.column == r.indent)
	return l.indent > r.indent || flush && !d.manual && !opensFlag(firstWord(l.text))
}

func (r *row) extend(l line, afterBlank bool) {
	if r.column == 0 || len(r.about) == 1 && l.indent < r.column && !afterBlank {
		r.column = l.indent
	}
	if len(r.about) >= maxAbout {
		return
	}
	if afterBlank && len(r.about) > 0 {
		r.about = append(r.about, "")
	}
	r.about = append(r.about, l.text)
}

// stack notes that the spec above goes on in the row r, at line i.
func (d *document) stack(above, r *row, i int) {
	above.stacked = len(above.about) == 0 && (d.manual && above.indent == r.indent || strings.HasSuffix(d.at(i-1).text, ","))
}

// rowAt reads line i as a row, or returns nil if it is prose that happens to
// start with a flag. The line lies in the description of parent, if any.
func (d *document) rowAt(i int, parent *row, column int) *row {
	l := d.lines[i]
	if !startsWithFlag(strings.TrimPrefix(l.text, "[")) || isFragment(l.text) && !strings.Contains(l.text, gap) && d.nextText(i).indent <= l.indent {
		return nil
	}
	r, fit := d.splitRow(i, column)
	above, below := d.at(i-1), d.nextText(i)
	described := below.indent > l.indent && !startsWithFlag(below.text)
	startsParagraph := above.role != prose && above.role != optionLine || above.indent != l.indent || strings.HasSuffix(above.text, ":")
	var ok bool
	switch {
	case fit == noFit:
	case l.in.topic == aboutExamples || l.in.topic == aboutOther:
		ok = !d.manual && (fit == columned || fit == alone && described)
	case parent != nil && d.manual:
		ok = above.empty() && (fit == columned || fit == alone && described) && (!isDigit(l.text[1]) || len(r.spellings) > 1)
	case parent != nil:
		ok = fit == columned || fit == alone && described && above.empty()
	case above.role == prose && !startsParagraph:
		ok = fit == columned && !d.manual || fit == alone && (described || !d.manual && startsWithFlag(below.text))
	case fit == runOn && d.manual:
		ok = r.column-r.indent == manualIndent && above.role != prose
	case fit == runOn:
		ok = above.role == optionLine || startsWithFlag(below.text) || l.in.topic == aboutOptions
	case fit == alone && d.manual:
		ok = described || startsWithFlag(below.text) || above.role == optionLine
	default:
		ok = true
	}
	if !ok {
		return nil
	}
	return r
}

// splitRow parts line i into spec and description. The table's descriptions
// have so far started at column.
func (d *document) splitRow(i, column int) (*row, fit) {
	l := d.lines[i]
	below := d.nextText(i)
	described := below.indent > l.indent && !startsWithFlag(below.text)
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
	whole := parseSpec(head, maxPhrase)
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
	case len(s.spellings) == 0 || startsWithFlag(s.rest) || oneOf(firstWord(s.rest), functionWords+" , option options flag flags"):
		return nil, noFit
	}
	return newRow(s, l.text[min(len(l.text), len(closeBrackets(l.text))-len(s.rest)):]), runOn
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
	return goesOn || s.spellings[0].value == None && (s.spellings[0].short() || negates(s.spellings[0].flag, firstWord(head)))
}

func isValueColumn(cell string) bool {
	words := splitWords(clip(cell, maxSpec))
	if len(words) > 2 || len(words) == 2 && words[1].text != "RANGE" {
		return false
	}
	if _, bracket := unwrap(cell); bracket == '[' {
		return !strings.Contains(cell, " ") && !isTypeTag(cell)
	}
	return looksLikePlaceholder(words[0].text) && !strings.Contains(cell, "..") || isTypeName(cell)
}

// cutMark splits text at the punctuation that some tables have in place of a gap.
func cutMark(text string) (head, tail string, ok bool) {
	for _, w := range splitWords(clip(text, maxSpec)) {
		end := w.at + len(w.text)
		if end < len(text) && (oneOf(w.text, "- -- # =") || strings.HasSuffix(w.text, ":") || len(w.text) > len(ellipsis) && isDots(w.text)) {
			tail = strings.TrimLeft(text[end:], " ")
			return text[:w.at] + strings.TrimRight(w.text, "-#=:."), tail, !startsWithFlag(tail)
		}
	}
	return "", "", false
}

func trimMark(about string) string {
	if mark, rest, _ := strings.Cut(about, " "); oneOf(mark, "- -- : # =") {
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

// sideBySide returns r and, where a table has two options on a line, the second.
func (r *row) sideBySide() []*row {
	if len(r.about) == 0 || !r.spellings[0].short() {
		return []*row{r}
	}
	text := r.about[0]
	at := strings.Index(text, " -")
	if at < 0 {
		return []*row{r}
	}
	head, tail := cutColumn(text[at+1:])
	afterGap := text[max(at-1, 0)] == ' '
	if tail == "" && afterGap {
		head, tail, _ = strings.Cut(head, " ")
	}
	s := parseSpec(head, 1)
	if tail == "" || !s.complete() || len(s.spellings[0].flag) > 3 || strings.HasSuffix(text[:at], ". ") ||
		slices.ContainsFunc(s.spellings, func(s spelling) bool { return !afterGap && s.value != None }) {
		return []*row{r}
	}
	r.about[0] = strings.TrimSpace(text[:at])
	return []*row{r, {spec: s, about: []string{tail}, in: r.in}}
}

// findAssignments claims a table of key=value operands. It must come before
// any option, since later ones list what an option's value may hold.
func (d *document) findAssignments() []*row {
	var rows []*row
	first, end := 0, 0
	for i, l := range d.lines {
		if l.role == optionLine {
			break
		}
		if l.role != prose || l.in.topic == aboutExamples {
			continue
		}
		head, tail := cutColumn(l.text)
		if d.manual && tail == "" {
			head, tail, _ = strings.Cut(head, " ")
		}
		key, value, _ := strings.Cut(head, "=")
		if isKeyword(key) && isLiteral(value) && isCapitals(value) {
			if len(rows) == 0 {
				first = i
			}
			s := spelling{flag: key, value: Required, attach: Equals, placeholders: []string{value}}
			rows = append(rows, &row{spec: spec{spellings: []spelling{s}}, indent: l.indent, in: l.in})
			l.text = tail
		} else if len(rows) == 0 || l.indent <= rows[len(rows)-1].indent {
			continue
		}
		if end = i + 1; l.text != "" {
			rows[len(rows)-1].extend(l, false)
		}
	}
	if len(rows) < 2 {
		return nil
	}
	d.claim(first, end, optionLine)
	return rows
}
