package helptext

import "strings"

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
		end = i + 1
		if l.text != "" {
			rows[len(rows)-1].extend(l, false)
		}
	}
	if len(rows) < 2 {
		return nil
	}
	d.claim(first, end, optionLine)
	return rows
}
