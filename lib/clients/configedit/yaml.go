package configedit

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"
)

// yamlEditor finds its way through block mappings by their indentation.
type yamlEditor struct{}

// blockItems returns the keys of the block mapping within s, each with all
// the lines that hang under it.
func blockItems(text []byte, s span) []span {
	var items []span
	indent := 0
	for line := s.start; line < s.end; line = nextLine(text, line) {
		start, end := skipOver(text, line, blanks), lineEnd(text, line)
		word, _, _ := strings.Cut(string(text[start:end]), " ")
		marker := start == line && (word == "---" || word == "..." || strings.HasPrefix(word, "%"))
		switch {
		case start == end:
		case marker && items != nil:
			return items
		case items != nil && (start-line > indent || word == "-"):
			items[len(items)-1].end = end
		case !marker && text[start] != '#':
			items, indent = append(items, span{start, end}), start-line
		}
	}
	return items
}

// find returns the item named key and where its value starts: at the end of
// the key's line, or at its comment, if the value is on the lines below.
func (e yamlEditor) find(text []byte, items []span, key string) (item span, value int, found bool) {
	for _, item := range items {
		if name, value := e.key(text[:lineEnd(text, item.start)], item.start); name == key {
			return item, value, true
		}
	}
	return span{}, 0, false
}

// below returns the lines under an item's key.
func below(text []byte, item span) span { return span{nextLine(text, item.start), item.end} }

func (e yamlEditor) set(text []byte, path []string, value gjson.Result) []byte {
	return e.setIn(text, span{0, len(text)}, "", path, value)
}

// setIn sets path in the mapping within s, whose parent has the indentation outer.
func (e yamlEditor) setIn(text []byte, s span, outer string, path []string, value gjson.Result) []byte {
	items := blockItems(text, s)
	if items == nil {
		return appendLines(text, e.block(path[0], nest(path[1:], value), "", "  "))
	}
	if opensBraces(text, items[0].start) {
		return scanBraces(e, text, items[0].start).set(path, value, "")
	}
	indent := indentAt(text, items[0].start)
	step := strings.TrimPrefix(indent, outer)
	if step == "" {
		step = "  "
	}
	block := e.block(path[0], nest(path[1:], value), indent, step)
	item, inner, found := e.find(text, items, path[0])
	switch {
	case !found && endsInBlockScalar(text, items[len(items)-1]):
		return insert(text, lineStart(text, items[0].start), withBreaks(text, block+"\n"))
	case !found:
		return insert(text, items[len(items)-1].end, withBreaks(text, "\n"+block))
	case len(path) == 1:
		return splice(text, item, withBreaks(text, block[len(indent):]))
	case opensBraces(text, inner) && !bytes.HasPrefix(text[inner:], []byte("{}")):
		return scanBraces(e, text, inner).set(path[1:], value, "")
	case blockItems(text, below(text, item)) != nil:
		return e.setIn(text, below(text, item), indent, path[1:], value)
	}
	// The mapping is empty, and a word such as null or {} may say so.
	_, children, _ := strings.Cut(block, "\n")
	word := span{inner, wordEnd(text, inner)}
	text = insert(text, item.end, withBreaks(text, "\n"+children))
	if word.end > word.start {
		text = splice(text, span{backOver(text, word.start, blanks), word.end}, "")
	}
	return text
}

// endsInBlockScalar reports whether a line added after item could change its value.
// A block scalar can take in the line breaks that follow it (YAML 1.2, section 8.1.1.2).
func endsInBlockScalar(text []byte, item span) bool {
	header := `(?m)[ \t][|>]\d?\+\d?[ \t]*(#.*)?\r?$`
	if item.end == len(text) {
		header = `(?m)[ \t][|>][\d+-]*[ \t]*(#.*)?\r?$`
	}
	return regexp.MustCompile(header).Match(text[item.start:item.end])
}

