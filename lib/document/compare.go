package document

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// Equal reports whether two values mean the same, whatever the order of
// their keys and the spelling of their strings and numbers.
func Equal(a, b gjson.Result) bool {
	switch {
	case a.IsObject() && b.IsObject():
		return maps.EqualFunc(byKey(a), byKey(b), Equal)
	case a.IsArray() && b.IsArray():
		return slices.EqualFunc(a.Array(), b.Array(), Equal)
	}
	return a.Exists() == b.Exists() && a.Type == b.Type && a.Type != gjson.JSON && a.Str == b.Str && a.Num == b.Num
}

// changedOnly reports whether after is before with want at path.
func changedOnly(before, after gjson.Result, path []string, want gjson.Result) bool {
	if len(path) == 0 {
		return Equal(after, want)
	}
	was, is := byKey(before), byKey(after)
	if !changedOnly(was[path[0]], is[path[0]], path[1:], want) {
		return false
	}
	delete(was, path[0])
	delete(is, path[0])
	return maps.EqualFunc(was, is, func(a, b gjson.Result) bool { return a.Raw == b.Raw })
}

func byKey(v gjson.Result) map[string]gjson.Result {
	values := map[string]gjson.Result{}
	for _, m := range Members(v) {
		values[m.Key] = m.Value
	}
	return values
}
