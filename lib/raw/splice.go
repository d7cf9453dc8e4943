package raw

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

const blanks = " \t\r\n"

// Set returns object with the JSON text value at a path of keys. Objects that
// are missing on the way are made, and a new key goes last.
func Set(object, value string, path ...string) string {
	if len(path) == 0 {
		return value
	}
	if !gjson.Parse(object).IsObject() {
		object = "{}"
	}
	if _, start, end, ok := locate(object, path[0]); ok {
		return object[:start] + Set(object[start:end], value, path[1:]...) + object[end:]
	}
	closer := strings.LastIndexByte(object, '}')
	comma := ","
	if strings.HasSuffix(strings.TrimRight(object[:closer], blanks), "{") {
		comma = ""
	}
	return object[:closer] + comma + Quote(path[0]) + ":" + Set("", value, path[1:]...) + object[closer:]
}

// Delete returns object without the member at a path of keys.
func Delete(object string, path ...string) string {
	key, start, end, ok := locate(object, path[0])
	if !ok {
		return object
	}
	if len(path) > 1 {
		return object[:start] + Delete(object[start:end], path[1:]...) + object[end:]
	}
	if before, ok := strings.CutSuffix(strings.TrimRight(object[:key], blanks), ","); ok {
		return before + object[end:]
	}
	return object[:key] + strings.TrimPrefix(strings.TrimLeft(object[end:], blanks), ",")
}

// Join returns an object with the members of first and then those of second,
// which must have some. It reads neither, so they must share no key. If first is
// no object, it counts as empty.
func Join(first, second string) string {
	members, isObject := strings.CutPrefix(strings.Trim(first, blanks), "{")
	members = strings.TrimSuffix(members, "}")
	if !isObject || strings.TrimLeft(members, blanks) == "" {
		return second
	}
	return "{" + members + "," + strings.TrimLeft(second, blanks)[1:]
}

// Append returns array with one more item. Any other value counts as empty.
func Append(array, item string) string {
	for range Items(array) {
		return array[:strings.LastIndexByte(array, ']')] + "," + item + "]"
	}
	return Array(item)
}

// Edit returns array with each item replaced by what edit returns for it, or
// left out where that is "". If no item changes, neither does the text.
func Edit(array string, edit func(item string) string) string {
	var b builder
	b.open('[', len(array))
	changed := false
	for item := range Items(array) {
		edited := edit(item)
		changed = changed || edited != item
		b.item(edited)
	}
	if !changed {
		return array
	}
	return b.close(']')
}

// EditMembers is [Edit] for the values of an object. It reads them once, where
// each [Set] or [Delete] would read them again.
func EditMembers(object string, edit func(key, value string) string) string {
	return EditListed(object, Members(object), edit)
}

// EditListed is [EditMembers] for a caller that knows the object's members already.
func EditListed(object string, members iter.Seq2[string, string], edit func(key, value string) string) string {
	var b builder
	b.open('{', len(object))
	changed := false
	for key, value := range members {
		edited := edit(key, value)
		changed = changed || edited != value
		b.member(key, edited)
	}
	if !changed {
		return object
	}
	return b.close('}')
}

// locate gives the offsets of the first member with this key, and of its value.
func locate(object, key string) (keyStart, start, end int, ok bool) {
	if !gjson.Parse(object).IsObject() {
		return 0, 0, 0, false
	}
	gjson.Result{Type: gjson.JSON, Raw: object}.ForEach(func(k, v gjson.Result) bool {
		keyStart, start, end, ok = k.Index, v.Index, v.Index+len(v.Raw), k.Str == key
		return !ok
	})
	return keyStart, start, end, ok
}
