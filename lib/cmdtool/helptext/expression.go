package helptext

import (
	"slices"
	"strings"
)

// markExpression recognises a usage that ends in an expression made of the
// options that it does not itself show.
func (d *document) markExpression(c *Command, s *synopsis) {
	n := len(c.Positionals)
	if n < 2 || c.Positionals[n-1].Name != "expression" || s.namesOptions || !s.style.wordFlags {
		return
	}
	c.Positionals = c.Positionals[:n-1]
	c.Options = append(c.Options, d.operators(s.table)...)
	leading := map[string]bool{}
	for _, m := range s.options {
		leading[m.names[0].flag] = true
	}
	for i := range c.Options {
		o := &c.Options[i]
		o.Trailing = !leading[o.Flags[0]] && !strings.HasPrefix(o.Flags[0], "--")
		if !o.Trailing {
			continue
		}
		switch {
		case o.Value == None:
		case isExpression(o.Placeholders[0]): // an operator
			o.dropValue()
		case o.Type == Integer: // a comparison may carry a sign
			o.Type = String
		case o.Value == Optional && len(o.Placeholders[0]) > 1: // brackets around a set of letters
			o.Value = Required
		}
	}
}

func isExpression(placeholder string) bool {
	return oneOf(stem(nounOf(placeholder)), "expr expression")
}

// operators finds the flags in lines such as "EXPR1 -or EXPR2" that known lacks.
func (d *document) operators(known *optionSet) []Option {
	found := newOptionSet()
	for _, l := range d.lines {
		words := strings.Fields(clip(l.text, maxSpec))
		isOther := func(w string) bool { return len(w) > 1 && !isExpression(w) && !startsWithFlag(w) }
		if !slices.ContainsFunc(words, isExpression) || slices.ContainsFunc(words, isOther) {
			continue
		}
		for _, w := range words {
			if startsWithFlag(w) && flagLen(w) == len(w) && known.byFlag[w] == nil {
				found.add(newSwitch(w, d.source, ""))
			}
		}
	}
	return found.list()
}
