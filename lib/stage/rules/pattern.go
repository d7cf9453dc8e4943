package rules

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"mcpipe/lib/stage/internal/access"
)

// A pattern is one rule: a name or a glob.
type pattern struct {
	kind access.Kind
	text string // without the kind
	glob string // for path.Match; "" for a plain name
	rule string // how to name it to the user
}

const globChars = "*?["

// path.Match would stop a star at a slash, so slashes are hidden from it.
func hideSlashes(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

// asShell lets a set be negated with "!" too.
var asShell = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[!", "[^")

func parsePattern(text, rule string) (pattern, error) {
	kind, text := access.Tool, strings.TrimSpace(text)
	for k := range access.Kinds {
		if rest, ok := strings.CutPrefix(text, k.String()+":"); ok {
			kind, text = k, strings.TrimSpace(rest)
			break
		}
	}
	return newPattern(kind, text, rule)
}

func newPattern(kind access.Kind, text, rule string) (pattern, error) {
	p := pattern{kind: kind, text: text, rule: rule}
	if text == "" {
		return p, fmt.Errorf("%s names nothing", rule)
	}
	if strings.ContainsAny(text, globChars) {
		p.glob = hideSlashes(asShell.Replace(text))
	}
	if _, err := path.Match(p.glob, ""); err != nil {
		return p, fmt.Errorf(`%s is not a valid glob; write a literal [ or \ as \[ or \\`, rule)
	}
	return p, nil
}

func (p *pattern) matches(name string) bool {
	if name == p.text || p.glob == "" {
		return name == p.text
	}
	matched, _ := path.Match(p.glob, hideSlashes(name))
	return matched
}

// literal returns the longest text that every match must contain.
func (p *pattern) literal() (text string, atStart bool) {
	if p.glob == "" {
		return p.text, true
	}
	plain := p.text[:strings.IndexAny(p.text+"[", `[\`)]
	for run := range strings.FieldsFuncSeq(plain, func(r rune) bool { return r == '*' || r == '?' }) {
		if len(run) > len(text) {
			text = run
		}
	}
	return text, strings.HasPrefix(plain, text)
}

// patterns are rules of one kind and effect. They are indexed by their required
// literals, so that a name is tried only against the few whose literal it contains.
type patterns struct {
	all       []pattern
	byLiteral map[string][]int
	shapes    []shape // of the literals, each once
}

type shape struct {
	length  int
	atStart bool
}

func (ps *patterns) add(p pattern) {
	literal, atStart := p.literal()
	if ps.byLiteral == nil {
		ps.byLiteral = map[string][]int{}
	}
	ps.byLiteral[literal] = append(ps.byLiteral[literal], len(ps.all))
	ps.all = append(ps.all, p)
	if s := (shape{len(literal), atStart}); !slices.Contains(ps.shapes, s) {
		ps.shapes = append(ps.shapes, s)
	}
}

// matching yields the index in ps.all of each pattern that matches name.
func (ps *patterns) matching(name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		tried := make([]string, 0, 4)
		for _, s := range ps.shapes {
			for at := 0; at+s.length <= len(name) && (at == 0 || !s.atStart); at++ {
				literal := name[at : at+s.length]
				candidates := ps.byLiteral[literal]
				if candidates == nil || slices.Contains(tried, literal) {
					continue
				}
				tried = append(tried, literal)
				for _, i := range candidates {
					if ps.all[i].matches(name) && !yield(i) {
						return
					}
				}
			}
		}
	}
}

// find returns the first rule that matches name, or "".
func (ps *patterns) find(name string) string {
	if len(ps.all) == 0 {
		return ""
	}
	first := len(ps.all)
	for i := range ps.matching(name) {
		first = min(first, i)
	}
	if first == len(ps.all) {
		return ""
	}
	return ps.all[first].rule
}
