package install

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpipe/lib/clients"
)

// A Selection is the user's choice of files.
type Selection struct {
	clients []*clients.Client
	scope   clients.Scope // "" if not given
	path    string        // "" for the client's own
	all     bool
}

// Select reads -client, -scope and -config-path. A name may be a list with
// commas, or "all" for the clients found on this machine. That leaves out the
// registry, through which they would each see a server twice.
func Select(h clients.Host, names []string, scope, path string) (Selection, error) {
	s := Selection{scope: clients.Scope(scope)}
	if !slices.Contains([]clients.Scope{"", clients.User, clients.Project, clients.Local}, s.scope) {
		return s, fmt.Errorf("unknown scope %q: choose user, project or local", scope)
	}
	for _, name := range strings.FieldsFunc(strings.Join(names, ","), func(r rune) bool { return r == ',' }) {
		if name == "all" {
			s.all = true
			continue
		}
		c, err := clients.Lookup(name)
		if err != nil {
			return s, err
		}
		s.add(c)
	}
	if path != "" {
		if s.all || len(s.clients) != 1 {
			return s, errors.New("-config-path needs exactly one -client, to say how the file is laid out")
		}
		s.path = h.Abs(path)
	}
	for _, c := range clients.All() {
		if s.all && c.Name != clients.Registry && c.Has(cmp.Or(s.scope, clients.User)) && c.Found(h) {
			s.add(c)
		}
	}
	return s, nil
}

func (s *Selection) add(c *clients.Client) {
	if !slices.Contains(s.clients, c) {
		s.clients = append(s.clients, c)
	}
}

// Empty reports whether the user named no client.
func (s Selection) Empty() bool { return !s.all && s.clients == nil }

var errNoneFound = errors.New("found no client on this machine: name one with -client")

// each calls do with the file to write for each client.
func (s Selection) each(h clients.Host, do func(clients.File) error) error {
	if s.clients == nil {
		return errNoneFound
	}
	return s.eachClient(func(c *clients.Client) error {
		file, err := s.target(h, c)
		if err != nil {
			return err
		}
		return do(file)
	})
}

// eachClient calls do for each client. One client's failure does not stop the others.
func (s Selection) eachClient(do func(*clients.Client) error) error {
	var failures []error
	for _, c := range s.clients {
		if err := do(c); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.Name, err))
		}
	}
	return errors.Join(failures...)
}

// holder returns the file in which the client finds a server within target's scope, or else target.
func (s Selection) holder(h clients.Host, target clients.File, name string) clients.File {
	files := slices.DeleteFunc(target.Client.Files(h), func(f clients.File) bool { return f.Scope != target.Scope })
	if s.path != "" || len(files) < 2 {
		return target
	}
	for _, file := range append([]clients.File{target}, files...) {
		entries, _ := file.Entries() // a fault of target is reported when it is edited
		if slices.ContainsFunc(entries, func(e clients.Entry) bool { return e.Name == name }) {
			return file
		}
	}
	return target
}

func (s Selection) target(h clients.Host, c *clients.Client) (clients.File, error) {
	scope := cmp.Or(s.scope, clients.User)
	if s.path != "" && scope != clients.Local {
		return c.File(scope, s.path), nil
	}
	file, err := c.Target(h, scope)
	file.Path = cmp.Or(s.path, file.Path)
	return file, err
}

// sources returns the files to read: with no client named, every client's.
func (s Selection) sources(h clients.Host) ([]clients.File, error) {
	if s.path != "" {
		file, err := s.target(h, s.clients[0])
		return []clients.File{file}, err
	}
	if s.all || s.clients == nil {
		s.clients = clients.All()
	}
	var files []clients.File
	for _, c := range s.clients {
		files = append(files, c.Files(h)...)
	}
	return slices.DeleteFunc(files, func(f clients.File) bool { return s.scope != "" && f.Scope != s.scope }), nil
}
