package install

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/registry/serverlist"
)

// run makes d an entry that starts a chain.
func (d *draft) run(h clients.Host, typed []string) error {
	argv := make([]string, len(typed))
	for i, word := range typed {
		argv[i] = d.respell(word)
	}
	var err error
	d.chain, err = resolve(h, argv, d.placement(h))
	if err != nil {
		return err
	}
	for name, value := range d.chain.Env {
		d.supply(name, clients.Literal(value))
	}
	for _, name := range d.chain.Passed {
		d.supply(name, clients.Reference(name))
	}
	argv, err = d.place(h)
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

// placement says where the client will start the entry.
func (d *draft) placement(h clients.Host) placement {
	p := placement{
		follows: d.client.FollowsProject && d.file.Scope == clients.User,
		verbatim: func(word string) bool {
			text := d.client.Read(word)
			return len(text) > 0 && !text[0].Plain()
		},
	}
	if d.file.Scope == clients.Project {
		p.project, p.projectVariable = cmp.Or(d.file.Root(), h.Dir), d.client.ProjectVariable
	}
	return p
}

// place returns the chain's words, having seen to it that they are run in the right folder.
func (d *draft) place(h clients.Host) ([]string, error) {
	if d.file.Scope == clients.Project {
		return d.chain.Argv, d.placeInProject(h)
	}
	switch {
	case d.chain.Follows:
		d.startIn = h.Dir
		d.note("it will work in whichever project %s is started in; to keep it to one folder, give mcp-exec -dir",
			d.client.Title)
	case d.chain.Dir != "":
		d.note("commands will work in %s; to choose another folder, give mcp-exec -dir", d.chain.Dir)
	case d.chain.NeedsDir:
		d.note("%s is too wide to expose, so commands will work where the client starts them; "+
			"to choose a folder, give mcp-exec -dir", h.Dir)
	}
	if d.client.Name == clients.Registry && d.chain.ReadsStart { // and not in the list's folder, which has its secrets
		d.Cwd = d.client.Read(serverlist.WorkingFolder)
	}
	argv, relative := d.chain.Argv, d.chain.Relative
	switch {
	case relative == "":
		return argv, nil
	case d.client.HasCwd():
		d.Cwd, d.startIn = clients.Literal(h.Dir), h.Dir
	case h.OS == "windows":
		return nil, fmt.Errorf("%s may start the chain in any folder: write %s for %q, "+
			"or if that is no file, run this from another folder", d.client.Title, h.Abs(relative), relative)
	default:
		argv = append([]string{"/bin/sh", "-c", `cd "$0" && exec "$@"`, h.Dir}, argv...)
	}
	d.note("the chain will start in %s, since it names %q", h.Dir, relative)
	return argv, nil
}

// placeInProject is [draft.place] for a project's file, which others will use on their own machines.
func (d *draft) placeInProject(h clients.Host) error {
	d.startIn = d.placement(h).project
	if d.chain.Relative != "" && d.startIn != h.Dir {
		return fmt.Errorf("the chain names %q, but %s is for all of %s: run this from there",
			d.chain.Relative, d.file.Path, d.startIn)
	}
	if d.client.Name == clients.Registry { // it would start in the list's own folder
		up, _ := filepath.Rel(filepath.Dir(d.file.Path), d.startIn)
		d.Cwd = clients.Literal(filepath.ToSlash(up))
	}
	for _, word := range d.chain.Argv {
		if filepath.IsAbs(word) && fspath.Exists(word) || strings.Contains(word, h.Home) {
			d.note("%s is a path of this machine, which others who use %s may not have", word, d.file.Path)
		}
	}
	return nil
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
