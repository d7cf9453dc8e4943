package textfile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEnvFileAsPeopleWriteIt(t *testing.T) {
	t.Setenv("OURS", "inherited")
	for text, want := range map[string][]string{
		"A=1\n\n  # B=2\n#C\nD=\n":                 {"A=1", "D="},
		"A=1\r\nB=2\r\n":                           {"A=1", "B=2"},
		"export A = 1 # why\nB=x#y\nC= # none":     {"A=1", "B=x#y", "C="},
		`A=p$ss\n=="`:                              {`A=p$ss\n=="`},
		"A=' 1 # 2 ' # why\nB='{\"k\":1}'\nC=\"\"": {"A= 1 # 2 ", `B={"k":1}`, "C="},
		"KEY=\"one\r\ntwo\"\r\nB=2":                {"KEY=one\ntwo", "B=2"},
		"OURS\nOURS # as in a=b":                   {"OURS=inherited", "OURS=inherited"},
	} {
		got, err := ParseEnv(text, Literal)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", text, err, diff)
		}
	}
}

func TestQuoting(t *testing.T) {
	const text = `A="1\n2"` + "\n" + `B='1\n2'`
	for quoting, want := range map[Quoting][]string{Literal: {`A=1\n2`, `B=1\n2`}, Escapes: {"A=1\n2", `B=1\n2`}} {
		if got, err := ParseEnv(text, quoting); err != nil || !cmp.Equal(got, want) {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}

func TestEnvFileErrorsNameTheLineAndNoValue(t *testing.T) {
	for _, text := range []string{"A=1\nB=\"hush", "A=1\nB=\"hush\"hush", "A=1\nB: hush", "A=1\n=hush", "A=1\nB=hush\x00"} {
		if _, err := ParseEnv(text, Literal); err == nil || !strings.HasPrefix(err.Error(), "2: ") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzEnvFile(f *testing.F) {
	f.Add("export A='1\n2' # c\nB = x\n")
	f.Fuzz(func(t *testing.T, text string) {
		variables, _ := ParseEnv(text, Literal)
		for _, variable := range variables {
			if again, err := ParseVariable(variable); err != nil || again != variable {
				t.Fatalf("%q is no variable: %v", variable, err)
			}
		}
	})
}
