package app

import (
	"testing"

	"github.com/urfave/cli/v2"

	"mcpipe/lib/app/flags"
)

func TestReadingAnUndeclaredFlagPanics(t *testing.T) {
	read := func(name string) (panicked bool) {
		defer func() { panicked = recover() != nil }()
		program := Program{
			Name:     "p",
			Flags:    []cli.Flag{flags.File("own", "")},
			Commands: []Program{{Name: "sub", Flags: []cli.Flag{flags.File("subs", "")}}},
			Run:      func(c *Context) error { _ = c.String(name); return nil },
		}
		if err := program.run(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		return false
	}
	for name, want := range map[string]bool{"own": false, "subs": false, "onw": true} {
		if got := read(name); got != want {
			t.Errorf("reading -%s: panicked is %v", name, got)
		}
	}
}
