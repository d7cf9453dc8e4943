package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"mcpipe/lib/stage/internal/access"
)

// A Verdict says whether something passes, and why.
type Verdict struct {
	Allowed bool
	Rule    string // "" if no rule applies
	Ask     string // the rule by which the user must approve it first, or ""

	unnamed bool // it is denied only because an allow list does not name it
}

// and returns the verdict of two rules together.
func (v Verdict) and(w Verdict) Verdict {
	ask := cmp.Or(v.Ask, w.Ask)
	if v.Allowed && (!w.Allowed || v.Rule == "") {
		v = w
	}
	v.Ask = ask
	return v
}

// A set is the rules on names, at one moment. An edit of the file makes a new set.
type set struct {
	deny, ask byKind       // in each of their spellings
	lists     []*allowList // a name must be on each

	written [access.Kinds][]pattern // all of the above, as they were given
	// punctuated is set if a denial or an ask has a character that a registry replaces in names.
	punctuated bool

	remembered atomic.Pointer[map[string]Verdict] // on the first tools that were called; replaced, never changed
	warned     [access.Kinds]atomic.Bool          // the user has been told of its useless rules
}

type byKind [access.Kinds]patterns

// An allowList denies all that it does not name.
type allowList struct {
	allow  byKind
	absent string // the rule by which it denies
}

func (s *set) addList(absent string) *allowList {
	list := &allowList{absent: absent}
	s.lists = append(s.lists, list)
	return list
}

func (s *set) addAllow(list *allowList, p pattern) {
	list.allow[p.kind].add(p)
	s.written[p.kind] = append(s.written[p.kind], p)
}

func (s *set) addDeny(p pattern) { s.addBroad(&s.deny, p) }
func (s *set) addAsk(p pattern)  { s.addBroad(&s.ask, p) }

func (s *set) addBroad(to *byKind, p pattern) {
	for _, form := range spellings(p.kind, p.text) {
		if other, err := newPattern(p.kind, form, p.rule); err == nil {
			to[p.kind].add(other)
		}
	}
	s.written[p.kind] = append(s.written[p.kind], p)
	s.punctuated = s.punctuated || p.kind != access.Resource && hasReplacedCharacter(p.text)
}

// restricts reports whether there is a denial or an ask on a kind.
func (s *set) restricts(kind access.Kind) bool { return len(s.deny[kind].all)+len(s.ask[kind].all) > 0 }

// maxName bounds the time and memory that matching takes.
const maxName = 64 << 10

// maxRemembered bounds the verdicts on tools that a set remembers, and the length of their names.
const maxRemembered = 256

// judgeCall is [set.judge] for a tool with no aliases. Most calls are of a few tools, so it remembers.
func (s *set) judgeCall(name string) Verdict {
	var known map[string]Verdict
	if p := s.remembered.Load(); p != nil {
		known = *p
	}
	v, found := known[name]
	if found {
		return v
	}
	v = s.judge(access.Target{Kind: access.Tool, Name: name}, nil)
	if v.Allowed && len(known) < maxRemembered && len(name) <= maxRemembered {
		more := map[string]Verdict{strings.Clone(name): v}
		maps.Copy(more, known)
		s.remembered.Store(&more)
	}
	return v
}

// judge decides on a target. Aliases are its other names, which only denials
// and asks heed. Those match broadly and an allowance exactly, because the server
// may be looser than we are about what is the same name.
func (s *set) judge(t access.Target, aliases []string) Verdict {
	switch {
	case len(t.Name) > maxName:
		return Verdict{Rule: "its name is over the limit of 64 KiB"}
	case !plain(t.Name):
		return Verdict{Rule: "its name has control characters, outer blanks or bytes that are not UTF-8"}
	case t.Kind == access.Resource && len(s.written[t.Kind])+len(s.lists) > 0 && climbs(t.Name):
		return Verdict{Rule: `the rules cannot tell where ".." leads; give the URI without it`}
	}
	if rule := s.deny.findBroadly(t, aliases); rule != "" {
		return Verdict{Rule: rule}
	}
	v := Verdict{Allowed: true, Ask: s.ask.findBroadly(t, aliases)}
	for _, list := range s.lists {
		v.Rule = list.allow[t.Kind].find(t.Name)
		if v.Rule == "" {
			return Verdict{Rule: list.absent, Ask: v.Ask, unnamed: true}
		}
	}
	return v
}

func plain(name string) bool {
	return name == strings.TrimSpace(name) && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// findBroadly returns a rule that matches some spelling of a target or of an alias, or "".
func (b *byKind) findBroadly(t access.Target, aliases []string) string {
	ps := &b[t.Kind]
	if len(ps.all) == 0 {
		return ""
	}
	forms := append(make([]string, 0, 4), t.Name, foldCase(t.Name))
	for _, alias := range aliases {
		forms = append(forms, alias, foldCase(alias))
	}
	if t.Kind == access.Resource {
		file := foldCase(withoutQuery(t.Name))
		// With a slash, a folder matches the rule that denies its contents.
		forms = append(forms, foldCase(normalize(t.Name)), file, file+"/")
	}
	for _, form := range slices.Compact(forms) {
		if rule := ps.find(form); rule != "" {
			return rule
		}
	}
	return ""
}
