package configedit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tidwall/gjson"
)

type tomlEditor struct{}

// maxItems bounds a file's keys and values. The decoder compares each key with all before it.
const maxItems = 30_000

var errTooMany = errors.New("larger than the limit of 30,000 keys and values for a TOML file")

func (e tomlEditor) toJSON(text []byte) (string, error) {
	if e.items(text) > maxItems {
		return "", errTooMany
	}
	root := map[string]any{}
	err := toml.Unmarshal(text, &root)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return "", &SyntaxError{line, column, strings.TrimPrefix(syntax.Error(), "toml: ")}
	}
	if err != nil {
		return "", err
	}
	var b strings.Builder
	writeJSON(&b, root)
	return b.String(), nil
}

// items counts keys and values by the marks that join them.
func (e tomlEditor) items(text []byte) (n int) {
	for at := 0; at < len(text); {
		switch text[at] {
		case '"', '\'', '#':
			at, _ = e.token(text, at)
			continue
		case '=', '.', ',', '[':
			n++
		}
		at++
	}
	return n
}

// writeJSON writes a decoded value. What JSON lacks, such as a date or NaN, becomes a string.
func writeJSON(b *strings.Builder, v any) {
	comma := ""
	switch v := v.(type) {
	case map[string]any:
		b.WriteByte('{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			b.WriteString(comma + Quote(key) + ":")
			writeJSON(b, v[key])
			comma = ","
		}
		b.WriteByte('}')
	case []any:
		b.WriteByte('[')
		for _, element := range v {
			b.WriteString(comma)
			writeJSON(b, element)
			comma = ","
		}
		b.WriteByte(']')
	case string:
		b.WriteString(Quote(v))
	default:
		text, err := json.Marshal(v)
		if err != nil {
			text = []byte(Quote(fmt.Sprint(v)))
		}
		b.Write(text)
	}
}

// A statement is a table's header or one key with its value.
type statement struct {
	span
	path   []string // from the top of the document
	header bool
	value  int // where the value starts
}

// statements returns those of text. A path is exact only as far as depth.
func statements(text []byte, depth int) []statement {
	var (
		all    []statement
		table  []string
		parser unstable.Parser
	)
	parser.Reset(text)
	for parser.NextExpression() {
		node := parser.Expression()
		keys, at := dottedKey(node)
		s := statement{header: node.Kind != unstable.KeyValue}
		if s.header {
			table = keys[:min(len(keys), depth)]
			s.path, s.span = keys, span{skipOver(text, lineStart(text, at.start), blanks), lineEnd(text, at.end)}
		} else {
			s.path, s.span = slices.Concat(table, keys), span{at.start, lineEnd(text, spanOf(node).end)}
			s.value = skipOver(text, at.end, blanks+"=")
		}
		all = append(all, s)
	}
	return all
}

func dottedKey(node *unstable.Node) (keys []string, at span) {
	for it := node.Key(); it.Next(); {
		if keys == nil {
			at.start = spanOf(it.Node()).start
		}
		keys, at.end = append(keys, string(it.Node().Data)), spanOf(it.Node()).end
	}
	return keys, at
}

func spanOf(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

// locate finds the value at path: either inside one inline table, or as
// parts, each a lone key or a run of tables with all their keys.
func locate(text []byte, path []string) (inlined *statement, parts []statement) {
	inTable := false
	for _, s := range statements(text, len(path)) {
		switch {
		case !s.header && len(s.path) < len(path) && hasPrefix(path, s.path):
			return &s, nil
		case !hasPrefix(s.path, path):
			inTable = false
		case inTable:
			parts[len(parts)-1].end = s.end
		default:
			parts, inTable = append(parts, s), s.header
		}
	}
	return nil, parts
}

func (e tomlEditor) set(text []byte, path []string, value gjson.Result) []byte {
	inlined, parts := locate(text, path)
	if inlined != nil {
		return scanBraces(e, text, inlined.value).set(path[len(inlined.path):], value, "")
	}
	if len(parts) > 0 && parts[0].header {
		text = cutParts(text, parts[1:])
		return splice(text, parts[0].span, withBreaks(text, e.table(path, value)))
	}
	text = cutParts(text, parts)
	if len(text) == 0 {
		return appendLines(text, e.table(path, value))
	}
	return appendLines(text, "\n"+e.table(path, value))
}

func (e tomlEditor) remove(text []byte, path []string) []byte {
	inlined, parts := locate(text, path)
	if inlined != nil {
		return scanBraces(e, text, inlined.value).remove(path[len(inlined.path):])
	}
	return cutParts(text, parts)
}

// cutParts removes each part, and the blank line that sets a table apart.
func cutParts(text []byte, parts []statement) []byte {
	for _, part := range slices.Backward(parts) {
		if above := previousLineEnd(text, part.start); part.header && startsLine(text, above) {
			part.start = above
		}
		text = cutLines(text, part.span)
	}
	return text
}

func (e tomlEditor) table(path []string, value gjson.Result) string {
	keys := make([]string, len(path))
	for i, key := range path {
		keys[i] = tomlKey(key)
	}
	lines := []string{"[" + strings.Join(keys, ".") + "]"}
	for _, m := range Members(value) {
		lines = append(lines, e.member(m.Key, m.Value, "", ""))
	}
	return strings.Join(lines, "\n")
}

func tomlKey(key string) string {
	if madeOf(key, "_-") {
		return key
	}
	return Quote(key)
}

func (e tomlEditor) member(key string, value gjson.Result, _, _ string) string {
	return tomlKey(key) + " = " + inline(e, value)
}

func (tomlEditor) key(text []byte, at int) (name string, value int) {
	var parser unstable.Parser
	parser.Reset(text[at:])
	if !parser.NextExpression() {
		return "", at
	}
	keys, where := dottedKey(parser.Expression())
	return keys[0], skipOver(text, at+where.end, blanks+"=")
}

func (tomlEditor) token(text []byte, at int) (end int, comment bool) {
	quote := string(text[at])
	switch triple := strings.Repeat(quote, 3); {
	case quote == "#":
		return lineEnd(text, at), true
	case quote == "/":
		return at + 1, false
	case bytes.HasPrefix(text[at:], []byte(triple)):
		// Quotes that touch the closing three are part of the string.
		return skipOver(text, stringEnd(text, at, triple), quote), false
	}
	return stringEnd(text, at, quote), false
}
