package helptext

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxForm bounds the bytes of one usage form, and maxForms their number.
	maxForm  = 16 << 10
	maxForms = 200
)

// findUsage claims the usage lines, and returns each form on one line.
func (d *document) findUsage() []string {
	var forms []string
	for i := 0; i < len(d.lines) && len(forms) < maxForms; i++ {
		l := d.lines[i]
		first, labelled := cutUsageLabel(l.text)
		switch {
		case l.role == heading && l.in.topic == aboutUsage:
			first = ""
		case l.role != prose || d.manual || l.in.topic == aboutExamples && !labelled:
			continue
		case labelled && l.indent > 0 && mentions(l.in.title, "topics"): // a topic that is called usage
			continue
		case labelled:
		case len(forms) == 0 && i < openingLines && d.isBareForm(l.text), len(forms) > 0 && d.isExplainedForm(i):
			first = l.text
		default:
			continue
		}
		block, end := d.usageBlock(i, first)
		forms, i = append(forms, block...), end-1
	}
	return forms
}

// isBareForm reports whether text is a usage form that no label announces.
func (d *document) isBareForm(text string) bool {
	words := strings.Fields(clip(text, maxSpec))
	at := slices.IndexFunc(words, func(w string) bool { return !d.isProgram(w) })
	return at > 0 && hasAnyPrefix(words[at], "[", "<")
}

// isExplainedForm reports whether line i is a form of a subcommand that heads
// its own explanation.
func (d *document) isExplainedForm(i int) bool {
	l := d.lines[i]
	return len(d.name) > 1 && l.indent == 0 && d.at(i+1).indent > 0 &&
		strings.HasPrefix(l.text, strings.Join(d.name, " ")+" ")
}

// usageBlock reads the forms that start at line start, where first is what
// that line holds of them. It returns the index of the line after the block.
func (d *document) usageBlock(start int, first string) (forms []string, end int) {
	head := d.lines[start]
	margin := head.indent + len(head.text) - len(first) // of the latest form
	if first != "" {
		forms = []string{withoutRemark(first)}
		d.lines[start].role = usageLine
	}
	for end = start + 1; end < len(d.lines) && len(forms) < maxForms; end++ {
		l := d.lines[end]
		if l.empty() {
			continue
		}
		text, another := strings.CutPrefix(l.text, "or:")
		if !another {
			text, another = strings.CutPrefix(l.text, "or ")
		}
		text = strings.TrimPrefix(strings.TrimSpace(text), "$ ")
		adjacent := !d.at(end - 1).empty()
		switch {
		case l.role == heading:
			return forms, end
		case d.startsForm(text, forms, another) && (adjacent || l.indent > head.indent || len(forms) == 0):
			forms, margin = append(forms, withoutRemark(text)), l.indent
		case len(forms) > 0 && adjacent && d.at(end-1).role == usageLine &&
			d.continuesForm(forms[len(forms)-1], l, margin):
			forms[len(forms)-1] = strings.Replace(forms[len(forms)-1]+" "+withoutRemark(l.text), softHyphen+" ", "", 1)
		case d.manual, adjacent && l.text[0] == '(' && strings.HasSuffix(l.text, ")"):
			continue
		default:
			return forms, end
		}
		d.lines[end].role = usageLine
	}
	return forms, end
}

func (d *document) startsForm(text string, forms []string, announced bool) bool {
	if d.afterPipe(text) != "" {
		return true
	}
	program := firstWord(text)
	switch {
	case program == "" || startsWithFlag(program) || among(program[len(program)-1], ":]") || isSentence(text):
		return false
	case len(forms) == 0:
		return isAlnum(program[0]) && !isTitle(program) || program[0] == '/' || d.isProgram(program)
	}
	return announced || program == firstWord(forms[0]) || d.isProgram(program)
}

// afterPipe returns the part of "producer | command ARGS" that runs this command, or "".
func (d *document) afterPipe(text string) string {
	if _, piped, ok := strings.Cut(text, " | "); ok && d.isProgram(firstWord(piped)) {
		return piped
	}
	return ""
}

// isSentence reports whether text reads as prose.
func isSentence(text string) bool {
	first, _ := cutColumn(clip(text, maxSpec))
	plain := 0
	for _, w := range splitWords(first) {
		if oneOf(w.text, functionWords) && w.text != "or" {
			plain++
		}
	}
	return plain > 1 || plain == 1 && !strings.ContainsAny(first, "[<")
}

