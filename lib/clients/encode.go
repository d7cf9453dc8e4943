package clients

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mcpipe/lib/raw"
)

// maxName is the longest name of a server that every client takes.
const maxName = 64

// CheckName reports why the client would not accept a server's name.
func (c *Client) CheckName(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	if name == "" || len(name) > maxName || strings.Trim(name, allowed) != "" {
		return fmt.Errorf("the name %q must be 1 to %d letters, digits, - or _", name, maxName)
	}
	if slices.Contains(c.reserved, name) {
		return fmt.Errorf("%s keeps the name %q for itself: choose another with -name", c.Title, name)
	}
	return nil
}

// Encode returns e in the client's form, as a JSON object. It writes the
// name, the connection and the timeout, as far as the client has settings for
// them. The command and its arguments go in as written. Other references are
// respelled for the client, and are never replaced by their values: one that
// the client cannot express is an error.
func (c *Client) Encode(e Entry) (string, error) {
	w, s := &encoder{client: c, err: c.CheckName(e.Name)}, c.shape
	var o object
	if s.labelled {
		o.add("name", w.quote(e.Name))
		o.add("description", w.quote(e.Description))
		o.add("enabled", "true")
	}
	if e.URL != nil {
		w.remote(&o, e)
	} else {
		w.stdio(&o, e)
	}
	if timeout := cmp.Or(e.StartupTimeout, s.timeoutDefault); timeout > 0 && s.timeout != "" {
		o.add(s.timeout, strconv.FormatInt(int64((timeout+s.timeoutUnit-1)/s.timeoutUnit), 10))
	}
	return o.String(), w.err
}

// Passing returns the settings of one of the client's entries, changed to pass on these variables too.
func (c *Client) Passing(e Entry, names []string) string {
	settings := e.Settings.Raw
	for _, name := range names {
		switch key := c.shape.passEnv; {
		case e.Env[name] != nil:
		case key != "":
			settings = raw.Set(settings, raw.Append(cmp.Or(raw.Get(settings, key), "[]"), raw.Quote(name)), key)
		default:
			settings = raw.Set(settings, raw.Quote(c.Refer(name)), c.shape.env, name)
		}
	}
	return settings
}

// An object is the keys and values of a JSON object, in order.
type object []string

func (o *object) add(key, value string) { *o = append(*o, key, value) }

func (o *object) addMap(key string, value object) {
	if len(value) > 0 {
		o.add(key, value.String())
	}
}

func (o object) String() string { return raw.Object(o...) }

// An encoder writes the settings of one entry, and keeps the first fault.
type encoder struct {
	client *Client
	err    error
}

func (w *encoder) fail(format string, args ...any) {
	w.err = cmp.Or(w.err, fmt.Errorf(format, args...))
}

func (w *encoder) stdio(o *object, e Entry) {
	s := w.client.shape
	var env object
	var passed, words []string
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		value, barred := e.Env[name], slices.Contains(s.barredEnv, strings.ToUpper(name))
		switch {
		case barred && name == "PATH" && value.Plain():
			words = []string{"/usr/bin/env", "PATH=" + value.String()}
		case barred:
			w.fail("%s does not let an entry set %s: start the chain with env %[2]s=VALUE", w.client.Title, name)
		case s.passEnv != "" && variableOf(value) == name:
			passed = append(passed, name)
		default:
			env.add(name, w.spell(name, value))
		}
	}
	words = append(words, e.Argv()...)
	if s.stdioType != "" {
		o.add("type", w.quote(s.stdioType))
	}
	if s.args == "" {
		o.add(s.command, w.list(words))
	} else {
		o.add(s.command, w.quote(words[0]))
		o.add(s.args, w.list(words[1:]))
	}
	if e.Cwd != nil && s.cwd != "" {
		o.add(s.cwd, w.spell("the working folder", e.Cwd))
	}
	o.addMap(s.env, env)
	if passed != nil {
		o.add(s.passEnv, w.list(passed))
	}
}

func (w *encoder) remote(o *object, e Entry) {
	s := w.client.shape
	switch {
	case !w.client.Reaches(e):
		w.fail("%s cannot reach this URL by itself", w.client.Title)
	case e.SSE && s.typedSSE:
		o.add("type", w.quote("sse"))
	case s.remoteType != "":
		o.add("type", w.quote(s.remoteType))
	}
	o.add(s.url, w.spell("the URL", e.URL))
	var headers, fromEnv object
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		switch value := e.Headers[name]; {
		case s.headersEnv != "" && variableOf(value) != "":
			fromEnv.add(name, w.quote(variableOf(value)))
		case s.bearerEnv != "" && strings.EqualFold(name, "Authorization") &&
			len(value) == 2 && value[0].Raw == bearer && variableOf(value[1:]) != "":
			o.add(s.bearerEnv, w.quote(variableOf(value[1:])))
		default:
			headers.add(name, w.spell("the header "+name, value))
		}
	}
	o.addMap(s.headers, headers)
	o.addMap(s.headersEnv, fromEnv)
}

// variableOf returns the variable that is the whole of t, or "".
func variableOf(t Text) string {
	if len(t) != 1 || t[0].Default != nil {
		return ""
	}
	return t[0].Var
}

// spell writes the value of the setting called what, in the client's syntax.
func (w *encoder) spell(what string, t Text) string {
	c := w.client
	var b strings.Builder
	for _, p := range t {
		switch {
		case p.Plain() && !c.Read(p.Raw).Plain():
			w.fail("%s would take part of %s for a variable, and has no way to escape it: "+
				"keep the value in a variable and write ${NAME}", c.Title, what)
		case p.Var == "":
			b.WriteString(p.Raw)
		case c.syntax.shell && p.Default != nil:
			b.WriteString("${" + p.Var + ":-" + *p.Default + "}")
		case p.Default != nil:
			w.fail("%s has no default values for variables: in %s, write ${%s}", c.Title, what, p.Var)
		case c.Refer(p.Var) != "":
			b.WriteString(c.Refer(p.Var))
		default:
			w.fail("%s cannot fill in ${%s} in %s, and its value is not written unasked: %s",
				c.Title, p.Var, what, c.shape.wayOut())
		}
	}
	return w.quote(b.String())
}

// wayOut says what a client with no syntax for references can do instead.
func (s shape) wayOut() string {
	const literal = "give the value itself to store it in the file"
	switch {
	case s.headersEnv != "":
		return "use -env NAME, a header that is all ${NAME}, or Authorization: Bearer ${NAME}; or " + literal
	case s.passEnv != "":
		return "use -env NAME, or " + literal
	}
	return literal
}

func (w *encoder) quote(s string) string {
	if !utf8.ValidString(s) {
		w.fail("an argument or value is not UTF-8, which a %s file cannot hold", w.client.Format)
	}
	return raw.Quote(s)
}

func (w *encoder) list(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = w.quote(word)
	}
	return raw.Array(quoted...)
}
