package install

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/diag"
)

// A grammar draws a file. In its rules, <x> stands for any of the forms of x,
// KEY for the client's map of servers, and ID for a name not used before.
type grammar map[string][]string

var jsonFiles = grammar{
	"file":    {"", "<gap>", "<gap>{<gap>}<gap>", "<gap>{<before><servers><after><end>}<gap>", "{<before><setting><end>}<gap>"},
	"before":  {"", "<setting>,", "<setting>,<setting>,"},
	"after":   {"", ",<setting>"},
	"setting": {`<gap>"ID":<gap><value><gap>`},
	"servers": {`<gap>"KEY": null`, `<gap>"KEY":<gap>{<gap>}`, `<gap>"KEY": {<before><setting><end>}<gap>`},
	"value":   {"1.50", `"// \"}"`, "[1,<gap>]", `{"command": "x"}`, "12345678901234567890"},
	"end":     {"<gap>", ",<gap>"},
	"gap":     {"", "", " ", "\n", "\n  ", "\n\t", "\n\n    ", " // é }, \n", "/* \" */"},
}

var tomlFiles = grammar{
	"file":   {"<top><tables><last>", "<top><inline>\n<last>", "<top>KEY.ID.command = 'x'\n<last>"},
	"top":    {"", "<gap>", "<gap><pair>\n<gap>"},
	"tables": {"", "<table>\n<gap><pair>\n<gap><tables>"},
	"table":  {"[ID]", "  [ KEY . 'ID' ] # c", "[[ID]]", "[KEY.ID.env]"},
	"inline": {"KEY = {}", "KEY = { }", "KEY={ <pair> } # c", "KEY = {\n  <pair>, # c\n}", "[KEY]"},
	"pair":   {"ID = 1", "ID='#}'", "ID = \"\"\"\n[KEY.new]\n\"\"\"", "ID = [\n 1, # ]\n]", "ID.a = 1979-05-27"},
	"last":   {"", "<gap>", "# end", "[ID]", "  "},
	"gap":    {"", "\n", "\n\n", "# é\n", " \n"},
}

var yamlFiles = grammar{
	"file":    {"<gap>", "<head><setting><last>", "<head><setting><servers><gap><setting><last>", "<head><servers><last>", "{ID: 1}", "{}\n"},
	"head":    {"<gap>", "---\n<gap>"},
	"setting": {"ID: 1 # c\n<gap>", "ID:\n- a\n- b: c\n", "ID: |\n  # text\n  KEY:\n", "'ID': \"a\n  b\"\n", "ID: {a: [1]}\n"},
	"servers": {"KEY:\n", "KEY: {}\n", "KEY:  ~ # c\n", "KEY: { }\n", "KEY: {ID: {cmd: x}}\n", "KEY: # c\n<gap><entry><entry>", "KEY:\n    ID:\n        cmd: x\n"},
	"entry":   {"  ID:\n    cmd: x\n    args:\n    - a\n<gap>", "  ID: {cmd: x}\n  # c\n", "  ID:\n    cmd: x\n    # c\n"},
	"last":    {"", "<gap>", "# end", "ID: 1"},
	"gap":     {"", "\n", "# é\n", "\n\n"},
}

func (g grammar) draw(t *rapid.T, key string) string {
	text := "<file>"
	for {
		before, rest, found := strings.Cut(text, "<")
		if !found {
			break
		}
		rule, after, _ := strings.Cut(rest, ">")
		text = before + rapid.SampledFrom(g[rule]).Draw(t, rule) + after
	}
	for i := 0; strings.Contains(text, "ID"); i++ {
		text = strings.Replace(text, "ID", fmt.Sprint("k", i), 1)
	}
	text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "break"))
	return rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + strings.ReplaceAll(text, "KEY", key)
}

func TestMain(m *testing.M) {
	state, err := os.MkdirTemp("", "state")
	if err == nil {
		err = os.Setenv("XDG_STATE_HOME", state)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	m.Run()
}

func TestInstallThenRemoveRestoresTheBytes(t *testing.T) {
	diag.Silence()
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("\"'\\#${}[],:&*/ \n\r\tan0"))))
	for _, c := range []struct {
		client, key string
		files       grammar
	}{
		{"claude", "mcpServers", jsonFiles},
		{"opencode", "mcp", jsonFiles},
		{"codex", "mcp_servers", tomlFiles},
		{"goose", "extensions", yamlFiles},
	} {
		t.Run(c.client, func(t *testing.T) {
			t.Parallel()
			ctx, root := t.Context(), t.TempDir()
			rapid.Check(t, func(t *rapid.T) {
				check := func(err error) {
					if t.Helper(); err != nil {
						t.Fatal(err)
					}
				}
				dir, err := os.MkdirTemp(root, "")
				check(err)
				h := clients.Host{Home: dir, Dir: dir, Env: func(string) (string, bool) { return "", false }}
				path, original := filepath.Join(dir, "config"), c.files.draw(t, c.key)
				t.Logf("file: %q", original)
				check(os.WriteFile(path, []byte(original), 0o600))
				where, err := Select(h, []string{c.client}, "", path)
				check(err)
				editor := Editor{Host: h, Out: io.Discard, NoCheck: true}
				// A reference would be respelled, and "." would bring a shell to change folder.
				plain := text.Filter(func(arg string) bool { return where.clients[0].Typed(arg).Plain() && !strings.Contains(arg, ".") })
				args := rapid.SliceOfN(plain, 1, 4).Draw(t, "args")
				check(editor.Install(ctx, where, Server{Name: "new", Chain: append([]string{"no-such-program"}, args...)}))

				entries, err := where.clients[0].File(clients.User, path).Entries()
				check(err)
				var got []string
				for _, entry := range entries {
					for _, arg := range entry.Args {
						if entry.Name == "new" {
							got = append(got, arg.String())
						}
					}
				}
				if diff := cmp.Diff(args, got); diff != "" {
					t.Fatalf("arguments: %s", diff)
				}

				check(editor.Remove(ctx, where, "new"))
				restored, err := os.ReadFile(path)
				check(err)
				if string(restored) != original {
					t.Fatalf("got %q", restored)
				}
			})
		})
	}
}

func TestDiffOfALargeFileIsSmall(t *testing.T) {
	for layout, want := range map[string]string{"\n": "@@ -20001,", "": "@@ -1 +1 @@"} {
		dir := t.TempDir()
		h := clients.Host{Home: dir, Dir: dir, Env: func(string) (string, bool) { return "", false }}
		text := "{" + layout + `"history": [` + layout + strings.Repeat(`"an old prompt",`+layout, 20000) + "0]," + layout + `"mcpServers": {}` + layout + "}"
		if err := os.WriteFile(filepath.Join(dir, ".claude.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		where, _ := Select(h, []string{"claude"}, "", "")
		editor := Editor{Host: h, Out: &out, DryRun: true}
		if err := editor.Install(t.Context(), where, Server{Chain: []string{"no-such-program"}}); err != nil {
			t.Fatal(err)
		}
		if diff := out.String(); len(diff) > 2000 || !strings.Contains(diff, want) || !strings.Contains(diff, `"command": "no-such-program"`) {
			t.Errorf("want a short difference with %q, got %.2000s", want, diff)
		}
	}
}
