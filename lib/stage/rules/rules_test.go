package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/stage/internal/access"
)

func (r *Rules) judgeFor(kind access.Kind, name string) Verdict {
	return r.inForce().judge(access.Target{Kind: kind, Name: name}, nil)
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		only, deny      string
		allowed, denied []string
	}{
		{deny: "[!g]*", allowed: []string{"get"}, denied: []string{"put"}},
		{deny: "secret", allowed: []string{strings.Repeat("x", maxName)}, denied: []string{"ſecret", "sec\xffret", strings.Repeat("x", maxName+1)}},
		{deny: "resource:file:///my%20docs/*", denied: []string{"file:///my%20docs/a", "file:///my docs/a", "file:///m%79%20docs/a"}},
		{deny: "resource:file://localhost/etc/*", denied: []string{"file:///etc/a"}},
		{deny: "resource:file:///a%2Bb", denied: []string{"file:///a+b", "file:///a+b?x"}},
		{deny: "resource:https://x.test/admin/*", allowed: []string{"https://x.test/a", "https://x.test:8/admin/a"},
			denied: []string{"https://me@x.test/admin/a", "https://x.test:443/admin/a", "https://x.test./admin/a"}},
		{deny: "resource:https://x.test/a?secret=*", allowed: []string{"https://x.test/a", "https://x.test/a?b"}, denied: []string{"https://x.test/a?%73ecret=1"}},
		{deny: "resource:file:///secret/*", denied: []string{"file:///a?/../secret/b"}},
		{only: "resource:file:///open/*", allowed: []string{"file:///open/a..b", "file:///open/..."},
			denied: []string{"file:///open/a?/../../secret", "file:///open/a#/../../secret", "file:///open/..?x"}},
		{only: "resource:docs://open/*", denied: []string{"docs://open/../secret"}},
		{only: "resource:/open/*", allowed: []string{"/open/a"}, denied: []string{"/open/../secret"}},
	} {
		var only []string
		if c.only != "" {
			only = []string{c.only}
		}
		r, err := New(Config{Only: only, Deny: strings.Fields(c.deny)})
		if err != nil {
			t.Fatal(err)
		}
		p, _ := parsePattern(c.only+c.deny, "")
		for _, name := range slices.Concat(c.allowed, c.denied) {
			if v := r.judgeFor(p.kind, name); v.Allowed != slices.Contains(c.allowed, name) {
				t.Errorf("-only %q -deny %q: %s got %v", c.only, c.deny, name, v)
			}
		}
	}
}

func TestTheFirstRuleThatMatchesIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var index patterns
		var all []pattern
		for _, text := range rapid.SliceOfDistinct(rapid.StringMatching(`([ab/*?]|\[ab\]|\\\*){1,5}`), rapid.ID).Draw(t, "patterns") {
			p, _ := parsePattern(text, text)
			index.add(p)
			all = append(all, p)
		}
		name, want := rapid.StringMatching(`[ab/*]{0,6}`).Draw(t, "name"), ""
		if i := slices.IndexFunc(all, func(p pattern) bool { return p.matches(name) }); i >= 0 {
			want = all[i].rule
		}
		if got := index.find(name); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

// FuzzPattern checks that a denial covers all that the same pattern would allow.
func FuzzPattern(f *testing.F) {
	f.Add("get_*", "get_a")
	f.Add(`resource:file:///[a-c]%20\*/?`, "file:///b%20*/x")
	f.Add("prompt: [!a]", "b")
	f.Fuzz(func(t *testing.T, text, name string) {
		only, err := New(Config{Only: []string{text}})
		deny, denyErr := New(Config{Deny: []string{text}})
		if (err == nil) != (denyErr == nil) {
			t.Fatal(err, denyErr)
		} else if err != nil {
			return
		}
		p, _ := parsePattern(text, "")
		if only.judgeFor(p.kind, name).Allowed && deny.judgeFor(p.kind, name).Allowed {
			t.Fatalf("%q allows %q, and does not deny it", text, name)
		}
	})
}

// FuzzFile checks that any text is refused or read, and that a starter file
// allows a tool with that text as its name.
func FuzzFile(f *testing.F) {
	for _, text := range []string{`{"a*":1,"prompt:b":false,}`, "\ufeff[\"a\"] // b", `[[`, `a\*[`, " a", "", "prompt:a", "tool: a"} {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "rules")
	read := func(t *testing.T, text string) (*Rules, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return New(Config{File: path})
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := read(t, text); err != nil && !strings.Contains(err.Error(), path) {
			t.Fatalf("the error does not name the file: %v", err)
		}
		tool := raw.Object("name", raw.Quote(text))
		if !utf8.ValidString(text) || RunsCode(tool) {
			return
		}
		r, err := read(t, Listing{mcp.Tools: {tool}}.Starter())
		if err != nil {
			t.Fatal(err)
		}
		if v := r.judgeFor(access.Tool, text); !v.Allowed && text != "" && plain(text) {
			t.Fatalf("the starter denies %q: %s", text, v.Rule)
		}
	})
}

// FuzzExpandPath checks that no caller's name leads out of its place in a path.
func FuzzExpandPath(f *testing.F) {
	for _, user := range []string{"alice", "", ".", "..", "../a", `..\a`, "/a", "c:a", "a\x00", "${HOME}", ".. "} {
		f.Add(user)
	}
	f.Fuzz(func(t *testing.T, user string) {
		for _, folder := range []string{"", "rules/"} {
			path, err := ExpandPath(folder+"${MCP_USER}/a.json", user)
			if err != nil && user == "alice" {
				t.Fatal(err)
			}
			own := filepath.Dir(path)
			if err == nil && (filepath.Dir(own) != filepath.Clean(folder) || filepath.Base(own) != user || user == "..") {
				t.Fatalf("%q gave %q", user, path)
			}
		}
	})
}
