package helptext

import (
	"slices"
	"strconv"
	"strings"
)

// maxOperands bounds the positionals of one command.
const maxOperands = 32

// positionals makes one list of operands with which every form can be written.
func (d *document) positionals(forms [][]operand) []Positional {
	lists := make([][]Positional, len(forms))
	longest := []Positional{}
	for i, form := range forms {
		lists[i] = d.positionalsOf(form)
		if len(lists[i]) > len(longest) && !slices.ContainsFunc(longest, repeats) {
			longest = lists[i]
		}
	}
	all := slices.Clone(longest)
	for _, list := range lists {
		widen(all, list)
	}
	seen := map[string]int{}
	for i := range all {
		name := all[i].Name
		for seen[all[i].Name] > 0 { // the numbered name may be another operand's own
			seen[name]++
			all[i].Name = name + "_" + strconv.Itoa(seen[name])
		}
		seen[all[i].Name] = 1
	}
	return all
}

func repeats(p Positional) bool { return p.Repeatable }

// widen loosens all until it also fits the operands of another form.
func widen(all, other []Positional) {
	unmatched := 0 // required operands of the other form that go by other names
	shared := map[string]Positional{}
	for _, p := range other {
		at := slices.IndexFunc(all, func(q Positional) bool { return q.Name == p.Name })
		if at >= 0 {
			shared[p.Name] = p
		} else if !p.Optional {
			unmatched++
		}
		if at < 0 && !slices.ContainsFunc(all, repeats) {
			at = len(all) - 1
		}
		if at >= 0 && p.Repeatable {
			all[at].Repeatable = true
		}
	}
	for i := range all {
		p := &all[i]
		if same, ok := shared[p.Name]; ok {
			p.Optional, p.NeedsPrevious = p.Optional || same.Optional, p.NeedsPrevious && same.NeedsPrevious
		} else if !p.Optional {
			p.Optional = unmatched <= 0
			unmatched--
		}
		if i < len(other) && !slices.Equal(p.Choices, other[i].Choices) {
			p.Choices = nil
		}
	}
}

func (d *document) positionalsOf(form []operand) []Positional {
	var list []Positional
	for i, o := range form[:min(len(form), maxOperands)] {
		p := d.positional(o)
		if i == 0 && len(d.name) > 1 && mainPart(o.text) == d.name[len(d.name)-1] {
			continue // the subcommand itself
		}
		if i == 0 && len(form) > 1 && p.Optional && oneOf(p.Name, "arg args arguments") {
			continue // another word for options
		}
		p.AfterDashes, p.NeedsPrevious = o.afterDashes && len(list) > 0, o.needsPrevious && len(list) > 0
		if n := len(list); n > 0 && stem(list[n-1].Name) == stem(p.Name) && (p.Repeatable || list[n-1].Repeatable) {
			list[n-1].Name, list[n-1].Repeatable = stem(p.Name), true // "FILE [FILE...]"
		} else if p.Name != "" {
			list = append(list, p)
		}
	}
	return list
}

func (d *document) positional(o operand) Positional {
	inner, _ := unwrap(o.text)
	plural := strings.HasSuffix(inner, ellipsis) || containsAny(inner, "(s)", "(S)")
	p := Positional{Optional: o.optional, Repeatable: o.repeats || plural}
	name := snakeCase(mainPart(o.text))
	if o.choices != nil {
		name = snakeCase(o.choices[0])
		if values, sure := choicesIn(o.text); sure && !o.repeats {
			name, p.Choices = "choice", values
		}
	}
	if before, _, conditional := strings.Cut(strings.Replace(name, "_only_if_", "_if_", 1), "_if_"); conditional {
		name, p.Optional = before, true
	}
	for _, own := range d.name {
		name = strings.TrimPrefix(name, snakeCase(own)+"_")
	}
	p.Name, p.Type = name, String
	if typeOf(stem(name)) == Path || oneOf(name, "source dest pathspec") {
		p.Type = Path
	}
	p.Repeatable = p.Repeatable || oneOf(name[strings.LastIndexByte(name, '_')+1:],
		"args arguments files paths classes directories dirs names targets packages list")
	if p.Choices == nil && o.choices == nil && strings.ContainsAny(inner, "+=@") {
		p.Description = "Written as " + inner
	}
	return p
}

// mainPart drops the optional trimmings and alternatives of a placeholder:
// that of "[user@]host[:port]" is "host".
func mainPart(placeholder string) string {
	var kept strings.Builder
	ends := bracketEnds(placeholder)
	for i := 0; i < len(placeholder) && placeholder[i] != '|'; i++ {
		if placeholder[i] == '[' && ends[i] > 0 {
			i = ends[i]
		} else {
			kept.WriteByte(placeholder[i])
		}
	}
	if snakeCase(kept.String()) == "" {
		return placeholder
	}
	return kept.String()
}

// describeOperands adds what the lists of arguments say. Where there is no
// usage line, those lists are all that is known.
func (d *document) describeOperands(c *Command, items []item) {
	for _, it := range items {
		terms := parseTerms(it.head)
		if it.in.topic != aboutOperands || len(terms) == 0 {
			continue
		}
		t := terms[0]
		p := d.positional(operand{text: t.text, optional: true, repeats: t.repeats})
		at := slices.IndexFunc(c.Positionals, func(q Positional) bool { return q.Name == p.Name })
		if at < 0 && len(c.Usage) == 0 && p.Name != "" && len(c.Positionals) < maxOperands {
			at, c.Positionals = len(c.Positionals), append(c.Positionals, p)
		}
		if at >= 0 {
			c.Positionals[at].Description = newAbout(it.about).summary()
			c.Positionals[at].Repeatable = c.Positionals[at].Repeatable || t.repeats
		}
	}
}

// IsPassedOn reports whether an operand, by its name and its index, starts
// another command that this one runs.
func IsPassedOn(name string, index int) bool {
	for word := range strings.SplitSeq(name, "_") {
		if oneOf(word, "command cmd prog script") || index > 0 && strings.HasPrefix(word, "arg") {
			return true
		}
	}
	return false
}
