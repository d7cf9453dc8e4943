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
	isUsage := isFragment(l.text) && !strings.Contains(l.text, gap) && d.at(i+1).indent <= l.indent
	if isUsage || !startsWithFlag(strings.TrimPrefix(l.text, "[")) {
		return nil
	}
	r, fit := d.splitRow(i, column)
	isRow := d.isHelpRow
	if d.manual {
		isRow = d.isManualRow
	}
	if fit == noFit || !isRow(i, r, fit, parent != nil) {
		return nil
	}
	return r
}

// isHelpRow weighs the evidence that line i of a help text is the row r.
// Nested means that it lies in the description of another.
func (d *document) isHelpRow(i int, r *row, fit fit, nested bool) bool {
	above, flagBelow := d.at(i-1), startsWithFlag(d.nextText(i).text)
	heads := fit == alone && d.isDescribed(i)
	switch {
	case fit == columned:
		return true
	case r.in.isAside():
		return heads
	case nested:
		return heads && above.empty()
	case d.isMidParagraph(i):
		return heads || fit == alone && flagBelow && !r.unfinished
	case fit == runOn:
		return above.role == optionLine || flagBelow || r.in.topic == aboutOptions || r.opensSentence()
	}
	return true
}

// isManualRow is isHelpRow for a manual, where more prose starts with a flag,
// and justified text has gaps that are no columns.
func (d *document) isManualRow(i int, r *row, fit fit, nested bool) bool {
	l, above := d.lines[i], d.at(i-1)
	heads := fit == alone && d.isDescribed(i)
	switch {
	case r.in.isAside() || isData(l.text):
		return false
	case nested:
		isNumber := isDigit(l.text[1]) && len(r.spellings) == 1
		return above.empty() && (heads || fit == columned) && !isNumber
	case d.isMidParagraph(i):
		return heads
	case fit == runOn:
		return above.role != prose && (r.column-r.indent == manualIndent || r.opensSentence())
	case fit == alone:
		return heads || startsWithFlag(d.nextText(i).text) || above.role == optionLine
	}
	return true
}

// isDescribed reports whether indented words follow line i.
func (d *document) isDescribed(i int) bool {
	below := d.nextText(i)
	return below.indent > d.lines[i].indent && !startsWithFlag(below.text)
}

// isMidParagraph reports whether line i seems to go on with the prose above it.
func (d *document) isMidParagraph(i int) bool {
	above := d.at(i - 1)
	return above.role == prose && above.indent == d.lines[i].indent && !strings.HasSuffix(above.text, ":")
}

// opensSentence reports whether the description starts as a sentence of its own.
func (r *row) opensSentence() bool { return len(r.about) > 0 && isTitle(r.about[0]) }

// isData reports whether text is a flag and then columns without a word in
// them, as in a table that compares the effects of options.
func isData(text string) bool {
	_, cells := cutColumn(text)
	return strings.Contains(cells, gap) && strings.ToUpper(cells) == cells
}
