package rules

// This file tells the user, once for each set and kind, of rules that may not do what was meant.

import (
	"slices"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
)

// noteUse records the rules that match a listed tool or prompt.
func (j *Judge) noteUse(s *set, t access.Target, entry string) {
	if s.warned[t.Kind].Load() || len(t.Name) > maxName {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	note := func(ps *patterns, name string) {
		for i := range ps.matching(name) {
			j.used[ps.all[i].rule] = true
		}
	}
	for _, list := range s.lists {
		note(&list.allow[t.Kind], t.Name)
	}
	if s.restricts(t.Kind) {
		for _, name := range append([]string{t.Name}, j.aliases[t]...) {
			note(&s.deny[t.Kind], foldCase(name))
			note(&s.ask[t.Kind], foldCase(name))
		}
	}
	if fold.IsCommand(entry) {
		j.commands = append(j.commands, t.Name+"_")
	}
}

// warnUseless tells of rules that do nothing, after the last page of a list. A rule
// on resources need not match, since a server need not list all that it can read.
func (j *Judge) warnUseless(s *set, kind access.Kind) {
	if kind == access.Resource || s.warned[kind].Swap(true) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, p := range s.written[kind] {
		mayNameSubcommand := func(command string) bool { return strings.HasPrefix(p.text, command) }
		switch {
		case j.used[p.rule], p.text == "*", slices.ContainsFunc(j.commands, mayNameSubcommand):
		case strings.ContainsAny(p.text, ",|"):
			diag.Printf("%s matches no %s of the server; give each pattern by itself", p.rule, kind)
		default:
			diag.Printf("%s matches no %s of the server", p.rule, kind)
		}
	}
	j.commands = nil
	for _, list := range s.lists {
		for _, p := range list.allow[kind].all {
			if denial := s.deny.findBroadly(access.Target{Kind: kind, Name: p.text}, nil); denial != "" {
				diag.Printf("%s does nothing, because %s wins", p.rule, denial)
			}
		}
	}
}

// warnClosed tells that the server's prompts or resources are hidden, though no rule speaks of them.
func (s *set) warnClosed(kind access.Kind) {
	if kind != access.Tool && !s.warned[kind].Swap(true) {
		diag.Printf(`hiding the server's %ss, as the allow list names none; "%[1]s:*" in it allows them all`, kind)
	}
}
