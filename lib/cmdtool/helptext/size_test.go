package helptext

import (
	"strings"
	"testing"
)

func TestTextPastALimitIsNotReadInPart(t *testing.T) {
	const help = "usage: x FILE\n  --all  do all\n"
	for limit, filler := range map[string]string{
		"4 MiB":        strings.Repeat("\t", maxBytes/tabWidth),
		"100000 lines": strings.Repeat("\n", maxLines),
		"40000 flags":  strings.Repeat(" -a", maxFlagWords/2) + strings.Repeat("\n k=V", maxFlagWords/2),
	} {
		if err := CheckSize(help + filler); err == nil || !strings.Contains(err.Error(), limit) {
			t.Errorf("past %s: got error %v", limit, err)
		}
		if c := Parse("x", help+filler); c.Confidence != Low || len(c.Options) > 0 {
			t.Errorf("past %s: got %s confidence and %d options", limit, c.Confidence, len(c.Options))
		}
		if err := CheckSize(filler); err != nil {
			t.Errorf("at %s: %v", limit, err)
		}
	}
}
