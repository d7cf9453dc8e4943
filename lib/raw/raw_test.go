package raw_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"mcpipe/lib/raw"
)

func TestSplicesKeepAllElse(t *testing.T) {
	const object = `{ "a" : 9007199254740993 , "b.c":{"d":"\u00e9"},"e" :[ 1 ] }`
	for _, c := range []struct{ got, want string }{
		{raw.Get(object, "b.c", "d"), `"\u00e9"`},
		{raw.String(object, "b.c", "d"), "é"},
		{raw.Get(object, "e", "0"), ""},
		{raw.Set(object, "2", "b.c", "d"), `{ "a" : 9007199254740993 , "b.c":{"d":2},"e" :[ 1 ] }`},
		{raw.Set(object, "2", "f", "g"), `{ "a" : 9007199254740993 , "b.c":{"d":"\u00e9"},"e" :[ 1 ] ,"f":{"g":2}}`},
		{raw.Set("", "2", "f"), `{"f":2}`},
		{raw.Delete(object, "a"), `{  "b.c":{"d":"\u00e9"},"e" :[ 1 ] }`},
		{raw.Delete(object, "e"), `{ "a" : 9007199254740993 , "b.c":{"d":"\u00e9"} }`},
		{raw.Delete(object, "z", "y"), object},
		{raw.Edit("[ 1, 2 ]", func(item string) string { return item }), "[ 1, 2 ]"},
		{raw.Edit("[ 1, 2, 3 ]", func(item string) string { return strings.Trim(item, "1") }), "[2,3]"},
		{raw.EditMembers(object, func(_, value string) string { return value }), object},
		{raw.EditMembers(object, func(key, value string) string { return map[string]string{"b.c": value, "e": "0"}[key] }), `{"b.c":{"d":"\u00e9"},"e":0}`},
		{raw.Append("[ 1 ] ", "2"), "[ 1 ,2]"},
		{raw.Append("[ ]", "2"), "[2]"},
		{raw.Object("a", "1", "b", "", `"`, "2"), `{"a":1,"\"":2}`},
	} {
		if c.got != c.want {
			t.Errorf("got  %s\nwant %s", c.got, c.want)
		}
	}
}

func TestSoleRefusesKeysThatDecodersReadDifferently(t *testing.T) {
	for _, other := range []string{`"params"`, `"p\u0061rams"`, `"PARAMS"`, `"paramſ"`, `"pa_ra-ms"`, `"params\u0000x"`} {
		if _, ok := raw.Sole(`{"params":1,`+other+`:2}`, "params"); ok {
			t.Errorf("%s passed beside params", other)
		}
	}
	if _, ok := raw.Sole(`{"_meta":1,"_meta\u0000x":2}`, "_meta"); ok {
		t.Error("a key with a NUL passed beside _meta")
	}
	if got, ok := raw.Sole(`{"param":0,"params":1,"x":{"params":2}}`, "params"); got != "1" || !ok {
		t.Errorf("got %q, %v", got, ok)
	}
}

// FuzzSplice compares Set and Delete with the same edits of a decoded object.
func FuzzSplice(f *testing.F) {
	f.Add(` { "a" : 1 , "b":{ } }`, "a")
	f.Add(`{"a\"":[{"b":"}"}],"b":null}`, "b")
	f.Add(`{ }`, "\n")
	f.Fuzz(func(t *testing.T, object, key string) {
		decode := func(text string) (m map[string]json.RawMessage) {
			if json.Unmarshal([]byte(text), &m) != nil {
				return nil
			}
			return m
		}
		want, members := decode(object), 0
		if want == nil || raw.String(raw.Quote(key)) != key {
			return
		}
		for k := range raw.Members(object) {
			if members++; want[k] == nil {
				return // decoders mend bad UTF-8 in a key differently
			}
		}
		if members != len(want) {
			return // a repeated key
		}
		want[key] = json.RawMessage("[7]")
		if diff := cmp.Diff(want, decode(raw.Set(object, "[7]", key))); diff != "" {
			t.Fatal("Set:", diff)
		}
		delete(want, key)
		if diff := cmp.Diff(want, decode(raw.Delete(object, key))); diff != "" {
			t.Fatal("Delete:", diff)
		}
	})
}
