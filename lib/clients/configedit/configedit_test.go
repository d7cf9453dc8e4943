package configedit_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"mcpipe/lib/clients/configedit"
)

const (
	jsonc = configedit.JSON
	toml  = configedit.TOML
	yaml  = configedit.YAML
	value = `{"c":"x"}`
)

var path = []string{"m", "n"}

// layouts shows each file before path is set, after, and once it is deleted
// again ("=" if that is as before).
var layouts = []struct {
	format               configedit.Format
	before, set, deleted string
}{
	{jsonc, "", "{\n  \"m\": {\n    \"n\": {\n      \"c\": \"x\"\n    }\n  }\n}\n", "{\n  \"m\": {}\n}\n"},
	{jsonc, "{\n\t\"m\": {}\n}", "{\n\t\"m\": {\n\t\t\"n\": {\n\t\t\t\"c\": \"x\"\n\t\t}\n\t}\n}", "="},
	{jsonc, `{"m":{"a":"}"}} // end`, `{"m":{"a":"}", "n": { "c": "x" }}} // end`, "="},
	{jsonc, `{"m":{"a":1,},}`, `{"m":{"a":1, "n": { "c": "x" },},}`, "="},
	{jsonc, "{\n \"m\": {\n  \"a\": 1 // one \n  /* \"b\": 2 */\n }\n}\n",
		"{\n \"m\": {\n  \"a\": 1, // one \n  /* \"b\": 2 */\n  \"n\": {\n   \"c\": \"x\"\n  }\n }\n}\n", "="},
	{jsonc, "{\n \"m\": { // none\n }\n}", "{\n \"m\": { // none\n  \"n\": {\n   \"c\": \"x\"\n  }\n }\n}", "="},
	{jsonc, `{"m":null}`, `{"m":{ "n": { "c": "x" } }}`, `{"m":{}}`},
	{jsonc, `{"m": /* none */ null}`, `{"m": /* none */ { "n": { "c": "x" } }}`, `{"m": /* none */ {}}`},
	{jsonc, `{"m":{"n":1},"\u006d":{"n":2, "a":1, "n":3}}`, `{"m":{"n":1},"\u006d":{"a":1, "n": { "c": "x" }}}`, `{"m":{"n":1},"\u006d":{"a":1}}`},

	{toml, "", "[m.n]\nc = \"x\"\n", "="},
	{toml, "a = 1 # one", "a = 1 # one\n\n[m.n]\nc = \"x\"", "="},
	{toml, "s = '''\n[m.n]\n'''\n\n", "s = '''\n[m.n]\n'''\n\n\n[m.n]\nc = \"x\"\n", "="},
	{toml, "m.a.c = 1\n", "m.a.c = 1\n\n[m.n]\nc = \"x\"\n", "="},
	{toml, "m = {a = {c = '}'}, b = \"\"\",\"\"\"\"} # m\n", "m = {a = {c = '}'}, b = \"\"\",\"\"\"\", n = { c = \"x\" }} # m\n", "="},
	{toml, "m = { n.u = 1, a.c = 1, n.v = [] }\n", "m = { a.c = 1, n = { c = \"x\" } }\n", "m = { a.c = 1 }\n"},
	{toml, "m = {}\n", "m = {n = { c = \"x\" }}\n", "="},
	{toml, "[m]\nn = { u = 1 }\na.c = 1\n", "[m]\na.c = 1\n\n[m.n]\nc = \"x\"\n", "[m]\na.c = 1\n"},
	{toml, "# top\n[ m . 'n' ]\nu = [\n 1,\n]\n\n# of z\n[z]\nf = nan\n\n[m.n.env]\nA = 1\n",
		"# top\n[m.n]\nc = \"x\"\n\n# of z\n[z]\nf = nan\n", "# top\n\n# of z\n[z]\nf = nan\n"},

	{yaml, "# only\n", "# only\nm:\n  \"n\":\n    c: x\n", "# only\nm: {}\n"},
	{yaml, "m: {} # none\nz: 1", "m: # none\n  \"n\":\n    c: x\nz: 1", "="},
	{yaml, "m:\nz: 1\n", "m:\n  \"n\":\n    c: x\nz: 1\n", "m: {}\nz: 1\n"},
	{yaml, "m:\n  a: |+\n    text\n\nz: 1\n", "m:\n  \"n\":\n    c: x\n  a: |+\n    text\n\nz: 1\n", "="},
	{yaml, "m:\n  a:\n    t: >\n      text", "m:\n  \"n\":\n    c: x\n  a:\n    t: >\n      text", "="},
	{yaml, "%YAML 1.2\n---\nm:\n  a: 1\n", "%YAML 1.2\n---\nm:\n  a: 1\n  \"n\":\n    c: x\n", "="},
	{yaml, "m: null\n", "m:\n  \"n\":\n    c: x\n", "m: {}\n"},
	{yaml, "---\nm: &all\n    a:\n        t: |\n            # text\n            n: 1\n    l:\n    - 1\n\n# of z\nz: 1\n...\n",
		"---\nm: &all\n    a:\n        t: |\n            # text\n            n: 1\n    l:\n    - 1\n    \"n\":\n        c: x\n\n# of z\nz: 1\n...\n", "="},
	{yaml, "'m': {a: it's, b: '}'} # m\n", "'m': {a: it's, b: '}', \"n\": { \"c\": \"x\" }} # m\n", "="},
	{yaml, `m: {a: 5'", b: 'it''s }'} `, `m: {a: 5'", b: 'it''s }', "n": { "c": "x" }} `, "="},
	{yaml, "{\"m\": {}}\n", "{\"m\": {\"n\": { \"c\": \"x\" }}}\n", "="},
	{yaml, "m:\n  n:\n    u: 1\n  # of a\n  a: 1\n", "m:\n  \"n\":\n    c: x\n  # of a\n  a: 1\n", "m:\n  # of a\n  a: 1\n"},
}