// wordEnd returns the end of the word at text[at]. A comment is no word.
func wordEnd(text []byte, at int) int {
	if at < len(text) && text[at] == '#' {
		return at
	}
	if i := bytes.IndexAny(text[at:], space); i >= 0 {
		return at + i
	}
	return len(text)
}

func (e yamlEditor) remove(text []byte, path []string) []byte {
	return e.removeIn(text, span{0, len(text)}, path)
}

func (e yamlEditor) removeIn(text []byte, s span, path []string) []byte {
	items := blockItems(text, s)
	if items != nil && opensBraces(text, items[0].start) {
		return scanBraces(e, text, items[0].start).remove(path)
	}
	item, inner, found := e.find(text, items, path[0])
	switch {
	case !found:
		return text
	case len(path) == 1:
		return cutLines(text, withoutLastComments(text, item))
	case opensBraces(text, inner):
		return scanBraces(e, text, inner).remove(path[1:])
	}
	edited := e.removeIn(text, below(text, item), path[1:])
	item.end -= len(text) - len(edited)
	if blockItems(edited, below(edited, item)) == nil {
		return insert(edited, backOver(edited, inner, blanks), " {}") // a key with nothing under it is null
	}
	return edited
}

// withoutLastComments shortens an item by the comment lines at its end that
// are no deeper than its own keys: they may be about what follows.
func withoutLastComments(text []byte, item span) span {
	if keys := blockItems(text, below(text, item)); keys != nil {
		item.end = keys[len(keys)-1].end
	}
	return item
}

// block writes a key and its value in block style, without a final break.
func (e yamlEditor) block(key string, value gjson.Result, indent, step string) string {
	lines := []string{indent + yamlScalar(key) + ":"}
	for _, m := range Members(value) {
		lines = append(lines, e.block(m.Key, m.Value, indent+step, step))
	}
	switch {
	case len(lines) > 1:
		return strings.Join(lines, "\n")
	case value.Type == gjson.String:
		return lines[0] + " " + yamlScalar(value.Str)
	}
	return lines[0] + " " + inline(e, value)
}

// yamlScalar leaves out the quotes where no version of YAML could read s as
// anything but text.
func yamlScalar(s string) string {
	keywords := []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity"}
	isWord := madeOf(s, "_-./") && (s[0] == '/' || unicode.IsLetter(rune(s[0])))
	if isWord && !slices.Contains(keywords, strings.ToLower(s)) {
		return s
	}
	return Quote(s)
}

// member quotes every key, so a file that is JSON as well as YAML stays both.
func (e yamlEditor) member(key string, value gjson.Result, _, _ string) string {
	return Quote(key) + ": " + inline(e, value)
}

func (e yamlEditor) key(text []byte, at int) (name string, value int) {
	colon, _ := e.token(text, at)
	quoted := text[at] == '"' || text[at] == '\''
	for ; colon < len(text); colon++ {
		endsWord := colon+1 == len(text) || strings.ContainsRune(space+"{", rune(text[colon+1]))
		if text[colon] == ':' && (quoted || endsWord) {
			break
		}
	}
	name = string(bytes.TrimRight(text[at:colon], space))
	if quoted && yaml.Unmarshal([]byte(name), &name) != nil {
		return "", at
	}
	value = skipOver(text, min(colon+1, len(text)), space)
	for value < len(text) && (text[value] == '&' || text[value] == '!') { // an anchor or a tag
		value = skipOver(text, wordEnd(text, value), space)
	}
	return name, value
}

func (yamlEditor) token(text []byte, at int) (end int, comment bool) {
	before := backOver(text, at, blanks)
	startsScalar := before == 0 || strings.ContainsRune(breaks+"{[,:", rune(text[before-1]))
	switch c := text[at]; {
	case c == '#' && (before < at || startsLine(text, at)):
		return lineEnd(text, at), true
	case (c == '"' || c == '\'') && startsScalar:
		end = stringEnd(text, at, string(c))
		for c == '\'' && end < len(text) && text[end] == c { // a doubled quote stands for one
			end = stringEnd(text, end, "'")
		}
		return end, false
	}
	return at + 1, false
}
