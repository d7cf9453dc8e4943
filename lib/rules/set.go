package rules

import (
	"slices"
	"strings"
	"unicode"

	"mcpipe/lib/diag"
)

// A Verdict says whether something passes, and why.
type Verdict struct {
	Allowed bool
	Rule    string // "" if no rule applies
}

// A set is the rules on names that are in force. It never changes.
type set struct {
	deny  [kinds]patterns // in lower case
	lists []*allowList    // a name must be on each

	denials, allowances []pattern // all of the above, as written
}

// An allowList denies what it does not name, among the kinds that it governs.
type allowList struct {
	governs [kinds]bool
	allow   [kinds]patterns
	absent  string // the rule by which it denies
}

func (s *set) addDeny(p pattern) {
	p = p.lowered()
	s.deny[p.kind].add(p)
	s.denials = append(s.denials, p)
}

func (s *set) addAllow(list *allowList, p pattern) {
	list.governs[p.kind] = true
	list.allow[p.kind].add(p)
	s.allowances = append(s.allowances, p)
}

// judge decides on a name. A denial is broad and an allowance exact, because
// the server may be looser than we are about what is the same name.
func (s *set) judge(kind Kind, name string) Verdict {
	if name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return Verdict{Rule: "its name has control characters or outer blanks"}
	}
	resolved, climbs := name, false
	if kind == Resource {
		resolved, climbs = resolve(name)
	}
	if rule := s.deny[kind].find(strings.ToLower(name)); rule != "" {
		return Verdict{Rule: rule}
	}
	if resolved != name {
		// The slash is for a folder, whose contents a rule denies.
		for _, form := range []string{resolved, resolved + "/"} {
			if rule := s.deny[kind].find(strings.ToLower(form)); rule != "" {
				return Verdict{Rule: rule}
			}
		}
	}
	verdict := Verdict{Allowed: true}
	for _, list := range s.lists {
		if !list.governs[kind] {
			continue
		}
		if verdict.Rule = list.allow[kind].find(name); verdict.Rule == "" || climbs && list.allow[kind].find(resolved) == "" {
			return Verdict{Rule: list.absent}
		}
	}
	return verdict
}

// warn tells of rules that do nothing, given all names of a kind that a server lists.
func (s *set) warn(kind Kind, names []string) {
	lower := make([]string, len(names))
	for i, name := range names {
		lower[i] = strings.ToLower(name)
	}
	check := func(p pattern, names []string) {
		if p.kind == kind && !slices.ContainsFunc(names, p.matches) {
			diag.Printf("%s matches no %s of the server", p.rule, kind)
		}
	}
	for _, p := range s.denials {
		check(p, lower)
	}
	for _, p := range s.allowances {
		check(p, names)
		if denial := s.deny[kind].find(strings.ToLower(p.text)); p.kind == kind && denial != "" {
			diag.Printf("%s does nothing, because %s wins", p.rule, denial)
		}
	}
}