func utf16(s string) string {
	wide := "\xff\xfe"
	for _, r := range s {
		wide += string([]byte{byte(r), byte(r >> 8)})
	}
	return wide
}

var savings = map[string]func(string) string{
	"plain":  func(s string) string { return s },
	"BOM":    func(s string) string { return "\ufeff" + s },
	"CRLF":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"UTF-16": utf16,
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer) func(*configedit.Document, error) *configedit.Document {
	return func(d *configedit.Document, err error) *configedit.Document {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return d
	}
}

func TestLayouts(t *testing.T) {
	for i, l := range layouts {
		for name, save := range savings {
			if name == "CRLF" && !strings.Contains(l.before, "\n") {
				continue
			}
			t.Run(fmt.Sprint(l.format, i, name), func(t *testing.T) {
				set := must(t)(must(t)(configedit.Parse(l.format, []byte(save(l.before)))).Set(path, value))
				if diff := cmp.Diff(save(l.set), string(set.Bytes())); diff != "" {
					t.Errorf("set: %s", diff)
				}
				want := l.deleted
				if want == "=" {
					want = l.before
				}
				if diff := cmp.Diff(save(want), string(must(t)(set.Delete(path)).Bytes())); diff != "" {
					t.Errorf("delete: %s", diff)
				}
			})
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for _, c := range []struct {
		format       configedit.Format
		text         string
		line, column int
	}{
		{jsonc, "/* a\r\n */ {\r\n \"é\": 1 2}", 3, 9},
		{jsonc, "{,}", 1, 2},
		{jsonc, `{"a":1,,}`, 1, 8},
		{jsonc, "{} /* open", 1, 4},
		{jsonc, "\n[]", 2, 1},
		{jsonc, strings.Repeat("[", 1<<20), 1, 10001},
		{toml, "a = 1\nb = \n", 2, 5},
		{toml, "[a]\n[a]\n", 2, 2},
		{yaml, "a: 1\nb: [}\n", 2, 5},
		{yaml, "a: 1\n---\nb: 2\n", 2, 1},
		{yaml, "a: 1\nb: caf\xe9 noir\n", 2, 8},
		{yaml, "a: &a [1]\n*a : 2\n", 2, 1},
		{yaml, "a: 1\na: 2\n", 2, 1},
		{yaml, "- a\n", 1, 1},
	} {
		_, err := configedit.Parse(c.format, []byte(c.text))
		if e, ok := errors.AsType[*configedit.SyntaxError](err); !ok || e.Line != c.line || e.Column != c.column {
			t.Errorf("%v %.20q: got %v, want line %d, column %d", c.format, c.text, err, c.line, c.column)
		}
	}
}

func TestEditsThatWouldReachFurtherAreRefused(t *testing.T) {
	for text, format := range map[string]configedit.Format{
		`{"m": []}`:                jsonc,
		"[[m]]\n":                  toml,
		"m: &a\n  x: 1\nz: *a\n":   yaml,
		"z: &a\n  x: 1\nm: *a\n":   yaml,
		"m:\n  n: &a 1\n  z: *a\n": yaml,
	} {
		if edited, err := must(t)(configedit.Parse(format, []byte(text))).Set(path, value); err == nil {
			t.Errorf("%q became %q", text, edited.Bytes())
		}
	}
}

func TestVastDocumentsAreRefused(t *testing.T) {
	aliases := "a0: &a0 " + strings.Repeat("x", 1000) + "\n"
	for i := range 30 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	merges := "a0: &a0 {}\n"
	for i := range 60 {
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for _, c := range []struct {
		format configedit.Format
		text   string
	}{
		{yaml, aliases},
		{yaml, merges},
		{yaml, "a: &a [*a]"},
		{yaml, "a: &a {<<: *a}"},
		{toml, strings.Repeat("[[a]]\n", 15001)},
		{toml, strings.Repeat("a.", 30000) + "a = 1"},
		{yaml, "a: " + strings.Repeat("[", 2000) + strings.Repeat("]", 2000)},
		{yaml, "a:\n" + strings.Repeat("- ", 2000)},
		{yaml, strings.Repeat("#", 1<<20+1)},
		{toml, "a = " + strings.Repeat("[", 1<<20)},
	} {
		if _, err := configedit.Parse(c.format, []byte(c.text)); err == nil {
			t.Errorf("%v %.20q was accepted", c.format, c.text)
		}
	}
}

func TestVastMapsAreNotEdited(t *testing.T) {
	for member, count := range map[string]int{`"n":1,`: 11, `"":1,`: 1_000_000} {
		doc := must(t)(configedit.Parse(jsonc, []byte(`{"m":{`+strings.Repeat(member, count)+`"n":1}}`)))
		_, setErr := doc.Set(path, value)
		if _, err := doc.Delete(path); err == nil || setErr == nil {
			t.Errorf("%d of %s: got %v and %v", count, member, setErr, err)
		}
	}
}

func TestYAMLMeaning(t *testing.T) {
	doc := must(t)(configedit.Parse(yaml, []byte("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\n"+
		"m: {x: 3, <<: [*a, *b], 4: [1.10, 007, 2024-01-01, True, ~, '5', no]}\n")))
	want := `{"x":3,"y":1,"z":2,"4":["1.10","007","2024-01-01",true,null,"5","no"]}`
	if got := doc.Get("m"); !configedit.Equal(got, gjson.Parse(want)) {
		t.Errorf("got %s, want %s", got.Raw, want)
	}
}

func TestAnyTextSurvives(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("\"'\\#{}[],:&*!|>-=/ \n\r\tan0.~"))))
	rapid.Check(t, func(t *rapid.T) {
		l := rapid.SampledFrom(layouts).Draw(t, "layout")
		want, _ := json.Marshal(struct {
			One  string
			List []string
		}{text.Draw(t, "one"), rapid.SliceOfN(text, 1, 4).Draw(t, "list")})
		doc := must(t)(configedit.Parse(l.format, []byte(l.before)))
		set := must(t)(doc.Set(path, string(want)))
		if got := must(t)(configedit.Parse(l.format, set.Bytes())).Get(path...); !configedit.Equal(got, gjson.ParseBytes(want)) {
			t.Fatalf("got %s, want %s", got.Raw, want)
		}
		if got := string(must(t)(set.Delete(path)).Bytes()); l.deleted == "=" && got != l.before {
			t.Fatalf("got %q, want %q", got, l.before)
		}
	})
}

func FuzzEdit(f *testing.F) {
	for _, l := range layouts {
		f.Add(uint8(l.format), l.before)
		f.Add(uint8(l.format), l.set)
	}
	f.Add(uint8(yaml), "{a\n\"b} ")
	f.Fuzz(func(t *testing.T, n uint8, text string) {
		format := configedit.Format(n % 3)
		doc, err := configedit.Parse(format, []byte(text))
		if err != nil {
			return
		}
		if string(doc.Bytes()) != text {
			t.Fatalf("reading alone gave %q", doc.Bytes())
		}
		set, err := doc.Set(path, value)
		if err == nil {
			set, err = set.Delete(path)
		}
		if err != nil {
			doc.Becomes(doc, path) // must survive any layout
		} else if format != yaml && doc.Becomes(set, path) == doc.Get(path...).Exists() {
			t.Fatalf("Becomes is wrong about %q", set.Bytes())
		}
		if err == nil {
			_, err = doc.Delete(path)
		}
		// Only YAML has layouts, such as aliases, that may defeat an edit.
		if errors.Is(err, configedit.ErrUnsafe) && format != yaml {
			t.Fatal(err)
		}
	})
}
