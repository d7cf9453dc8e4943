package helptext

import (
	"slices"
	"strings"

	"mcpipe/lib/internal/text"
)

const (
	// maxSummary is the longest description, in bytes.
	maxSummary = 140
	// maxAboutText bounds the description in which facts are looked for.
	maxAboutText = 1500
)

// An about is the description of an option or an operand.
type about struct {
	lines []string
	text  string // on one line
	lower string // text with small letters, at the same offsets
}

func newAbout(lines []string) about {
	a := about{lines: lines, text: joinLines(lines)}
	lower := []byte(a.text)
	for i, c := range lower {
		if isUpper(c) {
			lower[i] += 'a' - 'A'
		}
	}
	a.lower = string(lower)
	return a
}

// joinLines undoes the wrapping and justifying of text.
func joinLines(lines []string) string {
	var b strings.Builder
	broken := true // the last word goes on in the next line
	for _, l := range lines {
		if l == "" || b.Len() > maxAboutText {
			continue
		}
		if !broken {
			b.WriteByte(' ')
		}
		broken = strings.HasSuffix(l, softHyphen) || len(l) > 1 && l[len(l)-1] == '-' && isLower(l[len(l)-2])
		l = clip(l, maxAboutText)
		if strings.Contains(l, gap) {
			l = strings.Join(strings.Fields(l), " ")
		}
		b.WriteString(strings.TrimSuffix(l, softHyphen))
	}
	return b.String()
}

// after returns the text that follows the first of labels to occur.
func (a about) after(labels ...string) (rest string, ok bool) {
	for _, label := range labels {
		if at := strings.Index(a.lower, label); at >= 0 {
			return strings.TrimLeft(a.text[at+len(label):], " "), true
		}
	}
	return "", false
}

// summary is the first sentence, without the tags that other fields carry.
func (a about) summary() string {
	text := a.text
	if end := slices.Index(a.lines, ""); end >= 0 {
		text = joinLines(a.lines[:end])
	}
	return firstSentence(dropTags(clip(text, 3*maxSummary)))
}

func dropTags(text string) string {
	if !strings.ContainsAny(text, "[(<") {
		return text
	}
	var kept strings.Builder
	ends := bracketEnds(text)
	for i := 0; i < len(text); i++ {
		if ends[i] > 0 && isTag(text[i:ends[i]+1]) {
			i = ends[i]
		} else {
			kept.WriteByte(text[i])
		}
	}
	closeUp := strings.NewReplacer(" .", ".", " ;", ";", " ,", ",")
	return closeUp.Replace(strings.Join(strings.Fields(kept.String()), " "))
}

func isTag(bracketed string) bool {
	inner := strings.ToLower(bracketed[1:])
	return isTypeTag(bracketed) || bracketed == "[required]" ||
		hasAnyPrefix(inner, "default:", "default ", "default=", "possible values:", "choices:", "options:", "env:",
			"env var:", "aliases:", "alias:")
}

func isTypeTag(w string) bool {
	return oneOf(w, "[boolean] [string] [number] [array] [count]")
}

// firstSentence returns that of prose, shortened if it is long, with no full stop.
func firstSentence(prose string) string {
	first, _ := text.FirstSentence(prose)
	if len(strings.TrimSuffix(first, ".")) > maxSummary {
		first = shorten(first)
	}
	if strings.HasSuffix(first, ellipsis) {
		return first
	}
	return strings.TrimRight(first, ".;:, ")
}

// shorten cuts a long sentence at the end of a clause, or else of a word.
func shorten(text string) string {
	text = clip(text, maxSummary-len(ellipsis))
	for _, mark := range []string{"; ", ": ", " (", ", "} {
		if at := strings.LastIndex(text, mark); at > maxSummary/3 &&
			strings.Count(text[:at], "(") == strings.Count(text[:at], ")") {
			return text[:at]
		}
	}
	if at := strings.LastIndexByte(text, ' '); at > 0 {
		text = text[:at]
	}
	return text + ellipsis
}

// preset returns the default that the description states, if it is one value.
func (a about) preset() string {
	rest, ok := a.after("default:", "default=", "(default is ", "(defaults to ", "(default ", "[default ",
		"default is ", "defaults to ", "default value is ")
	if !ok || rest == "" {
		return ""
	}
	if among(rest[0], "\"'`") {
		if end := strings.IndexAny(rest[1:], strings.Replace(rest[:1], "`", "`'", 1)); end >= 0 {
			return rest[1 : 1+end]
		}
	}
	w := firstWord(rest)
	value := strings.TrimRight(w, ".,;)]")
	if value == w && w != rest || strings.ContainsAny(value, "([") || oneOf(value, "None null") {
		return ""
	}
	return value
}

