package jsontext

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func decode(text string) (value any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// FuzzCanonical checks that the value survives, and that nothing in its text is hidden.
func FuzzCanonical(f *testing.F) {
	f.Add(`{"b": [1.0, "\u202e\n"], "name": {}, "a": 1, "a": null}`)
	f.Add("\"\U000e0041\u00a0\x7f\"")
	f.Fuzz(func(t *testing.T, text string) {
		want, err := decode(text)
		if err != nil || !json.Valid([]byte(text)) || !utf8.ValidString(text) || strings.Contains(strings.ToLower(text), `\ud`) {
			return // decoders differ on half a surrogate pair
		}
		for _, rewritten := range []string{Visible(text), Canonical(text)} {
			got, err := decode(rewritten)
			if err != nil || !cmp.Equal(got, want) || Canonical(rewritten) != Canonical(text) {
				t.Fatalf("%q became %q: %v", text, rewritten, err)
			}
			if strings.ContainsFunc(rewritten, func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) }) {
				t.Fatalf("%q has a hidden character", rewritten)
			}
		}
	})
}
