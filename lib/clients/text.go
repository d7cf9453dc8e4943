package clients

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Text is a setting's value, with its references to variables picked out.
type Text []Part

// A Part is plain text, or one reference.
type Part struct {
	Raw     string  // as written
	Var     string  // the environment variable that it stands for, if any
	Default *string // what it stands for when Var is unset or empty
	Own     bool    // a variable of the client's own, such as ${workspaceFolder}
	ByName  bool    // it stands for a name in a list of variables to pass on, such as Codex's env_vars
}

// Plain reports whether the part stands for itself.
func (p Part) Plain() bool { return p.Var == "" && !p.Own }

// Literal returns text in which nothing is a reference.
func Literal(s string) Text {
	if s == "" {
		return nil
	}
	return Text{{Raw: s}}
}

// Reference returns text that stands for one variable.
func Reference(name string) Text { return Text{{Raw: "${" + name + "}", Var: name}} }

// String returns the text as written.
func (t Text) String() string {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.Raw)
	}
	return b.String()
}

// Plain reports whether the text has no reference.
func (t Text) Plain() bool { return !slices.ContainsFunc(t, func(p Part) bool { return !p.Plain() }) }

// Expand fills in the references. It fails on an unset variable that has no
// default, and on what only the client can know, such as ${input:key}.
func (t Text) Expand(h Host) (string, error) {
	var b strings.Builder
	for _, p := range t {
		value, err := p.expand(h)
		if err != nil {
			return "", err
		}
		b.WriteString(value)
	}
	return b.String(), nil
}

func (p Part) expand(h Host) (string, error) {
	if p.Plain() {
		return p.Raw, nil
	}
	if p.Own {
		switch p.Raw {
		case "${userHome}":
			return h.Home, nil
		case "${workspaceFolder}":
			return h.Dir, nil
		case "${workspaceFolderBasename}":
			return filepath.Base(h.Dir), nil
		case "${pathSeparator}", "${/}":
			return string(filepath.Separator), nil
		}
		return "", fmt.Errorf("only the client can fill in %s", p.Raw)
	}
	value, set := h.Env(p.Var)
	switch {
	case value == "" && p.Default != nil:
		return *p.Default, nil
	case !set:
		return "", fmt.Errorf("the variable %s is not set", p.Var)
	}
	return value, nil
}

// A syntax is the forms of reference that a client fills in.
type syntax struct {
	shell bool   // ${NAME} and ${NAME:-DEFAULT}
	bare  bool   // $NAME, which stays as it is when unset
	env   string // what opens a reference of the form ${env:NAME}
	own   string // a pattern for the client's own variables
}

const namePattern = `[A-Za-z_][A-Za-z0-9_]*`

// patterns holds the compiled pattern of each syntax in use.
var patterns sync.Map

// pattern matches one reference. Its groups are the client's own variable,
// the name after env:, the shell form's name and default, and a bare name.
func (s syntax) pattern() *regexp.Regexp {
	if re, ok := patterns.Load(s); ok {
		return re.(*regexp.Regexp)
	}
	only := func(on bool, form string) string {
		if on {
			return form
		}
		return `[^\s\S]` + form // never matches, but keeps the groups' numbers
	}
	re := regexp.MustCompile(strings.Join([]string{
		only(s.own != "", "("+s.own+")"),
		only(s.env != "", regexp.QuoteMeta(s.env)+"("+namePattern+`)\}`),
		only(s.shell, `\$\{(`+namePattern+`)(:-[^}]*)?\}`),
		only(s.bare, `\$(`+namePattern+")"),
	}, "|"))
	patterns.Store(s, re)
	return re
}

func (s syntax) parse(text string) Text {
	if !strings.ContainsAny(text, "${") {
		return Literal(text)
	}
	var parts Text
	done := 0
	for _, at := range s.pattern().FindAllStringSubmatchIndex(text, -1) {
		group := func(n int) string { return text[max(at[2*n], 0):max(at[2*n+1], 0)] }
		part := Part{Raw: group(0), Own: group(1) != "", Var: group(2) + group(3) + group(5)}
		if fallback, ok := strings.CutPrefix(group(4), ":-"); ok {
			part.Default = &fallback
		} else if group(5) != "" {
			part.Default = new(part.Raw)
		}
		parts = append(append(parts, Literal(text[done:at[0]])...), part)
		done = at[1]
	}
	return append(parts, Literal(text[done:])...)
}

// Read returns s as the client would read it in its file.
func (c *Client) Read(s string) Text { return c.syntax.parse(s) }

// Typed returns s as a user means it for this client: ${NAME},
// ${NAME:-DEFAULT}, ${env:NAME} and the client's own forms are references.
func (c *Client) Typed(s string) Text {
	var parts Text
	for _, p := range (syntax{shell: true, env: "${env:", own: c.syntax.own}).parse(s) {
		if p.Plain() {
			parts = append(parts, syntax{env: c.syntax.env}.parse(p.Raw)...)
		} else {
			parts = append(parts, p)
		}
	}
	return parts
}

// Refer returns the client's way to refer to a variable, or "" if it has none.
func (c *Client) Refer(name string) string {
	switch {
	case c.syntax.shell:
		return "${" + name + "}"
	case c.syntax.env != "":
		return c.syntax.env + name + "}"
	}
	return ""
}

// Escape returns what to write so that a program gets the text ${name}. No
// client has an escape, but an unset variable's default can supply the $.
func (c *Client) Escape(name string) string {
	if c.syntax.shell {
		return "${MCPIPE_DOLLAR:-$}{" + name + "}"
	}
	return "${" + name + "}"
}