// choices returns the values that the description lists, and whether a parser
// printed the list, so that it is sure to be whole.
func (a about) choices() (values []string, whole bool) {
	if rest, ok := a.after("[possible values:", "[choices:", "(choices:", "<options:"); ok {
		list, _, _ := strings.Cut(rest[:max(0, strings.IndexAny(rest, "])>"))], ", default:")
		values, rest = readList(list)
		return values, rest == ""
	}
	if at := slices.Index(a.lines, "Possible values:"); at >= 0 {
		for _, l := range a.lines[at+1:] {
			if item, ok := strings.CutPrefix(l, "- "); ok && isLiteral(trimColon(firstWord(item))) {
				values = append(values, trimColon(firstWord(item)))
			}
		}
		return values, false
	}
	if rest, ok := a.after("one of:", "one of ", "values are:", "values are ", "values:", "choices:", "options are:",
		"can be '", "can be \"", "can be `"); ok {
		values, _ = readList(rest)
		if len(values) > 1 {
			return values, false
		}
	}
	return nil, false
}

// readList reads "a, b or c" from the start of text, and returns what follows.
func readList(text string) (values []string, rest string) {
	words := strings.Fields(strings.NewReplacer(",", " , ", "|", " | ").Replace(clip(text, maxSpec)))
	parted := true // from the value before
	for i, w := range words {
		if isSeparator(w) && len(values) > 0 {
			parted = true
			continue
		}
		value := strings.Trim(w, "\"'`()[]{}.;")
		if !parted || !isLiteral(value) || value == w && oneOf(w, "the a an") {
			return values, strings.Join(words[i:], " ")
		}
		values, parted = append(values, value), false
	}
	return values, ""
}

// repeatable reports whether the description invites giving the flag again.
func (a about) repeatable() bool {
	for _, phrase := range []string{
		"multiple times", "more than once", "several times", "be repeated", "repeatable", "many times as",
		"[array]", "[count]", "can specify multiple", "repeat this option", "repeat for more",
		"specify twice", "given twice", "multiple allowed",
	} {
		if at := strings.Index(a.lower, phrase); at >= 0 {
			return !containsAny(a.lower[max(0, at-30):at], "not ", "n't ", "never ")
		}
	}
	return false
}

// dependsOnPlace reports whether the description says that the option acts on
// the operands around it, as in "for all following revisions".
func (a about) dependsOnPlace() bool {
	const operands = "files arguments operands inputs images revision revisions paths names objects"
	if containsAny(a.lower, "where in the command", "position-dependent", "position-sensitive") {
		return true
	}
	for _, word := range []string{"following ", "subsequent ", "preceding "} {
		rest, ok := a.after(word)
		words := strings.Fields(clip(rest, maxName))
		// "The following files:" opens a list in the text.
		if next := strings.Join(words[:min(len(words), 2)], " "); ok && mentions(next, operands) &&
			!strings.Contains(next, ":") {
			return true
		}
	}
	return false
}

// aliases returns the other names that a tag such as "[aliases: all]" gives.
func (a about) aliases() []spelling {
	rest, ok := a.after("[aliases:", "[alias:", "(alias:", "(aliases:")
	if !ok {
		return nil
	}
	var names []spelling
	for name := range strings.SplitSeq(rest[:max(0, strings.IndexAny(rest, "])"))], ",") {
		name = strings.TrimSpace(name)
		if len(name) > 1 && isKeyword(name) {
			name = "--" + name
		}
		if found, _ := parseFlag(name); len(found) == 1 && len(names) < maxFlags {
			names = append(names, found[0])
		}
	}
	return names
}

// negations returns the flags that undo o, if the description names them.
func (a about) negations(o Option) []Option {
	var found []Option
	for _, flag := range o.Flags {
		if !strings.HasPrefix(flag, "--") {
			continue
		}
		off := "--no-" + flag[2:]
		if at := strings.Index(a.text, off); at >= 0 && flagLen(a.text[at:]) == len(off) {
			found = append(found, newSwitch(off, o.Source, "Undo "+flag))
		}
	}
	return found
}
