package configedit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// jsonEditor works on offsets and builds no tree: Claude Code keeps tens of
// megabytes of history in the file that lists its servers.
type jsonEditor struct{}

func (e jsonEditor) toJSON(text []byte) (string, error) {
	if json.Valid(text) { // the large files have no comments
		return shared(text), nil
	}
	plain, _ := e.standardize(text)
	if skipOver(plain, 0, space) == len(plain) {
		return "{}", nil
	}
	if json.Valid(plain) {
		return shared(plain), nil
	}
	err := json.Unmarshal(plain, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "", errorAt(text, max(int(syntax.Offset)-1, 0), syntax.Error())
	}
	return "", err
}

// standardize turns comments and trailing commas into spaces, so that what
// is left is standard JSON with the same offsets. Package jsonc would not do for an
// editor: it accepts "{,}", and reads a comment past a line that ends in CR alone.
func (e jsonEditor) standardize(text []byte) (plain []byte, found Extras) {
	plain = slices.Clone(text)
	comma, previous := 0, byte('[') // a comma that follows a value, and the last token
	for at, end := 0, 0; at < len(text); at = end {
		var comment bool
		end, comment = e.token(text, at)
		switch c := text[at]; {
		case comment:
			copy(plain[at:], bytes.Repeat([]byte(" "), end-at))
			found.Comments = true
		case c == ' ', c == '\t', c == '\r', c == '\n':
		case c == ',' && previous != '[' && previous != '{' && previous != ',':
			comma, previous = at, c
		default:
			if comma > 0 && (c == '}' || c == ']') {
				plain[comma], found.TrailingCommas = ' ', true
			}
			comma, previous = 0, c
		}
	}
	return plain, found
}

func (jsonEditor) token(text []byte, at int) (end int, comment bool) {
	switch {
	case text[at] == '"':
		return stringEnd(text, at, `"`), false
	case text[at] != '/':
	case bytes.HasPrefix(text[at:], []byte("//")):
		return lineEnd(text, at), true
	case bytes.HasPrefix(text[at:], []byte("/*")):
		if i := bytes.Index(text[at+2:], []byte("*/")); i >= 0 {
			return at + i + 4, true
		}
		return len(text), false
	}
	return at + 1, false
}

// skipSpace returns the first place from at that is neither space nor comment.
func (e jsonEditor) skipSpace(text []byte, at int) int {
	for at = skipOver(text, at, space); at < len(text); at = skipOver(text, at, space) {
		end, comment := e.token(text, at)
		if !comment {
			break
		}
		at = end
	}
	return at
}

func (e jsonEditor) key(text []byte, at int) (name string, value int) {
	end := stringEnd(text, at, `"`)
	colon := e.skipSpace(text, end)
	return gjson.ParseBytes(text[at:end]).Str, e.skipSpace(text, colon+1)
}

func (e jsonEditor) member(key string, value gjson.Result, indent, step string) string {
	members := Members(value)
	if step == "" || len(members) == 0 {
		return Quote(key) + ": " + inline(e, value)
	}
	lines := make([]string, len(members))
	for i, m := range members {
		lines[i] = indent + step + e.member(m.Key, m.Value, indent+step, step)
	}
	return Quote(key) + ": {\n" + strings.Join(lines, ",\n") + "\n" + indent + "}"
}

func (e jsonEditor) set(text []byte, path []string, value gjson.Result) []byte {
	if e.skipSpace(text, 0) == len(text) {
		text = appendLines(text, "{}")
	}
	root := scanBraces(e, text, e.skipSpace(text, 0))
	var step string
	if len(root.items) > 0 {
		step = strings.TrimPrefix(indentAt(text, root.items[0].start), indentAt(text, root.open))
	}
	return root.set(path, value, cmp.Or(step, "  "))
}

func (e jsonEditor) remove(text []byte, path []string) []byte {
	return scanBraces(e, text, e.skipSpace(text, 0)).remove(path)
}
