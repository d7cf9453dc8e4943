package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/registry/serverlist"
)

const configVariable = "MCPORTER_CONFIG"

// listOf reads the list of servers that an entry for mcp-registry will serve.
func listOf(h clients.Host, e clients.Entry) *serverlist.List {
	list, _ := serverlist.Load(h, cmp.Or(serverlist.ConfigOf(e.Argv()), e.Env[configVariable].String()))
	return list // the registry itself reports a list that cannot be read
}

// serveList makes an entry for mcp-registry pass on the variables that the list's servers need.
func (d *draft) serveList(h clients.Host, names []string) {
	c := d.client
	d.supply(serverlist.ClientVariable, clients.Literal(c.Name))
	switch {
	case c.Withholds():
		d.listed = slices.Concat(names, serverlist.SessionVariables(h, c))
		slices.Sort(d.listed)
		d.listed = slices.Compact(d.listed)
		for _, name := range d.listed {
			d.supply(name, clients.Reference(name))
		}
	case len(names) > 0 && c.Refer(names[0]) == "":
		d.note("some servers need %s, which %s must have in its environment; or give them an \"envFile\"",
			strings.Join(names, ", "), c.Title)
	}
}

// extends reports whether old is d's entry for mcp-registry, as it was written before the list named more variables.
func (d *draft) extends(old clients.Entry) bool {
	for name, value := range d.Env {
		renewed := name == "PATH" || name == serverlist.ClientVariable || slices.Contains(d.listed, name)
		if !renewed && old.Env[name].String() != value.String() {
			return false
		}
	}
	return serverlist.IsRegistry(d.Argv()) && slices.Equal(d.Argv(), old.Argv()) && !old.Disabled &&
		d.Cwd.String() == old.Cwd.String() && (d.StartupTimeout == 0 || d.StartupTimeout == old.StartupTimeout)
}

// registryEntries returns the file's entries that serve the list at path.
func (c *config) registryEntries(h clients.Host, path string) []clients.Entry {
	return slices.DeleteFunc(c.EntriesIn(c.doc), func(e clients.Entry) bool {
		return e.Disabled || e.Err != nil || !serverlist.IsRegistry(e.Argv()) || listOf(h, e).Path != path
	})
}

// passVariables brings the entries that serve the list at path up to date, in each
// client that passes on only the variables that an entry names.
func (e *Editor) passVariables(ctx context.Context, path string, names []string) error {
	var failures []error
	for _, client := range clients.All() {
		file, err := client.Target(e.Host, clients.User)
		if err != nil || !client.Withholds() || len(names) == 0 {
			continue
		}
		if _, err := file.Entries(); err != nil { // a client that was not asked for is no reason to fail
			continue
		}
		failures = append(failures, retry(file, func(c *config) error {
			edited, paths, err := c.passing(c.doc, c.registryEntries(e.Host, path), names)
			if err != nil || paths == nil {
				return err
			}
			return e.write(ctx, c, edited, paths, "passed the list's variables to mcp-registry in")
		}))
	}
	return errors.Join(failures...)
}

// passing returns doc with entries changed to pass on the variables, and the paths of those that had to change.
func (c *config) passing(doc *configedit.Document, entries []clients.Entry, names []string) (
	edited *configedit.Document, paths [][]string, err error,
) {
	for _, entry := range entries {
		settings := c.Client.Passing(entry, names)
		if settings == entry.Settings.Raw {
			continue
		}
		path := c.Locate(doc, entry.Name)
		doc, err = doc.Set(path, settings)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", c.Path, err)
		}
		paths = append(paths, path)
	}
	return doc, paths, nil
}
