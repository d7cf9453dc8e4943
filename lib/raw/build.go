package raw

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// Quote returns s as a JSON string.
func Quote(s string) string {
	if needsEscape(s) {
		return Marshal(s)
	}
	return `"` + s + `"`
}

// needsEscape reports false only if s is printable ASCII that JSON takes as it is.
func needsEscape(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return true
		}
	}
	return false
}

// Marshal returns the JSON text of v, which must be of a type that has one.
func Marshal(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic("raw.Marshal: " + err.Error())
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// Object builds an object from keys, each followed by the JSON text of its
// value. A key whose value is "" is left out.
func Object(pairs ...string) string {
	var b builder
	b.open('{', length(pairs))
	for i := 0; i < len(pairs); i += 2 {
		b.member(pairs[i], pairs[i+1])
	}
	return b.close('}')
}

// Array builds an array from the JSON texts of its items.
func Array(items ...string) string {
	var b builder
	b.open('[', length(items))
	for _, item := range items {
		b.item(item)
	}
	return b.close(']')
}

// length estimates the size of an object or array of these texts.
func length(texts []string) int {
	n := 2
	for _, text := range texts {
		n += len(text) + 2
	}
	return n
}

// A builder writes an object or an array, and leaves out absent values.
type builder struct{ strings.Builder }

func (b *builder) open(bracket byte, size int) {
	b.Grow(size)
	b.WriteByte(bracket)
}

func (b *builder) member(key, value string) {
	if value != "" {
		var buffer [64]byte
		b.separate()
		b.Write(gjson.AppendJSONString(buffer[:0], key))
		b.WriteByte(':')
		b.WriteString(value)
	}
}

func (b *builder) item(value string) {
	if value != "" {
		b.separate()
		b.WriteString(value)
	}
}

func (b *builder) separate() {
	if b.Len() > 1 {
		b.WriteByte(',')
	}
}

func (b *builder) close(bracket byte) string {
	b.WriteByte(bracket)
	return b.String()
}
