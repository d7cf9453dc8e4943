package rules

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpipe/lib/internal/diag"
)

// A Verdict says whether something passes, and why.
type Verdict struct {
	Allowed bool
	Rule    string // "" if no rule applies
}

// A set is the rules on names that are in force. It never changes.
type set struct {
	deny  [kinds]patterns // in each of their spellings
	lists []*allowList    // a name must be on each

	written [kinds][]pattern // all of the above, as they were given
}

// An allowList denies what it does not name, among the kinds that it governs.
type allowList struct {
	governs [kinds]bool
	allow   [kinds]patterns
	absent  string // the rule by which it denies
}

func (s *set) addDeny(p pattern) {
	for _, form := range spellings(p.kind, p.text) {
		if other, err := newPattern(p.kind, form, p.rule); err == nil {
			s.deny[p.kind].add(other)
		}
	}
	s.written[p.kind] = append(s.written[p.kind], p)
}

func (s *set) addAllow(list *allowList, p pattern) {
	list.governs[p.kind] = true
	list.allow[p.kind].add(p)
	s.written[p.kind] = append(s.written[p.kind], p)
}

// maxName bounds the time and memory that matching takes.
const maxName = 64 << 10

// judge decides on a name. A denial is broad and an allowance exact, because
// the server may be looser than we are about what is the same name.
func (s *set) judge(kind Kind, name string) Verdict {
	if len(name) > maxName {
		return Verdict{Rule: "its name is over the limit of 64 KiB"}
	}
	if !plain(name) {
		return Verdict{Rule: "its name has control characters, outer blanks or bytes that are not UTF-8"}
	}
	if kind == Resource && s.written[kind] != nil && climbs(name) {
		return Verdict{Rule: `the rules cannot tell where ".." leads; give the URI without it`}
	}
	if rule := s.denial(kind, name); rule != "" {
		return Verdict{Rule: rule}
	}
	verdict := Verdict{Allowed: true}
	for _, list := range s.lists {
		if !list.governs[kind] {
			continue
		}
		if verdict.Rule = list.allow[kind].find(name); verdict.Rule == "" {
			return Verdict{Rule: list.absent}
		}
	}
	return verdict
}

func plain(name string) bool {
	return name == strings.TrimSpace(name) && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// denial returns a rule that denies name, or "".
func (s *set) denial(kind Kind, name string) string {
	if s.deny[kind].all == nil {
		return ""
	}
	forms := spellings(kind, name)
	if kind == Resource { // the slash is for a folder, whose contents a rule denies
		file := foldCase(withoutQuery(name))
		forms = append(forms, file, file+"/")
	}
	for _, form := range forms {
		if rule := s.deny[kind].find(form); rule != "" {
			return rule
		}
	}
	return ""
}

// noteUse adds to used the rules that match name.
func (s *set) noteUse(used map[string]bool, kind Kind, name string) {
	if len(name) > maxName {
		return
	}
	note := func(ps *patterns, name string) {
		for i := range ps.matching(name) {
			used[ps.all[i].rule] = true
		}
	}
	note(&s.deny[kind], foldCase(name))
	for _, list := range s.lists {
		note(&list.allow[kind], name)
	}
}

// warn tells of rules that do nothing, given those that a server's whole list of a kind has used.
func (s *set) warn(kind Kind, used map[string]bool) {
	for _, p := range s.written[kind] {
		switch {
		case used[p.rule]:
		case strings.ContainsAny(p.text, ",|"):
			diag.Printf("%s matches no %s of the server; give each pattern by itself", p.rule, kind)
		default:
			diag.Printf("%s matches no %s of the server", p.rule, kind)
		}
	}
	for _, list := range s.lists {
		for _, p := range list.allow[kind].all {
			if denial := s.denial(kind, p.text); denial != "" {
				diag.Printf("%s does nothing, because %s wins", p.rule, denial)
			}
		}
	}
}
