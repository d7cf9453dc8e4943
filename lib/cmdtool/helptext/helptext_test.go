package helptext

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the wanted readings in testdata")

// A sample is a file of testdata: the texts of an invented command, and the
// reading that is wanted of them.
type sample struct {
	path  string
	parts map[string]string
}

func samples(t testing.TB) []sample {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	var all []sample
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		s := sample{path, map[string]string{}}
		for _, f := range archive.Files {
			s.parts[f.Name] = string(f.Data)
		}
		all = append(all, s)
	}
	return all
}

func (s sample) name() string { return strings.TrimSpace(s.parts["name"]) }

func (s sample) read() *Command {
	help := Parse(s.name(), s.parts["help"])
	if man, ok := s.parts["man"]; ok {
		return Merge(help, nil, ParseMan(s.name(), man))
	}
	return help
}

// outline writes a reading with one line for each of its elements.
func outline(c *Command) string {
	var b strings.Builder
	line := func(head string, fields ...any) {
		b.WriteString(head)
		for i := 0; i < len(fields); i += 2 {
			if text := fmt.Sprint(fields[i+1]); text == "true" && fields[i] != "default" {
				fmt.Fprintf(&b, "; %s", fields[i])
			} else if !slices.Contains([]string{"", "false", "[]"}, text) {
				fmt.Fprintf(&b, "; %s %s", fields[i], text)
			}
		}
		b.WriteByte('\n')
	}
	line(string(c.Confidence), "refused", c.Refused, "dashes", c.EndOfOptions, "scopes", c.Scopes,
		"levels", c.Levels, "more", c.MoreHelp, "topics", c.Topics, "all", c.MoreCommands,
		"interleaved", c.Interleaved, "answers with 1", c.AnswersWith1, "#", c.Description)
	for _, o := range c.Options {
		var flags []string
		for _, f := range o.Flags {
			flags = append(flags, f+map[Attach]string{Separate: " V", Equals: "=V", Glued: "V"}[o.Attach[f]])
		}
		line(strings.Join(flags, ", "), string(o.Type), o.Value != None, "optional", o.Value == Optional, "named", o.Placeholders,
			"choices", o.Choices, "open", o.ChoicesOpen, "default", o.Default, "repeatable", o.Repeatable, "variadic", o.Variadic,
			"negation", o.Negation, "alias of", o.AliasOf, "trailing", o.Trailing, "late", o.Late, "final", o.Final,
			"ordered", o.Ordered, "rare", o.Source != FromHelp, "#", o.Description)
	}
	for _, p := range c.Positionals {
		line("operand "+p.Name, string(p.Type), true, "optional", p.Optional, "repeatable", p.Repeatable,
			"choices", p.Choices, "after dashes", p.AfterDashes, "needs previous", p.NeedsPrevious && p.Optional, "#", p.Description)
	}
	for _, s := range c.Commands {
		line("command "+s.Name, "aliases", s.Aliases, "#", s.Description)
	}
	return b.String()
}

