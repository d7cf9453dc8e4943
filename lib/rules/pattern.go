package rules

import (
	"fmt"
	"path"
	"strconv"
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
	kind   Kind
	text   string // without the kind
	glob   string // for path.Match; "" for a plain name
	needle string // what every match of glob holds, as a quick first test
	rule   string // how to name it to the user
}

// path.Match would stop a star at a slash, so slashes are hidden from it.
func hideSlashes(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

func parsePattern(text, rule string) (pattern, error) {
	p := pattern{text: strings.TrimSpace(text), rule: rule}
	for k := range kinds {
		if rest, ok := strings.CutPrefix(p.text, k.String()+":"); ok {
			p.kind, p.text = k, strings.TrimSpace(rest)
			break
		}
	}
	if p.text == "" {
		return p, fmt.Errorf("%s names nothing", rule)
	}
	if !strings.ContainsAny(p.text, "*?[") {
		return p, nil
	}
	p.glob = hideSlashes(p.text)
	if _, err := path.Match(p.glob, ""); err != nil {
		return p, fmt.Errorf(`%s is not a valid glob; write a literal [ or \ as \[ or \\`, rule)
	}
	plain := p.text[:strings.IndexAny(p.text+"[", `[\`)]
	for run := range strings.FieldsFuncSeq(plain, func(r rune) bool { return r == '*' || r == '?' }) {
		if len(run) > len(p.needle) {
			p.needle = run
		}
	}
	return p, nil
}

func (p *pattern) lowered() pattern {
	return pattern{p.kind, strings.ToLower(p.text), strings.ToLower(p.glob), strings.ToLower(p.needle), p.rule}
}

func (p *pattern) matches(name string) bool {
	if name == p.text {
		return true
	}
	if p.glob == "" || !strings.Contains(name, p.needle) {
		return false
	}
	matched, _ := path.Match(p.glob, hideSlashes(name))
	return matched
}

// patterns are rules of one kind and effect.
type patterns struct {
	names map[string]string // to the rule
	globs []pattern
}

func (ps *patterns) add(p pattern) {
	if p.glob != "" {
		ps.globs = append(ps.globs, p)
		return
	}
	if ps.names == nil {
		ps.names = map[string]string{}
	}
	ps.names[p.text] = p.rule
}

// find returns a rule that matches name, or "".
func (ps *patterns) find(name string) string {
	if rule := ps.names[name]; rule != "" {
		return rule
	}
	for i := range ps.globs {
		if ps.globs[i].matches(name) {
			return ps.globs[i].rule
		}
	}
	return ""
}

// resolve returns the resource that a server may well take uri for: with
// escapes undone, dot segments and doubled slashes resolved, and no query or
// fragment. It reports whether uri climbs with "..".
func resolve(uri string) (resolved string, climbs bool) {
	scheme, rest, _ := strings.Cut(uri, ":")
	rest = rest[:strings.IndexAny(rest+"#", "?#")]
	rest = strings.ReplaceAll(unescape(rest), `\`, "/")
	host := ""
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		end := strings.IndexByte(after+"/", '/')
		host, rest = "//"+after[:end], after[end:]
	}
	if strings.EqualFold(scheme, "file") {
		host = "//"
	}
	climbs = strings.Contains("/"+rest+"/", "/../")
	if rest != "" {
		rest = path.Clean(rest)
	}
	return scheme + ":" + host + rest, climbs
}

// unescape undoes each sound escape, where net/url would give up at one that is not.
func unescape(s string) string {
	parts := strings.Split(s, "%")
	for i, part := range parts[1:] {
		if b, err := strconv.ParseUint(part[:min(2, len(part))], 16, 8); err == nil && len(part) >= 2 {
			parts[i+1] = string([]byte{byte(b)}) + part[2:]
		} else {
			parts[i+1] = "%" + part
		}
	}
	return strings.Join(parts, "")
}
