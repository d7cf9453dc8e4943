package configedit

import (
	"hash/maphash"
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
	was, othersBefore := split(before, path[0])
	is, othersAfter := split(after, path[0])
	return othersBefore == othersAfter && changedOnly(was, is, path[1:], want)
}

var seed = maphash.MakeSeed()

// split returns the value of one key of a map, and a digest of the other members as they are written.
func split(v gjson.Result, key string) (value gjson.Result, others uint64) {
	var digest maphash.Hash
	digest.SetSeed(seed)
	for k, member := range each(v) {
		if k.Str == key {
			value = member
		} else {
			digest.WriteString(k.Raw)
			digest.WriteString(member.Raw)
		}
	}
	return value, digest.Sum64()
}

func byKey(v gjson.Result) map[string]gjson.Result {
	values := map[string]gjson.Result{}
	for _, m := range Members(v) {
		values[m.Key] = m.Value
	}
	return values
}
