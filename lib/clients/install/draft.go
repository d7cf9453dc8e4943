package install

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/mask"
	"mcpipe/lib/registry/serverlist"
)

// A draft is a server's entry for one client.
type draft struct {
	clients.Entry
	client  *clients.Client
	file    clients.File
	listed  []string // the variables that it passes on for mcp-registry's list
	secret  bool     // the user has typed out what looks like a secret
	startIn string   // where the client will start it, or "" if that may be anywhere
	chain   chain    // empty if the client connects by itself
	encoded string
	notes   []string // what the user should know about it
}

func (s Server) draft(h clients.Host, file clients.File) (*draft, error) {
	c := file.Client
	d := &draft{client: c, file: file}
	d.StartupTimeout, d.Env, d.Headers = s.StartupTimeout, map[string]clients.Text{}, map[string]clients.Text{}
	for _, env := range s.Env {
		name, value, found := strings.Cut(env, "=")
		d.Env[name] = c.Typed(value)
		if !found {
			d.Env[name] = clients.Reference(name)
		}
	}
	var (
		name string
		err  error
	)
	switch {
	case s.URL != "":
		name, err = cmp.Or(host(s.URL), "remote"), d.connect(h, s)
	case len(s.Chain) > 0:
		err = d.run(h, s.Chain)
		name = cmp.Or(host(d.chain.Subject), d.chain.Subject)
	case c.Name == clients.Registry:
		err = errors.New("mcp-registry cannot be its own server: name a chain after --, or give -url")
	default:
		name, err = DefaultName, d.run(h, []string{"mcp-registry"})
	}
	if err != nil {
		return nil, err
	}
	if serverlist.IsRegistry(d.Argv()) && c.Name != clients.Registry {
		if s.variables == nil {
			s.variables = listOf(h, d.Entry).Variables()
		}
		d.serveList(h, s.variables)
	}
	d.Name = cmp.Or(s.Name, strings.ReplaceAll(word(name, "-"), "_", "-")) // Gemini CLI splits tools' names at _
	switch startup, calls := c.Timeout(); {
	case s.StartupTimeout == 0:
	case !startup:
		d.note("%s has no start-up timeout for one server, so none is written", c.Title)
	case calls:
		d.note("in %s the timeout bounds each call as well", c.Title)
	}
	s.noteSecrets(d)
	d.encoded, err = c.Encode(d.Entry)
	return d, err
}

// noteSecrets says so if the user has typed out what looks like a secret. It may
// still go into a private file, since many clients have no other way.
func (s Server) noteSecrets(d *draft) {
	instead := "; to keep it out, put it in a variable and write ${NAME}, in single quotes"
	if d.client.Refer("NAME") == "" {
		instead = ""
	}
	if mask.HasSecret(s.Chain) {
		d.secret = true
		d.note("an argument looks like a secret: it will be in %s's file, and on a command line that other users "+
			"can read; if the server can take it from a variable, use -env", d.client.Title)
	}
	if values := slices.Concat(s.Env, s.Headers, []string{s.URL}); mask.HasSecret(values) || mask.HasKey(values) {
		d.secret = true
		d.note("a value looks like a secret, and will be in %s's file%s", d.client.Title, instead)
	}
}

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// connect makes d an entry for a URL.
func (d *draft) connect(h clients.Host, s Server) error {
	d.URL = d.client.Typed(s.URL)
	path, _, _ := strings.Cut(s.URL, "?")
	d.SSE = strings.HasSuffix(strings.TrimSuffix(path, "/"), "/sse")
	for _, header := range s.Headers {
		name, value, _ := cutHeader(header)
		d.Headers[name] = d.client.Typed(value)
	}
	if d.client.Reaches(d.Entry) {
		return nil
	}
	if !d.URL.Plain() {
		return fmt.Errorf("%s cannot fill in a variable in the URL: give the whole address", d.client.Title)
	}
	argv := []string{"mcp-sse", s.URL}
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		value := d.Headers[name]
		if value.Plain() { // other users can read a command line
			variable := "MCP_HEADER_" + strings.ToUpper(word(name, ""))
			d.Env[variable], value = value, clients.Reference(variable)
		}
		argv = append(argv, "-header", name+": "+value.String())
	}
	d.URL, d.Headers, d.SSE = nil, nil, false
	return d.run(h, argv)
}
