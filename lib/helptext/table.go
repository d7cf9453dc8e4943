package helptext

import "strings"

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
				rows[len(rows)-1].stacked = d.goesOn(rows[len(rows)-1], r)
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

// goesOn reports whether the spec above goes on in the row r, directly below it.
func (d *document) goesOn(above, r *row) bool {
	if len(above.about) > 0 {
		return above.unfinished && len(above.about) == 1 && r.indent > above.indent && len(r.spellings) == 1
	}
	return above.unfinished || d.manual && above.indent == r.indent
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
	case fit == noFit, d.manual && isData(l.text):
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

// isData reports whether text is a flag and then columns without a word in
// them, as in a table that compares the effects of options.
func isData(text string) bool {
	_, cells := cutColumn(text)
	return strings.Contains(cells, gap) && strings.ToUpper(cells) == cells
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
