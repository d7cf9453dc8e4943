package helptext

import (
	"slices"
	"strings"
)

const (
	// openingLines is how far into a text a complaint or a summary is looked for.
	openingLines = 12
	// fuller holds the words that ask for more help, the most promising first.
	fuller = "all full long advanced extended extra more hidden verbose"
)

// refused reports whether the text opens by rejecting the way it was asked for.
func (d *document) refused() bool {
	for _, l := range d.lines[:min(len(d.lines), 3)] {
		if l.role != optionLine && l.role != usageLine && isComplaint(l.text) {
			return true
		}
	}
	return false
}

// refers reports whether the text sends the reader to "PROGRAM help SUBCOMMAND".
func (d *document) refers() bool {
	if len(d.name) < 2 {
		return false
	}
	request := strings.Join(slices.Insert(slices.Clone(d.name), 1, "help"), " ")
	return slices.ContainsFunc(d.lines, func(l line) bool { return strings.Contains(l.text, request) })
}

func isComplaint(text string) bool {
	text = strings.ToLower(clip(text, maxSpec))
	if containsAny(text, "error:", "[error]", "fatal:") {
		return true
	}
	rejects := mentions(text, "unknown unrecognized unrecognised invalid illegal bad unexpected unsupported") ||
		containsAny(text, "no such", "not a valid", "not recognized", "not defined")
	return rejects && (mentions(text, "option options flag switch argument arguments command subcommand parameter") ||
		strings.Contains(text, "-help"))
}

// moreHelp finds the ways of asking for fuller help that the text shows.
// Each has a help flag in it, so that following one starts no real work.
func (d *document) moreHelp() [][]string {
	var found [][]string
	for want := range strings.SplitSeq(fuller, " ") {
		for _, l := range d.lines {
			if !strings.Contains(l.text, want) || !containsAny(l.text, "help", "-h ") {
				continue
			}
			words := commandWords(l.text)
			for i := range words {
				found = withRequest(found, helpRequest(words[i:], want))
			}
		}
	}
	return found
}

// topics finds the other texts that are said to have options of this command:
// those of "--help={a|b}", those in a list for "--help=TOPIC", and
// "PROGRAM help TOPIC" where options are spoken of.
func (d *document) topics(items []item) [][]string {
	var found [][]string
	if d.mentionsText("--help=topic", "--help=<topic>") {
		for _, it := range items {
			if mentions(it.in.title, "topics") && isKeyword(it.head) {
				found = withRequest(found, []string{"--help=" + it.head})
			}
		}
	}
	for _, l := range d.lines {
		if list, ok := strings.CutPrefix(firstWord(l.text), "--help="); ok && strings.Contains(list, "|") &&
			!mentions(list, fuller) {
			for topic := range terms(clip(list, maxSpec)) {
				if isKeyword(topic) {
					found = withRequest(found, []string{"--help=" + topic})
				}
			}
		}
		if !strings.Contains(l.text, " help ") || !mentions(l.text, "flags options") {
			continue
		}
		for words := commandWords(l.text); len(words) >= 3; words = words[1:] {
			if d.isProgram(words[0]) && words[1] == "help" && isKeyword(words[2]) && !d.isProgram(words[2]) &&
				!oneOf(words[2], functionWords) {
				found = withRequest(found, []string{"help", words[2]})
			}
		}
	}
	return found
}

// mentionsText reports whether a line holds one of the parts, which are in small letters.
func (d *document) mentionsText(parts ...string) bool {
	return slices.ContainsFunc(d.lines, func(l line) bool { return containsAny(strings.ToLower(l.text), parts...) })
}

// withRequest adds a way of asking for help, if it is new and there is room.
func withRequest(found [][]string, args []string) [][]string {
	const limit = 24
	if args == nil || len(found) == limit ||
		slices.ContainsFunc(found, func(old []string) bool { return slices.Equal(old, args) }) {
		return found
	}
	return append(found, args)
}

// commandWords splits a line into words without quotes and punctuation, and
// keeps an empty word for each gap.
func commandWords(text string) []string {
	words := strings.Split(clip(text, maxSpec), " ")
	for i, w := range words {
		words[i] = strings.Trim(w, "\"'`.,;:()")
	}
	return words
}

// helpRequest returns the leading words if they ask for the help called want.
func helpRequest(words []string, want string) []string {
	flag, name := words[0], bareName(words[0])
	switch {
	case !startsWithFlag(flag) || len(flag)-len(name) > 2:
	case oneOf(name, "h help") && len(words) > 1 && bareName(words[1]) == want && (want == "all" || words[1] == want):
		return []string{flag, words[1]}
	case name == "help" && want == "all" && len(words) > 1 && strings.Contains(words[1], "|") &&
		mentions(words[1], want):
		return []string{flag, want}
	case slices.Contains([]string{"help-" + want, "help=" + want, "help" + want, want + "-help", want + "help"}, name):
		return []string{flag}
	}
	return nil
}

// moreCommands finds the way of listing every subcommand that the text shows.
func (d *document) moreCommands() []string {
	for _, l := range d.lines {
		if l.role == optionLine || !strings.Contains(l.text, "commands") {
			continue
		}
		words := commandWords(l.text)
		for i, w := range words {
			if w == "help" && i+1 < len(words) && oneOf(words[i+1], "-a --all commands") {
				return []string{w, words[i+1]}
			}
			if w == "--list" && slices.Contains(words, "all") {
				return []string{w}
			}
		}
	}
	return nil
}
