package auth

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzEscapeName(f *testing.F) {
	for _, seed := range []string{"ada", "..", "../x", `C:\x`, "-rf", "a%2Fb", "zoë", "auth0|1", "a\x00,b", "${HOME}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name := escapeName(text)
		if text == "" || !utf8.ValidString(text) { // JSON gives neither
			return
		}
		if filepath.Base(name) != name || strings.ContainsAny(name, "\\:,#$ \x00") || strings.ContainsAny(name[:1], ".-") {
			t.Errorf("%q became %q", text, name)
		}
		if back, _ := url.PathUnescape(name); back != text {
			t.Errorf("%q became %q, which stands for %q", text, name, back)
		}
	})
}

func FuzzParseTokens(f *testing.F) {
	f.Add("# team\r\nada one # laptop\r\n\ttwo\n../bob three\nBearer four")
	f.Fuzz(func(t *testing.T, text string) {
		names, fault := parseTokens("tokens", text)
		if len(names) == 0 && fault == nil {
			t.Error("a file with no token was accepted")
		}
		for _, name := range names {
			if name != escapeName(name) {
				t.Errorf("the name %q was accepted", name)
			}
		}
	})
}
