package workspace

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkQuery compares a scan, with its needles, to trying the expression on every line.
func checkQuery(t rapid.TB, expr string, ignoreCase bool, text []byte) {
	q, err := newQuery(expr, false, ignoreCase)
	if err != nil {
		return
	}
	var got, want []string
	q.scanner(context.Background()).scan(text, func(start, end, _ int) bool {
		got = append(got, string(text[start:end]))
		return true
	})
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")); q.Match(line) {
			want = append(want, string(line))
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s in %q found %q, want %q", q, text, got, want)
	}
}

func TestNeedlesLoseNoMatch(t *testing.T) {
	words := func(t *rapid.T, most int, from ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(from), 0, most).Draw(t, "words"), "")
	}
	rapid.Check(t, func(t *rapid.T) {
		text := words(t, 200, "a", "b", "A", "Z", "z", "k", "\u212a", "é", "É", "\xff", "@", "[", "\n", "\r\n")
		for range 20 {
			expr := words(t, 5, "a", "ab", "Z", "k", "é", "|", "(a|bz)", "?", "+", "{0,2}", "{2}", "[a-é]", "^", "$", `\b`, "[a-k]", "[^a]", "(?s)", ".", `\[`, "\ufffd")
			checkQuery(t, expr, rapid.Bool().Draw(t, "fold"), []byte(text))
		}
	})
}

func FuzzQuery(f *testing.F) {
	f.Add(`fo+|ba[rz]$`, true, []byte("FOO\r\nbar"))
	f.Fuzz(func(t *testing.T, expr string, ignoreCase bool, text []byte) { checkQuery(t, expr, ignoreCase, text) })
}

func FuzzIgnore(f *testing.F) {
	f.Add("*.o\n/a/**/b/\n{x}\\ \n", "a/c/b")
	f.Fuzz(func(t *testing.T, file, path string) {
		rules := ignoreRules{}.with("", file)
		rules.ignore(path, true)
		if rules.with("", "!*").ignore("x/y", false) || !rules.with("", "y").ignore("x/y", false) {
			t.Fatalf("after %q, the last rule does not decide", file)
		}
	})
}
