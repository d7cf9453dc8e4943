package rules

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"
)

// A Kind is a kind of thing that a server offers.
type Kind int

// The kinds. A rule names one with a prefix, and tools with none.
const (
	Tool Kind = iota
	Prompt
	Resource
	kinds
)

func (k Kind) String() string { return [...]string{"tool", "prompt", "resource"}[k] }

// A pattern is one rule: a name or a glob.
type pattern struct {
	kind Kind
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
	kind, text := Tool, strings.TrimSpace(text)
	for k := range kinds {
		if rest, ok := strings.CutPrefix(text, k.String()+":"); ok {
			kind, text = k, strings.TrimSpace(rest)
			break
		}
	}
	return newPattern(kind, text, rule)
}

func newPattern(kind Kind, text, rule string) (pattern, error) {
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

// needle returns the longest text that every match is known to hold.
func (p *pattern) needle() (text string, atStart bool) {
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

// patterns are rules of one kind and effect. They are filed by their needles,
// so that a name is tried only against the few whose needle it holds.
type patterns struct {
	all      []pattern
	byNeedle map[string][]int
	shapes   []shape // of the needles, each once
}

type shape struct {
	length  int
	atStart bool
}

func (ps *patterns) add(p pattern) {
	needle, atStart := p.needle()
	if ps.byNeedle == nil {
		ps.byNeedle = map[string][]int{}
	}
	ps.byNeedle[needle] = append(ps.byNeedle[needle], len(ps.all))
	ps.all = append(ps.all, p)
	if s := (shape{len(needle), atStart}); !slices.Contains(ps.shapes, s) {
		ps.shapes = append(ps.shapes, s)
	}
}

// matching yields the index in ps.all of each pattern that matches name.
func (ps *patterns) matching(name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		tried := make([]string, 0, 4)
		for _, s := range ps.shapes {
			for at := 0; at+s.length <= len(name) && (at == 0 || !s.atStart); at++ {
				needle := name[at : at+s.length]
				candidates := ps.byNeedle[needle]
				if candidates == nil || slices.Contains(tried, needle) {
					continue
				}
				tried = append(tried, needle)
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
	first := len(ps.all)
	for i := range ps.matching(name) {
		first = min(first, i)
	}
	if first == len(ps.all) {
		return ""
	}
	return ps.all[first].rule
}
