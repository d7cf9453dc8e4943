package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/clients/mask"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/internal/fspath"
	"mcpipe/lib/registry/serverlist"
)

// An adoption is one run of adopt.
type adoption struct {
	*Editor
	list       *serverlist.List
	listFile   clients.File
	candidates []*serverlist.Candidate
}

// Adopt moves the selected clients' servers into the registry's list, and gives
// those clients the registry. One client's failure does not stop the others.
//
// The list is written first, and each client's file then changes in one step.
// So at any moment each server is in the list, or in its client, or in both.
func (e *Editor) Adopt(ctx context.Context, where Selection) error {
	e.journal = &journal{Command: "adopt"}
	a, err := e.newAdoption()
	if err != nil {
		return err
	}
	if len(where.clients) == 0 {
		return errNoneFound
	}
	var ready Selection
	unread := where.eachClient(func(c *clients.Client) error {
		err := a.collect(c)
		if err == nil {
			ready.add(c)
		}
		return err
	})
	if err := a.keepSecretsOutOfGit(ctx); err != nil {
		return err
	}
	if !e.DryRun && !e.NoCheck {
		if err := a.check(ctx); err != nil {
			return err
		}
	}
	err = retry(a.listFile, func(c *config) error { return a.writeList(ctx, c) })
	if err != nil {
		return err
	}
	names := a.variables()
	unwritten := ready.eachClient(func(c *clients.Client) error { return a.writeClient(ctx, c, names, !where.all) })
	if !e.DryRun && len(a.moving()) > 0 {
		err = e.passVariables(ctx, a.list.Path, names)
	}
	a.summarize()
	return errors.Join(unread, unwritten, err)
}

func (e *Editor) newAdoption() (*adoption, error) {
	list, _ := serverlist.Load(e.Host, "") // a list that is yet to be made is no fault
	if err := list.Broken[list.Path]; err != nil && fspath.Exists(list.Path) {
		return nil, err
	}
	if list.Owner != nil {
		return nil, fmt.Errorf("%s names a file of %s, and not the registry's list", configVariable, list.Owner.Title)
	}
	registry, err := clients.Lookup(clients.Registry)
	return &adoption{Editor: e, list: list, listFile: registry.File(clients.User, list.Path)}, err
}

// collect adds a client's servers, having made sure that it can be given the registry.
func (a *adoption) collect(client *clients.Client) error {
	if client.Name == clients.Registry {
		return errors.New("its servers are in the list already")
	}
	file, err := client.Target(a.Host, clients.User)
	if err != nil {
		return err
	}
	d, err := Server{}.draft(a.Host, file)
	if err != nil {
		return err
	}
	if d.chain.Missing != nil {
		return d.chain.Missing
	}
	candidates, err := a.list.Candidates(client, DefaultName)
	checked := map[string]bool{}
	for _, c := range candidates {
		if err == nil && c.Stays == nil && !checked[c.File.Path] {
			checked[c.File.Path] = true
			err = retry(c.File, func(file *config) error { return file.disk.CheckWritable() })
		}
	}
	if err == nil {
		a.candidates = append(a.candidates, candidates...)
	}
	return err
}

// moving returns the candidates that nothing keeps in place.
func (a *adoption) moving() []*serverlist.Candidate {
	return slices.DeleteFunc(slices.Clone(a.candidates), func(c *serverlist.Candidate) bool { return c.Stays != nil })
}

// keepSecretsOutOfGit leaves in place the servers with values of their own, if git tracks the list.
func (a *adoption) keepSecretsOutOfGit(ctx context.Context) error {
	return retry(a.listFile, func(list *config) error {
		shared := list.checkUnshared(ctx)
		for _, c := range a.moving() {
			if shared != nil && mask.MayHoldSecret(c.Entry) {
				c.Stays = fmt.Errorf("it has a value that may be secret, and %w; put the value in a variable", shared)
			}
		}
		return nil
	})
}

