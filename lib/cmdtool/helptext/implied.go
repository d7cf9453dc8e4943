package helptext

import (
	"slices"
	"strings"
)

// hasLevels reports whether the text shows a level as "-#", or shows only the
// ends of a range of them.
func hasLevels(rows []*row, set *optionSet) bool {
	isSwitch := func(flag string) bool { return set.byFlag[flag] != nil && set.byFlag[flag].Value == None }
	isPattern := func(r *row) bool { return r.spellings[0].flag == "-#" }
	return set.byFlag["-#"] == nil && slices.ContainsFunc(rows, isPattern) ||
		isSwitch("-9") && set.byFlag["-8"] == nil && (isSwitch("-0") || isSwitch("-1"))
}

// addSynonyms adds the switches that only a sentence such as "--x is a synonym
// of --y" tells of.
func (d *document) addSynonyms(set *optionSet) {
	for i, l := range d.lines {
		if !containsAny(l.text, "synonym", "alias") {
			continue
		}
		words := strings.Fields(joinLines([]string{d.at(i - 1).text, l.text, d.at(i + 1).text}))
		for ; len(words) >= 6; words = words[1:] {
			flag, other := words[0], strings.TrimRight(words[5], ".,;)")
			if known := set.byFlag[other]; known == nil || known.Value != None || set.byFlag[flag] != nil {
				continue
			}
			if startsWithFlag(flag) && flagLen(flag) == len(flag) && words[1] == "is" &&
				oneOf(words[3], "synonym alias") {
				set.add(newSwitch(flag, d.source, "Same as "+other))
			}
		}
	}
}

// addIntroduced adds the options of a help text that opens a paragraph for each,
// as in "The -x and -y=N flags". One that is shown with no value may yet take one.
func (d *document) addIntroduced(set *optionSet) {
	for i, l := range d.lines {
		if d.manual || l.role == optionLine || !d.at(i-1).empty() || !strings.HasPrefix(l.text, "The -") {
			continue
		}
		words := strings.Fields(clip(l.text, maxSpec))
		end := slices.IndexFunc(words, func(w string) bool { return oneOf(w, "flag flags option options") })
		if end < 0 {
			continue
		}
		for _, s := range parseSpec(strings.Join(words[1:end], " "), 0).spellings {
			if s.value == None {
				s.take(Optional, Equals, "")
			}
			o := s.option()
			o.Source, o.Description = d.source, newAbout([]string{l.text, d.at(i + 1).text}).summary()
			set.addUnknown([]Option{o})
		}
	}
}

// countMentions sets how often the text names each option. A mention in an example counts double.
func (d *document) countMentions(set *optionSet) {
	for _, l := range d.lines {
		for word := range strings.FieldsSeq(l.text) {
			word = strings.TrimLeft(word, "[(\"'`")
			if !startsWithFlag(word) {
				continue
			}
			o := set.byFlag[word[:flagLen(word)]]
			switch {
			case o == nil, l.role == optionLine && startsWithFlag(l.text):
			case l.in.topic == aboutExamples:
				o.Mentions += 2
			default:
				o.Mentions++
			}
		}
	}
}
