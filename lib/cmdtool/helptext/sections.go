package helptext

import "strings"

// A section is the text under one heading.
type section struct {
	title string
	topic topic
}

// A topic is what a heading announces.
type topic int

const (
	general topic = iota
	aboutName
	aboutUsage
	aboutOptions
	aboutOperands
	aboutCommands
	aboutExamples
	aboutOther // what is never typed on the command line
)

const (
	maxHeadingIndent = 4
	maxLabelWords    = 5 // in a heading that no colon marks as one
)

// isAside reports whether flags in the section are only mentioned, not explained.
func (s *section) isAside() bool { return s.topic == aboutExamples || s.topic == aboutOther }

// findSections marks the headings and gives each line its section.
func (d *document) findSections() {
	current := &section{}
	major := current // a manual's subsections share the topic of their section
	grouped := false // a heading for commands had no text, but the headings of groups
	for i := range d.lines {
		l := &d.lines[i]
		if l.role == prose && d.isHeading(i) {
			l.role = heading
			opensGroups := current.topic == aboutCommands && d.at(i-1).empty() && d.at(i-2).role == heading
			current = &section{title: strings.TrimSuffix(l.text, ":"), topic: topicOf(l.text)}
			grouped = (grouped || opensGroups) && current.topic == general && !d.manual
			if grouped {
				current.topic = aboutCommands
			}
			if l.indent == 0 {
				major = current
			} else if d.manual && (major.topic != general || current.topic == aboutUsage) {
				current.topic = major.topic
			}
		}
		l.in = current
	}
}

func (d *document) isHeading(i int) bool {
	l := d.lines[i]
	if strings.HasSuffix(l.text, ":") && d.at(i-1).empty() && isTitle(l.text) && topicOf(l.text) == aboutOptions &&
		takesValues(l.text) {
		return true
	}
	if l.indent > maxHeadingIndent || !isAlnum(l.text[0]) {
		return false
	}
	if d.manual {
		return l.indent == 0 || l.indent == 3 && d.at(i-1).role != prose
	}
	if rest, ok := cutUsageLabel(l.text); ok {
		return rest == ""
	}
	if d.at(i+1).role == rule {
		return true
	}
	if strings.Contains(l.text, gap) {
		return false
	}
	if strings.HasSuffix(l.text, ":") {
		above := d.at(i - 1)
		return above.empty() || l.indent <= above.indent && l.indent <= 2 || above.role == heading
	}
	if l.indent > 2 || !d.at(i-1).empty() || strings.HasSuffix(l.text, ".") {
		return false
	}
	label, _, _ := strings.Cut(l.text, " (")
	return strings.Count(label, " ") < maxLabelWords && !strings.ContainsAny(label, "[<:") &&
		(isCapitals(label) && l.indent == 0 || topicOf(label) != general && isUpper(label[0]))
}

func topicOf(title string) topic {
	title, _, _ = strings.Cut(strings.ToLower(strings.TrimSuffix(title, ":")), " (")
	title = strings.NewReplacer("command line", "", "command-line", "").Replace(title)
	isLabel := strings.Count(title, " ") < maxLabelWords
	switch {
	case title == "name":
		return aboutName
	case oneOf(title, "usage usages synopsis syntax") || strings.HasPrefix(title, "usage of "):
		return aboutUsage
	case mentions(title, "example examples") && isLabel:
		return aboutExamples
	case mentions(title, "interactive") && mentions(title, "commands"):
		return aboutOther
	case mentions(title, "options option flags switches opts"):
		return aboutOptions
	case strings.Contains(title, " -"): // about the values of one option
		return general
	case mentions(title, "commands subcommands") || oneOf(title, "command subcommand actions topics"):
		return aboutCommands
	case isLabel && mentions(title, "arguments args positionals positional operands parameters"):
		return aboutOperands
	case isLabel && mentions(title,
		"environment exit topics aliases author authors bugs copyright also history standards"):
		return aboutOther
	}
	return general
}

// cutUsageLabel removes the "Usage:" that opens a line.
func cutUsageLabel(text string) (rest string, ok bool) {
	if program, rest, ok := strings.Cut(text, ": "); ok && !strings.Contains(program, " ") &&
		hasAnyPrefix(rest, "usage", "Usage") {
		text = strings.Replace(rest, "usage is ", "usage: ", 1)
	}
	label, rest, found := strings.Cut(text, ":")
	if !found || len(label) > len("synopsis ") {
		label, rest, _ = strings.Cut(text, " ")
		return strings.TrimSpace(rest), strings.EqualFold(label, "usage") && strings.ContainsAny(rest, "[<")
	}
	return strings.TrimSpace(rest), oneOf(strings.ToLower(strings.TrimSpace(label)), "usage synopsis syntax")
}
