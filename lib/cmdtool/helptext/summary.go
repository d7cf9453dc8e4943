package helptext

import (
	"slices"
	"strings"
)

// description finds the sentence that says what the command does.
func (d *document) description() string {
	seen := 0
	for i, l := range d.lines {
		if l.role == optionLine {
			break
		}
		if l.role != prose {
			continue
		}
		seen++
		if seen > openingLines {
			break
		}
		introduces := l.in.topic == aboutName || !d.manual &&
			(l.in.title == "" || l.in.topic == aboutUsage || mentions(l.in.title, "description overview about"))
		midSentence := d.at(i-1).role == prose && isLower(l.text[0]) && !d.isProgram(firstWord(l.text))
		if !introduces || midSentence || !d.isSummary(l.text) {
			continue
		}
		lines := []string{l.text}
		goesOn := func(l line) bool { return l.role == prose && !isTitle(l.text) && d.isSummary(l.text+" .") }
		for next := i + 1; len(lines) < maxAbout && goesOn(d.at(next)); next++ {
			lines = append(lines, d.at(next).text)
		}
		text := joinLines(lines)
		if name, rest, ok := strings.Cut(text, " - "); ok &&
			(l.in.topic == aboutName || strings.Count(name, " ") < len(d.name)+1) {
			text = rest
		}
		text, _, _ = strings.Cut(text, " [version")
		if label, rest, ok := strings.Cut(text, ": "); ok && d.isSummaryLabel(label) {
			text = rest
		}
		return firstSentence(text)
	}
	return ""
}

// isSummary rules out banners, credits, complaints and directions.
func (d *document) isSummary(text string) bool {
	text = clip(text, maxSpec)
	first := firstWord(text)
	if strings.Contains(text, " - ") && d.isProgram(strings.TrimSuffix(first, ",")) {
		return !strings.Contains(text, " - manual page for ") // as pages made from help say
	}
	hasVersion := slices.ContainsFunc(strings.Fields(text), func(w string) bool {
		w = strings.TrimLeft(w, "v(")
		return w != "" && isDigit(w[0]) && strings.Contains(w, ".")
	})
	return strings.Contains(text, " ") && isLetter(text[0]) && !strings.HasSuffix(text, ":") && !hasVersion &&
		!isComplaint(text) &&
		!containsAny(text, "://", "@", "--help", " [-", " -- ", "for details", "free software", "WARRANTY") &&
		(!strings.HasSuffix(first, ":") || d.isSummaryLabel(trimColon(first))) &&
		!oneOf(strings.ToLower(first), "copyright mandatory try see where report options if when by note default")
}

func (d *document) isSummaryLabel(w string) bool {
	w = strings.ToLower(w)
	return oneOf(w, "overview description") || d.isProgram(w)
}
