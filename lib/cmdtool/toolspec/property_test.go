package toolspec_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mcpipe/lib/cmdtool/helptext"
	"mcpipe/lib/raw"
)

// optionsIn lists the options in argv as a wary parser sees them. It never takes
// a word that looks like an option for a value, as if our reading of the help
// had been wrong about the option before it.
func optionsIn(model helptext.Command, argv []string) []string {
	var found []string
	for i, word := range argv[1:] {
		if word == "--" {
			// A command with long options is trusted to know it, for the sake of negative numbers.
			isOption := func(w string) bool { return len(w) > 1 && w[0] == '-' && w[1] != '1' }
			if !model.EndOfOptions && slices.ContainsFunc(argv[i+2:], isOption) {
				found = append(found, word)
			}
			break
		}
		name, _, _ := strings.Cut(word, "=")
		i := slices.IndexFunc(model.Options, func(o helptext.Option) bool { return slices.Contains(o.Flags, name) })
		if i < 0 {
			i = slices.IndexFunc(model.Options, func(o helptext.Option) bool {
				return o.Value != helptext.None && len(word) > 2 && slices.Contains(o.Flags, word[:2])
			})
		}
		rest := strings.TrimPrefix(strings.TrimPrefix(word, "-"), "-")
		switch {
		case i >= 0:
			found = append(found, model.Options[i].Flags[0])
		case rest != word && rest != "" && 'a' <= rest[0] && rest[0] <= 'z':
			found = append(found, word)
		}
	}
	return found
}

func TestNoTextBecomesAnOption(t *testing.T) {
	pool := []helptext.Option{
		flag("-x", "--execute"), flag("-1"), flag("-ix"), text("-o", "--output"), text("--long"), text("--eq="), text("-e"), text("-word"),
		valued(helptext.Optional, helptext.String, "-i+"), valued(helptext.Optional, helptext.String, "--maybe"),
		valued(helptext.Required, helptext.Path, "-p"),
		with(text("--pair"), func(o *helptext.Option) { o.Placeholders = []string{"a", "b"} }),
		with(text("--many"), func(o *helptext.Option) { o.Variadic = true }),
	}
	pieces := rapid.SampledFrom([]string{"-", "--", "-", "x", "execute", "output", "o", "1", "=", " ", "\n", "e", "a"})
	hostile := rapid.Map(rapid.SliceOfN(pieces, 1, 4), func(p []string) string { return raw.Quote(strings.Join(p, "")) })
	types := rapid.SampledFrom([]helptext.Type{helptext.String, helptext.Path})
	accepted := 0
	rapid.Check(t, func(t *rapid.T) {
		model := helptext.Command{Options: pool, EndOfOptions: rapid.Bool().Draw(t, "ends"), Positionals: []helptext.Positional{
			{Name: "first", Optional: true, Type: types.Draw(t, "first")},
			{Name: "rest", Optional: true, Repeatable: true, Type: types.Draw(t, "rest")},
		}}
		model.Positionals[1].AfterDashes = model.EndOfOptions && rapid.Bool().Draw(t, "after")
		s := spec(model)
		for range 20 {
			pairs, want := []string{"execute", "true"}, []string{"-x"}
			for _, p := range s.Listed() {
				if p.Value == helptext.None || rapid.IntRange(0, 4).Draw(t, "skip") < 4 {
					continue
				}
				value := hostile.Draw(t, p.Name)
				if p.Repeatable || p.Variadic {
					value = raw.Array(value, hostile.Draw(t, p.Name))
				}
				if pairs = append(pairs, p.Name, value); len(p.Flags) > 0 {
					want = append(want, p.Flags[0])
				}
			}
			call, err := s.Read(raw.Object(pairs...))
			if err != nil {
				t.Fatal(err)
			}
			words, err := call.Argv()
			if err != nil {
				continue
			}
			accepted++
			got := optionsIn(model, words)
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Fatalf("%s gives %q, whose options are %q; want %q", raw.Object(pairs...), words, got, want)
			}
		}
	})
	if accepted < 500 {
		t.Errorf("only %d calls were accepted", accepted)
	}
}