func (d *document) continuesForm(form string, l line, margin int) bool {
	if len(form) > maxForm {
		return false
	}
	if isUnclosed(form) && strings.Contains(l.text, "]") || strings.HasSuffix(form, "|") ||
		strings.HasSuffix(form, `\`) {
		return true
	}
	_, remark := cutColumn(l.text)
	switch {
	case isSentence(l.text) || isTitle(l.text) || l.text[0] == '(' && !strings.ContainsAny(l.text, "|<"):
		return false
	case among(l.text[0], "[({|<"):
		return true
	case startsWithFlag(l.text):
		return d.manual || l.indent > margin && remark == "" && parseSpec(l.text, 1).rest == ""
	}
	looksFormal := looksLikePlaceholder(firstWord(l.text)) || strings.Count(l.text, " ") < 2 ||
		strings.HasSuffix(l.text, "]")
	return l.indent > margin && d.manual || l.indent >= margin && l.indent > 0 && remark == "" && looksFormal
}

// withoutRemark drops the explanation that follows a form after a gap.
func withoutRemark(text string) string {
	form, remark := cutColumn(text)
	for remark != "" && len(form) < maxForm {
		next, rest := cutColumn(remark)
		if isAlnum(next[0]) && strings.Contains(next, " ") && !strings.ContainsAny(next, "[]<") || next[0] == '#' ||
			isSentence(next) {
			break
		}
		form, remark = form+" "+next, rest
	}
	return clip(form, maxForm)
}

// isProgram reports whether w is how a usage line would name this command.
func (d *document) isProgram(w string) bool {
	w = path.Base(w)
	return slices.Contains(d.name, w) || w == strings.Join(d.name, "-")
}

// arguments returns the parsed forms without the words that name the command.
// Forms that belong to a sibling subcommand are left out.
func (d *document) arguments(forms []string) [][]term {
	var own, others [][]term
	for _, form := range forms {
		if piped := d.afterPipe(form); piped != "" && !d.isProgram(firstWord(form)) {
			form = piped
		}
		terms := withoutProse(parseTerms(balance(tclOptional.ReplaceAllString(form, " [$1]"))))
		if len(terms) == 0 {
			continue
		}
		program := path.Base(terms[0].text)
		named := len(d.name) < 2 || strings.HasSuffix(program, d.name[len(d.name)-1])
		if terms[0].group == nil && !startsWithFlag(program) {
			terms = terms[1:]
		}
		// an interpreter's module
		if len(terms) > 1 && terms[0].text == "-m" && (d.isProgram(terms[1].text) || !d.isProgram(program)) {
			terms, named = terms[2:], true
		}
		for _, word := range d.name[min(1, len(d.name)):] {
			if at := slices.IndexFunc(terms, func(t term) bool { return t.leadsWith(word) }); at >= 0 {
				terms = slices.Concat(terms[:at], terms[at].afterLead(), terms[at+1:])
				named = named || word == d.name[len(d.name)-1]
			}
		}
		if named {
			own = append(own, terms)
		} else {
			others = append(others, terms)
		}
	}
	if len(own) == 0 {
		return others
	}
	return own
}

// withoutProse cuts a form where a redirection or a remark starts.
func withoutProse(terms []term) []term {
	for i := 1; i < len(terms); i++ {
		w, isValue := terms[i].text, terms[i-1].isFlag()
		next := ""
		if i+1 < len(terms) {
			next = terms[i+1].text
		}
		remark := isKeyword(next) &&
			(oneOf(w, "- : #") || isKeyword(w) && oneOf(next, functionWords) && next != "or") ||
			isTitle(w) && isLiteral(w) && isLiteral(next)
		if oneOf(w, "< > >> 2>") || terms[i].isAside() || !isValue && remark {
			return terms[:i]
		}
	}
	return terms
}

// findFragments claims lines of bracketed options that stand apart from any
// usage form, such as "[-a|--all] [--depth <n>]".
func (d *document) findFragments() [][]term {
	var fragments [][]term
	for i, l := range d.lines {
		inSynopsis := l.in.topic == aboutUsage && strings.Contains(l.text, "[-")
		if l.role != prose || !inSynopsis && (d.manual || l.in.topic == aboutExamples || !isFragment(l.text)) {
			continue
		}
		text, end := l.text, i+1
		for ; isUnclosed(text) && len(text) < maxSpec && d.at(end).role == prose; end++ {
			text += " " + d.lines[end].text
		}
		fragments = append(fragments, parseTerms(clip(text, maxForm)))
		d.claim(i, end, usageLine)
	}
	return fragments
}

func isUnclosed(text string) bool { return strings.Count(text, "[") > strings.Count(text, "]") }

func isUnbalanced(text string) bool { return strings.Count(text, "[") != strings.Count(text, "]") }

// tclOptional matches Tcl's way of writing an optional part, as in "?FILE ...?".
var tclOptional = regexp.MustCompile(` \?([^? ][^?]*)\?`)

// balance closes each bracket that a form leaves open, before the next bracketed word.
func balance(form string) string {
	if !isUnclosed(form) {
		return form
	}
	var closed strings.Builder
	ends, open := bracketEnds(form), 0
	for i := 0; i < len(form); i++ {
		switch {
		case ends[i] > 0:
			closed.WriteString(form[i : ends[i]+1])
			i = ends[i]
			continue
		case form[i] == '[':
			open++
		case strings.HasPrefix(form[i:], " ["):
			closed.WriteString(strings.Repeat("]", open))
			open = 0
		}
		closed.WriteByte(form[i])
	}
	return closed.String() + strings.Repeat("]", open)
}

func isFragment(text string) bool {
	return hasAnyPrefix(text, "[-", "[ -") && !strings.Contains(text, "]"+gap)
}
