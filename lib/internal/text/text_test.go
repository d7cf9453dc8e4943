package text_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"mcpipe/lib/internal/text"
)

func TestFirstSentence(t *testing.T) {
	for prose, want := range map[string]string{
		"Reads a file. Then stops.":          "Reads a file.",
		"Reads a list, e.g. A or B. No more": "Reads a list, e.g. A or B.",
		"Reads (all. Yes) of it. More":       "Reads (all. Yes) of it.",
		"A title\n\nIts body. More":          "A title\n\n",
		"读取文件。然后停止。":                         "读取文件。",
	} {
		if got, rest := text.FirstSentence(prose); got != want || got+rest != prose {
			t.Errorf("%q: got %q and %q, want %q", prose, got, rest, want)
		}
	}
}

func TestSplitCommand(t *testing.T) {
	for line, want := range map[string][]string{
		`git --git-dir='a b'  log`: {"git", "--git-dir=a b", "log"},
		`a "" b\ c 'd\'`:           {"a", "", "b c", `d\`},
	} {
		if got, err := text.SplitCommand(line, true); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
	if _, err := text.SplitCommand(`a "b`, true); !errors.Is(err, text.ErrOpenQuote) {
		t.Errorf("got %v for an open quote", err)
	}
}

func FuzzText(f *testing.F) {
	f.Add("\x1b[1mbold\x1b[0m \x1b]8;;link\x1b\\é", 3)
	f.Fuzz(func(t *testing.T, s string, n int) {
		plain := text.StripEscapes(s)
		if strings.Contains(plain, "\x1b") || strings.Count(plain, "\n") != strings.Count(s, "\n") {
			t.Errorf("%q is stripped to %q", s, plain)
		}
		n = max(n, 0)
		if clipped := text.Clip(s, n); len(clipped) > n || utf8.ValidString(s) && !utf8.ValidString(clipped) {
			t.Errorf("%q is clipped to %q", s, clipped)
		}
	})
}