func (a *adoption) writeList(ctx context.Context, list *config) error {
	edited, err := a.list.Merge(list.doc, a.candidates)
	if err != nil || edited == list.doc {
		return err
	}
	var names []string
	var paths [][]string
	for _, c := range a.moving() {
		if !slices.Contains(names, c.As) {
			names, paths = append(names, c.As), append(paths, list.Locate(edited, c.As))
		}
		list.disk.Private = list.disk.Private || mask.MayHoldSecret(c.Entry)
	}
	return a.write(ctx, list, edited, paths, "put "+plural(len(names), "server")+" in")
}

// variables returns those that the list names once the candidates are in it.
func (a *adoption) variables() []string {
	names := a.list.Variables()
	for _, c := range a.moving() {
		names = append(names, c.Variables()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// writeClient takes the moved servers out of a client's files. A client that was
// asked for by name gets the registry even if it had nothing to move.
func (a *adoption) writeClient(ctx context.Context, client *clients.Client, variables []string, byName bool) error {
	var files []clients.File
	for _, c := range a.moving() {
		if c.File.Client == client && (files == nil || files[len(files)-1].Path != c.File.Path) {
			files = append(files, c.File)
		}
	}
	if target, err := client.Target(a.Host, clients.User); err == nil && byName && files == nil && len(a.moving()) > 0 {
		files = append(files, target)
	}
	for i, file := range files {
		err := retry(file, func(c *config) error {
			return a.writeFile(ctx, c, variables, i == 0 || !client.MergesFiles)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *adoption) writeFile(ctx context.Context, c *config, variables []string, withRegistry bool) error {
	edited := c.doc
	var paths [][]string
	for _, candidate := range a.moving() {
		path := c.Locate(edited, candidate.Entry.Name)
		if candidate.File.Path != c.Path || !edited.Get(path...).Exists() {
			continue
		}
		if !configedit.Equal(edited.Get(path...), candidate.Entry.Settings) {
			return fmt.Errorf("%s changed in %s meanwhile; run adopt again", candidate.Entry.Name, c.Path)
		}
		var err error
		edited, err = edited.Delete(path)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", c.Path, candidate.Entry.Name, err)
		}
		paths = append(paths, path)
	}
	done := "moved " + plural(len(paths), "server") + " out of"
	if withRegistry && len(c.registryEntries(a.Host, a.list.Path)) == 0 {
		d, err := Server{Name: freeName(c, edited), variables: variables}.draft(a.Host, c.File)
		if err != nil {
			return err
		}
		a.tell(d)
		path := c.Locate(edited, d.Name)
		edited, err = edited.Set(path, d.encoded)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Path, err)
		}
		done = fmt.Sprintf("put %s in place of %s in", d.Name, plural(len(paths), "server"))
		paths = append(paths, path)
	}
	if paths == nil {
		return nil
	}
	return a.write(ctx, c, edited, paths, done)
}

// freeName returns the name for the registry's entry in doc.
func freeName(c *config, doc *configedit.Document) string {
	name := DefaultName
	for n := 2; doc.Get(c.Locate(doc, name)...).Exists(); n++ {
		name = fmt.Sprint(DefaultName, n)
	}
	return name
}

// summarize says what became of each server.
func (a *adoption) summarize() {
	from := map[string][]string{}
	for _, c := range a.moving() {
		source := c.File.Client.Name
		if c.As != c.Entry.Name {
			source += " (as " + shown(c.Entry.Name) + ")"
		}
		from[c.As] = append(from[c.As], source)
	}
	for _, name := range slices.Sorted(maps.Keys(from)) {
		fmt.Fprintf(a.Out, "%s: from %s\n", shown(name), strings.Join(from[name], ", "))
	}
	for _, c := range a.candidates {
		if c.Stays != nil {
			fmt.Fprintf(a.Out, "%s: stays in %s: %v\n", shown(c.Entry.Name), c.File.Client.Name, c.Stays)
			continue
		}
		for _, note := range c.Notes {
			diag.Printf("%s %s", shown(c.As), note)
		}
	}
	switch {
	case len(from) == 0:
		fmt.Fprintln(a.Out, "there is nothing to move")
	case a.DryRun:
		fmt.Fprintln(a.Out, "nothing was changed, and no server was started to check it")
	default:
		fmt.Fprintln(a.Out, "restart your clients; 'mcp-cfg undo' takes this back")
	}
}
