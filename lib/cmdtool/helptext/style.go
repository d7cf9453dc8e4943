package helptext

import (
	"slices"
	"strings"
)

// A style is what a whole text shows of its conventions.
type style struct {
	// wordFlags reports that a single dash starts a name, not a run of letters.
	wordFlags bool
	// tagged reports that switches are marked "[boolean]", and placeholders left out.
	tagged bool
	// negated reports that every switch is shown as "--[no]x:", and no placeholders.
	negated bool
	// silent reports that a long table shows hardly any placeholders.
	silent bool
	// bareSwitches reports that some switches are shown without "=true" or "=false".
	// Where all have one, it is only their default.
	bareSwitches bool
	// valued holds the placeholder first shown for each flag, and varied the
	// flags that are also shown with another.
	valued map[string]string
	varied map[string]bool
	// explained holds the placeholders that prose has more to say about.
	explained map[string]bool
}

func (d *document) styleOf(rows []*row) style {
	st := style{valued: map[string]string{}, varied: map[string]bool{}, explained: map[string]bool{}}
	words, others, shown := 0, 0, 0
	for _, r := range rows {
		for _, s := range r.spellings {
			if s.value != None {
				shown++
				st.noteValue(s)
			}
			if len(s.flag) > 4 && s.flag[1] != '-' && isLower(s.flag[1]) && isLower(s.flag[2]) {
				words++
			} else {
				others++
			}
		}
		isShown := func(s spelling) bool {
			return s.value != None || s.preset != "" || oneOf(s.flag, "-h -help --help")
		}
		st.bareSwitches = st.bareSwitches || !slices.ContainsFunc(r.spellings, isShown)
		st.tagged = st.tagged || slices.ContainsFunc(r.about, func(l string) bool {
			return strings.Contains(l, "[boolean]")
		})
	}
	st.wordFlags = words*4 > others
	st.silent = len(rows) >= 5 && shown*10 < len(rows)
	for _, l := range d.lines {
		st.negated = st.negated ||
			shown == 0 && strings.HasPrefix(l.text, "--[no]") && strings.HasSuffix(firstWord(l.text), ":")
		if l.role != prose && l.role != heading {
			continue
		}
		for term := range terms(l.text) {
			if isUpper(term[len(term)-1]) {
				st.explained[term] = true
			}
		}
	}
	return st
}

func (st style) noteValue(s spelling) {
	if first, ok := st.valued[s.flag]; ok {
		st.varied[s.flag] = st.varied[s.flag] || first != s.placeholders[0]
	} else if strings.HasPrefix(s.flag, "--") {
		st.valued[s.flag] = s.placeholders[0]
	}
}

// spellingsOf reads a row's flags in the light of the whole text.
func (st style) spellingsOf(r *row, a about) []spelling {
	var all []spelling
	for _, s := range r.spellings {
		s.unglue(r, st)
		letters := s.flag[1:]
		switch {
		case st.isPattern(s, a), len(letters) > 1 && isCapitals(letters) && r.names(letters):
		case !st.wordFlags && len(r.about) < 2 && len(r.spellings) > 1 && s.value == None && isJumble(letters):
			all = append(all, cluster(letters)...)
		default:
			all = append(all, s)
		}
	}
	return all
}

// isJumble reports whether letters can only be a run of short flags.
func isJumble(letters string) bool {
	return len(letters) > 4 && isKeyword(letters) && strings.ToLower(letters) != letters &&
		!strings.ContainsAny(letters, "-_") && !repeatsLetter(letters) && !isPronounceable(letters)
}

// isPattern reports whether s stands for a family of flags, as
// "--TYPE-format" and "-#" may.
func (st style) isPattern(s spelling, a about) bool {
	part, _, compound := strings.Cut(bareName(s.flag), "-")
	return compound && len(part) > 3 && isCapitals(part) && st.explained[part] ||
		s.flag == "-#" && strings.Contains(clip(a.text, maxSummary), "#")
}

// unglue parts a short flag from a placeholder written against it, as in
// "-kWORD" and "-Idirectory".
func (s *spelling) unglue(r *row, st style) {
	if len(s.flag) < 3 || s.flag[0] != '-' || !isLetter(s.flag[1]) || s.value != None && s.attach == Separate {
		return
	}
	name := s.flag[2:]
	quoted := !st.wordFlags && len(r.about) > 0 && strings.Contains(r.about[0], "'"+name+"'") && isKeyword(name)
	if quoted || r.names(name) || st.isGlued(s.flag) {
		if s.attach == Equals {
			name += "=" + s.placeholders[0]
		}
		s.flag = s.flag[:2]
		s.take(Required, Glued, name)
	}
}

// names reports whether a flag of the spec has this placeholder.
func (s spec) names(placeholder string) bool {
	return slices.ContainsFunc(s.spellings, func(sp spelling) bool {
		return slices.Contains(sp.placeholders, placeholder)
	})
}

// isGlued reports whether all but the first letter of flag is a placeholder.
func (st style) isGlued(flag string) bool {
	name := flag[2:]
	if st.wordFlags {
		return isUpper(flag[1]) && oneOf(name, "option level directory")
	}
	if isCapitals(name) {
		return len(name) > 2 && isLower(flag[1]) && !strings.ContainsAny(name, ":0123456789") ||
			isValueNoun(name) && len(name) > 2
	}
	return len(name) > 2 && isValueNoun(name) && (isUpper(flag[1]) || len(name) > 4)
}
