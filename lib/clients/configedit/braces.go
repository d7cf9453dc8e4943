package configedit

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A dialect is one format's way to write a map between braces: a JSON object,
// a TOML inline table or a YAML flow mapping.
type dialect interface {
	// token returns the end of the string or comment that starts at
	// text[at], or at+1 if none does.
	token(text []byte, at int) (end int, comment bool)
	// key reads the member that starts at text[at], and says where its value starts.
	key(text []byte, at int) (name string, value int)
	// member writes one member. A dialect that spreads values over lines
	// starts them with indent, and adds step for each level.
	member(key string, value gjson.Result, indent, step string) string
}

// braces is a map between braces, located in its text.
type braces struct {
	dialect
	text        []byte
	open, close int
	items       []item
}

type item struct {
	span      // from the key to the end of the value
	comma int // the comma that follows, or 0
}

// scanBraces locates the members of the map that opens at text[open]. It can be
// misled, as by a quote within a plain YAML word. Then it finds no closing brace, so
// an edit changes nothing and is refused.
func scanBraces(d dialect, text []byte, open int) braces {
	b := braces{dialect: d, text: text, open: open, close: len(text)}
	depth, between := 0, true
	for at, end := open+1, 0; at < len(text); at = end {
		end = at + 1
		comment := false
		switch text[at] {
		case ' ', '\t', '\r', '\n':
			continue
		case '"', '\'', '/', '#':
			end, comment = d.token(text, at)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				b.close = at
				return b
			}
		case ',':
			if depth == 0 && !between {
				b.items[len(b.items)-1].comma, between = at, true
				continue
			}
		}
		if comment {
			continue
		}
		if between {
			b.items, between = append(b.items, item{span: span{start: at}}), false
		}
		b.items[len(b.items)-1].end = end
	}
	return b
}

// find returns the index of the last member named key, or -1, and where its value starts.
func (b braces) find(key string) (index, value int) {
	for i, it := range slices.Backward(b.items) {
		if name, value := b.key(b.text[:it.end], it.start); name == key {
			return i, value
		}
	}
	return -1, 0
}

// repeats reports whether an earlier member has the key of member i.
func (b braces) repeats(i int) bool {
	key, _ := b.key(b.text[:b.items[i].end], b.items[i].start)
	b.items = b.items[:i]
	earlier, _ := b.find(key)
	return earlier >= 0
}

func opensBraces(text []byte, at int) bool { return at < len(text) && text[at] == '{' }

// set returns the text with value at path. New lines are indented by step
// for each level; with no step, a map that is on one line stays so.
func (b braces) set(path []string, value gjson.Result, step string) []byte {
	i, inner := b.find(path[0])
	if len(b.items) > 0 && !startsLine(b.text, b.items[0].start) {
		step = ""
	}
	switch {
	case b.close == len(b.text):
		return b.text
	case i >= 0 && len(path) == 1 && b.repeats(i): // as dotted keys do in TOML
		return scanBraces(b.dialect, b.remove(path), b.open).set(path, value, step)
	case i < 0:
		return b.add(path[0], nest(path[1:], value), step)
	case len(path) > 1 && opensBraces(b.text, inner):
		return scanBraces(b.dialect, b.text, inner).set(path[1:], value, step)
	}
	it := b.items[i]
	member := b.member(path[0], nest(path[1:], value), indentAt(b.text, it.start), step)
	if len(path) > 1 && inner < it.end { // a null becomes a map; its key, and any comment after that, stay
		_, from := b.key([]byte(member), 0)
		it.start, member = inner, member[from:]
	}
	return splice(b.text, it.span, withBreaks(b.text, member))
}

// add puts a member after the last one and after the comments that follow it.
func (b braces) add(key string, value gjson.Result, step string) []byte {
	at := backOver(b.text, b.close, space)
	closesAlone := bytes.ContainsAny(b.text[at:b.close], breaks)
	if closesAlone {
		at = lineEnd(b.text, at)
	}
	outer := indentAt(b.text, b.open)
	indent := outer + step
	var last item
	if len(b.items) > 0 {
		last = b.items[len(b.items)-1]
		indent = indentAt(b.text, last.start)
	} else if closesAlone && step == "" {
		indent += "  "
	}
	member := b.member(key, value, indent, step)
	if last.comma > 0 {
		member += ","
	}
	switch {
	case closesAlone, len(b.items) > 0 && step != "":
		member = "\n" + indent + member
	case step != "":
		member = "\n" + indent + member + "\n" + outer
	case len(b.items) > 0:
		member = " " + member
	}
	member = withBreaks(b.text, member)
	if len(b.items) > 0 && last.comma == 0 {
		return splice(b.text, span{last.end, at}, ","+string(b.text[last.end:at])+member)
	}
	return insert(b.text, at, member)
}

// remove returns the text without the value at path. Earlier members with the same key go too.
func (b braces) remove(path []string) []byte {
	i, inner := b.find(path[0])
	switch {
	case i < 0, b.close == len(b.text), len(path) > 1 && !opensBraces(b.text, inner):
		return b.text
	case len(path) > 1:
		return scanBraces(b.dialect, b.text, inner).remove(path[1:])
	}
	return scanBraces(b.dialect, b.cut(i), b.open).remove(path)
}

// cut removes member i with one comma, and keeps the comments around it.
func (b braces) cut(i int) []byte {
	it, text := b.items[i], b.text
	inside := span{b.open + 1, b.close}
	nothingBefore := skipOver(text, inside.start, space) == it.start
	nothingAfter := skipOver(text, it.end, space+",") == inside.end
	if nothingBefore && nothingAfter { // not even a comment
		return splice(text, inside, "")
	}
	if it.comma > 0 {
		text = splice(text, span{it.comma, it.comma + 1}, "")
	}
	switch {
	case startsLine(text, it.start) && endsLine(text, it.end):
		text = cutLines(text, it.span)
	case startsLine(text, it.start), i == 0:
		text = splice(text, span{it.start, skipOver(text, it.end, blanks)}, "")
	default:
		text = splice(text, span{backOver(text, it.start, blanks), it.end}, "")
	}
	if it.comma == 0 && i > 0 {
		comma := b.items[i-1].comma
		text = slices.Delete(text, comma, comma+1)
	}
	return text
}

// nest wraps value in one map for each key of path.
func nest(path []string, value gjson.Result) gjson.Result {
	for _, key := range slices.Backward(path) {
		value = gjson.Parse("{" + Quote(key) + ":" + value.Raw + "}")
	}
	return value
}

// inline writes a value on one line, with d's spelling of members.
func inline(d dialect, v gjson.Result) string {
	var parts []string
	switch {
	case v.IsObject():
		for _, m := range Members(v) {
			parts = append(parts, d.member(m.Key, m.Value, "", ""))
		}
		if len(parts) == 0 {
			return "{}"
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case v.IsArray():
		for _, element := range v.Array() {
			parts = append(parts, inline(d, element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case v.Type == gjson.String:
		return Quote(v.Str)
	}
	return v.Raw
}
