// Package raw reads and splices JSON text in place, so that whatever an edit
// does not touch keeps its bytes: key order, spacing, escapes, large integers.
//
// Every argument that holds JSON must be valid, as all parts of a parsed
// message are, or be empty, which stands for an absent value. Keys are literal:
// dots and slashes mean nothing in them.
package raw

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// Get returns the JSON text at a path of keys, or "" if there is none. Of two
// equal keys it takes the first; see [Sole].
func Get(object string, path ...string) string {
	for _, key := range path {
		if object == "" {
			break
		}
		found := ""
		for k, v := range Members(object) {
			if k == key {
				found = v
				break
			}
		}
		object = found
	}
	return object
}

// String returns the string at a path of keys, or "" if none is there.
func String(object string, path ...string) string {
	text := Get(object, path...)
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' && strings.IndexByte(text, '\\') < 0 {
		return text[1 : len(text)-1]
	}
	return gjson.Parse(text).Str
}

// Members yields each decoded key of an object with the JSON text of its value.
// Any other value yields nothing.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if v := gjson.Parse(object); v.IsObject() {
			v.ForEachRaw(yield)
		}
	}
}

// Items yields the JSON text of each item of an array. Any other value yields nothing.
func Items(array string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if v := gjson.Parse(array); v.IsArray() {
			v.ForEachRaw(func(_, item string) bool { return yield(item) })
		}
	}
}

// Sole is [Get] for one key, but reports false if the key is ambiguous. That is
// so if it is repeated, or if another key is [Alike] it. Decoders differ on which
// of such keys they read, so a rule must use Sole to see what the server will see.
func Sole(object, key string) (value string, ok bool) {
	for k, v := range Members(object) {
		if k == key || Alike(k, key) {
			if k != key || value != "" {
				return "", false
			}
			value = v
		}
	}
	return value, true
}

// Alike reports whether some decoder would take key for word, such as "name" or "_meta".
// Go's encoding/json ignores letter case. Others ignore dashes and underscores too,
// and some that are written in C stop at a NUL.
func Alike(key, word string) bool {
	if key != "" && word != "" && isLower(key[0]) && isLower(word[0]) && key[0] != word[0] {
		return false // the usual case, which rules meet several times in each call
	}
	if len(key) > len(word) && strings.ContainsAny(key, "\x00_-") {
		key, _, _ = strings.Cut(key, "\x00")
		key, word = strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", ""), strings.TrimPrefix(word, "_")
	}
	return strings.EqualFold(key, word)
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
