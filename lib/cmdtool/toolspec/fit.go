package toolspec

import (
	"cmp"
	"slices"
	"strings"

	"mcpipe/lib/cmdtool/helptext"
)

// manyTools is the number of tools past which what they share is not worth describing in each.
const manyTools = 10

// Fit makes the schemas of specs come to at most budget bytes, if descriptions of
// options are all that stands in the way. It cuts them short and then drops them,
// the least needed first.
func Fit(specs []*Spec, budget int) {
	type ranked struct {
		*Param
		need float64
	}
	var all []ranked
	for _, s := range specs {
		if s.terse = len(specs) > manyTools; s.terse {
			for _, p := range s.Operands {
				p.usage = ""
			}
			for _, p := range s.Options {
				if p.source == helptext.FromTopic {
					p.Description = ""
				}
			}
		}
		budget -= len(s.Schema())
		options := filter(s.Options, listed)
		for i, p := range options {
			// Texts put the common options first, and the short help precedes the manual.
			all = append(all, ranked{p, p.opacity() * float64(len(options)) / float64(i+1)})
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.need, b.need) })
	for _, shrink := range []func(string) string{clip, func(string) string { return "" }} {
		for _, p := range all {
			if budget >= 0 {
				return
			}
			budget += len(p.schema())
			p.Description = shrink(p.Description)
			budget -= len(p.schema())
		}
	}
}

// opacity says how little an option's name tells of its use. A switch's name tells
// most of it, a value's form has to be told, and a letter tells nothing.
func (p *Param) opacity() float64 {
	switch {
	case len(p.Name) == 1:
		return 10
	case p.Value == helptext.Required && len(p.Choices) == 0:
		return 3
	}
	return 1
}

// clip cuts a description to its first words.
func clip(description string) string {
	const limit = 64
	if len(description) <= limit {
		return description
	}
	end := strings.LastIndex(description[:limit-len("...")], " ")
	return strings.TrimRight(description[:max(end, 0)], ",;:") + "..."
}
