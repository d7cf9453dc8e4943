package install

import (
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/clients"
)

// run makes d an entry that starts a chain.
func (d *draft) run(h clients.Host, typed []string) error {
	c := d.client
	argv := make([]string, len(typed))
	for i, word := range typed {
		argv[i] = d.respell(word)
	}
	d.chain = Resolve(h, argv, func(word string) bool {
		text := c.Read(word)
		return len(text) > 0 && !text[0].Plain()
	})
	for name, value := range d.chain.Env {
		d.supply(name, clients.Literal(value))
	}
	for _, name := range d.chain.Passed {
		d.supply(name, clients.Reference(name))
	}
	argv, err := d.place(h)
	if err != nil {
		return err
	}
	d.Command = d.word(argv[0])
	for _, word := range argv[1:] {
		d.Args = append(d.Args, d.word(word))
	}
	return nil
}

// respell puts the references of a word in the client's syntax. It leaves those
// that the program will fill in: in a script, or to a value given with -env.
func (d *draft) respell(word string) string {
	if strings.ContainsAny(word, " \t\n") {
		return word
	}
	text := d.client.Typed(word)
	for i, part := range text {
		given, spelled := d.Env[part.Var], d.client.Refer(part.Var)
		if part.Var != "" && part.Default == nil && spelled != "" && (given == nil || given[0].Var == part.Var) {
			text[i].Raw = spelled
		}
	}
	return text.String()
}

// place returns the chain's words, having seen to it that they are run in the right folder.
func (d *draft) place(h clients.Host) ([]string, error) {
	if d.chain.Dir != "" {
		d.note("commands will work in %s; to choose another folder, give mcp-exec -dir", d.chain.Dir)
	} else if d.chain.NeedsDir {
		d.note("%s is too wide to expose, so commands will work where the client starts them; to choose a folder, give mcp-exec -dir", h.Dir)
	}
	argv, relative := d.chain.Argv, d.chain.Relative
	switch {
	case relative == "":
		return argv, nil
	case d.client.HasCwd():
		d.Cwd = clients.Literal(h.Dir)
	case h.OS == "windows":
		return nil, fmt.Errorf("%s may start the chain in any folder: write %s for %q, or if that is no file, run this from another folder", d.client.Title, h.Abs(relative), relative)
	default:
		argv = append([]string{"/bin/sh", "-c", `cd "$0" && exec "$@"`, h.Dir}, argv...)
	}
	d.note("the chain will start in %s, since it names %q", h.Dir, relative)
	return argv, nil
}

// word returns one word of the chain as the client will read it, and notes
// what becomes of anything in it that looks like a variable.
func (d *draft) word(word string) clients.Text {
	c := d.client
	if slices.Contains(d.chain.Expanded, word) {
		return c.Read(d.throughEnv(word))
	}
	text := c.Read(word)
	for _, part := range text {
		if part.Var != "" {
			d.note("%s takes %s in the chain for a variable, and will put its value there", c.Title, part.Raw)
			continue
		}
		for _, unread := range c.Typed(part.Raw) {
			if unread.Var != "" {
				d.note("%s will pass %s in the chain on as text", c.Title, unread.Raw)
			}
		}
	}
	return text
}

// throughEnv leaves a word's references for our program to fill in from its
// environment. The client would put their values on the command line, which
// other users can read.
func (d *draft) throughEnv(word string) string {
	text := d.client.Typed(word)
	for i, part := range text {
		if part.Var != "" {
			d.supply(part.Var, clients.Text{part})
			text[i].Raw = d.client.Escape(part.Var)
		}
	}
	return text.String()
}

// supply sets a variable that the chain needs, unless the user has.
func (d *draft) supply(name string, value clients.Text) {
	if _, given := d.Env[name]; !given {
		d.Env[name] = value
	}
}