func TestSamples(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(filepath.Base(s.path), func(t *testing.T) {
			got := outline(s.read())
			if *update {
				rewrite(t, s.path, got)
			} else if diff := cmp.Diff(s.parts["want"], got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func rewrite(t *testing.T, path, want string) {
	const mark = "-- want --\n"
	old, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	texts, _, _ := strings.Cut(string(old), mark)
	if err := os.WriteFile(path, []byte(texts+mark+want), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestDecorationIsIgnored(t *testing.T) {
	eachLetter := func(format string) func(string) string {
		return func(text string) string {
			var b strings.Builder
			for _, r := range text {
				if r > ' ' {
					fmt.Fprintf(&b, format, r)
				} else {
					b.WriteRune(r)
				}
			}
			return b.String()
		}
	}
	decorations := map[string]func(string) string{
		"colour":    eachLetter("\x1b[1;32m%c\x1b(B\x1b[m"),
		"links":     eachLetter("\x1b]8;;file:///x\x1b\\%c\x1b]8;;\a"),
		"bold":      eachLetter("%[1]c\b%[1]c"),
		"underline": eachLetter("_\b%c"),
		"CRLF":      func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"minus":     func(text string) string { return strings.ReplaceAll(text, "-", "−") },
	}
	for _, s := range samples(t) {
		want := Parse(s.name(), s.parts["help"])
		for how, decorate := range decorations {
			if diff := cmp.Diff(want, Parse(s.name(), decorate(s.parts["help"]))); diff != "" {
				t.Errorf("%s with %s (-plain +decorated):\n%s", s.path, how, diff)
			}
		}
	}
}

func TestMergeChangesNoReading(t *testing.T) {
	all := samples(t)
	for _, a := range all {
		for _, b := range all {
			first, second := a.read(), b.read()
			checkInvariants(t, Merge(first, second))
			if !cmp.Equal(first, a.read()) || !cmp.Equal(second, b.read()) {
				t.Errorf("merging %s and %s changed one of them", a.path, b.path)
			}
		}
	}
}

// TestLongJunk would not end if reading any of these shapes took quadratic time.
func TestLongJunk(t *testing.T) {
	const size = 100 << 10
	for _, unit := range []string{"[", "-a ", "[-a] ", "a | ", "\x1b]", "\n", "-a  b\n", "usage: x [-a] y\n", " x  y\n", "k=V  y\n"} {
		text := strings.Repeat(unit, size/len(unit))
		checkInvariants(t, Parse("x", "usage: x "+text))
		checkInvariants(t, ParseMan("x", "COMMANDS\n "+text))
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.name(), s.parts["help"]+s.parts["man"])
	}
	f.Add("frob", "usage: frob A [A] [A_2] B")
	f.Add("frob", "-q -00\n-q --quiet depth")
	f.Add("0 0 0 0", "usAge 0 A[ A A[2 00000000000")
	f.Fuzz(func(t *testing.T, name, text string) {
		help, man := Parse(name, text), ParseMan(name, text)
		for _, c := range []*Command{help, man, Merge(help, man)} {
			checkInvariants(t, c)
		}
		first, _ := json.Marshal(help)
		second, _ := json.Marshal(Parse(name, text))
		if string(first) != string(second) {
			t.Errorf("two readings differ:\n%s\n%s", first, second)
		}
	})
}

// checkInvariants checks what the model promises of any reading.
func checkInvariants(t *testing.T, c *Command) {
	t.Helper()
	seen := map[string]bool{}
	once := func(kind, name string) {
		if bareName(name) == "" || strings.ContainsAny(name, " \t\n") || seen[kind+name] {
			t.Errorf("%s %q is malformed or repeated", kind, name)
		}
		seen[kind+name] = true
	}
	for _, o := range c.Options {
		for _, flag := range o.Flags {
			once("flag", flag)
		}
		bare := o.Value == None
		if len(o.Flags) == 0 || bare != (len(o.Attach) == 0) || bare != (len(o.Placeholders) == 0) || bare != (o.Type == Boolean) {
			t.Errorf("inconsistent option %+v", o)
		}
		for flag := range o.Attach {
			if !slices.Contains(o.Flags, flag) {
				t.Errorf("%q attaches a value but is no flag of %+v", flag, o)
			}
		}
	}
	for _, p := range c.Positionals {
		once("operand", p.Name)
	}
	for _, s := range c.Commands {
		if once("command", s.Name); strings.HasPrefix(s.Name, "-") {
			t.Errorf("command %q would be taken for an option", s.Name)
		}
	}
}

func BenchmarkParseMan(b *testing.B) {
	var text strings.Builder
	text.WriteString("OPTIONS\n")
	for i := range 200 {
		fmt.Fprintf(&text, "       --option-%d=<n>\n%s\n", i, strings.Repeat("           Some words about it, and then some more words about it.\n", 8))
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		ParseMan("x", text.String())
	}
}

func TestUnderlinedNameIsAPlaceholder(t *testing.T) {
	const (
		signal = "-\b-_\bs_\bi_\bg"
		strip  = "-\b-p\bp_\bn_\bu_\bm"
	)
	page := "OPTIONS\n       " + signal + "\n              Send it.\n\n       " + strip + "\n              Strip so many.\n"
	options := ParseMan("x", page).Options
	if len(options) != 1 || options[0].Attach["-p"] != Glued {
		t.Errorf("the options are %+v", options)
	}
}
