package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/app"
	"mcpipe/lib/stage/rules"
)

// settings are the flags that need checking, with the variables of paths filled in.
type settings struct {
	rules             rules.Config
	pin, audit, trace string
}

func readSettings(c *app.Context) (settings, error) {
	s := settings{rules: rules.Config{
		Deny: c.StringSlice("deny"), Ask: c.StringSlice("ask"), ReadOnly: c.Bool("read-only"),
		User: os.Getenv(rules.UserVariable),
	}}
	if c.IsSet("only") {
		s.rules.Only = c.StringSlice("only")
	}
	if _, err := rules.New(s.rules); err != nil { // with no file yet, only a glob can be wrong
		return s, app.Usagef("%v", err)
	}
	if slices.ContainsFunc(c.StringSlice("check"), func(line string) bool { return strings.TrimSpace(line) == "" }) {
		return s, app.Usagef("-check needs a command; an empty one would allow every call")
	}
	s.rules.File = c.String("allow")
	var pinErr, auditErr, traceErr error
	s.pin, pinErr = rules.ExpandPath(c.String("pin"), s.rules.User)
	s.audit, auditErr = rules.ExpandPath(c.String("audit"), s.rules.User)
	s.trace, traceErr = rules.ExpandPath(c.String("trace"), s.rules.User)
	return s, cmp.Or(checkFiles(c), checkMode(c), pinErr, auditErr, traceErr)
}

// checkFiles refuses to write into a file that decides what passes.
func checkFiles(c *app.Context) error {
	for _, pair := range [][2]string{
		{"audit", "allow"}, {"trace", "allow"}, {"pin", "allow"}, {"audit", "pin"}, {"trace", "pin"},
	} {
		written, read := c.String(pair[0]), c.String(pair[1])
		if written != "" && read != "" && filepath.Clean(written) == filepath.Clean(read) {
			return app.Usagef("-%s would write into the rules of -%s; give it a file of its own", pair[0], pair[1])
		}
	}
	return nil
}

func isPlainFilter(c *app.Context) bool { return c.Next == nil && c.Operands == nil }

// checkMode refuses the flags that would have no effect.
func checkMode(c *app.Context) error {
	refuse := func(why string, flags ...string) error {
		if i := slices.IndexFunc(flags, c.IsSet); i >= 0 {
			return app.Usagef("-%s %s", flags[i], why)
		}
		return nil
	}
	switch {
	case c.Bool("init"):
		return refuse("does nothing with -init; leave it out, and edit the file",
			"only", "deny", "read-only", "ask", "check", "pin", "accept", "explain")
	case c.Bool("accept") && !c.IsSet("pin"):
		return app.Usagef("-accept needs -pin FILE")
	case c.Bool("accept"):
		return refuse("does nothing with -accept; leave it out", "explain")
	case isPlainFilter(c):
		return refuse("needs a server; name it after --",
			"ask", "check", "pin", "fold", "timeout", "max-output", "audit", "trace", "modern")
	}
	return nil
}
