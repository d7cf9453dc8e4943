package install

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpipe/lib/chain"
	"mcpipe/lib/clientconfig"
)

// A draft is a server's entry for one client.
type draft struct {
	clientconfig.Entry
	client  *clientconfig.Client
	chain   chain.Chain // empty if the client connects by itself
	encoded string
	notes   []string // what the user should know about it
}

func (s Server) draft(h clientconfig.Host, c *clientconfig.Client) (*draft, error) {
	d := &draft{client: c}
	d.StartupTimeout, d.Env, d.Headers = s.StartupTimeout, map[string]clientconfig.Text{}, map[string]clientconfig.Text{}
	for _, env := range s.Env {
		name, value, found := strings.Cut(env, "=")
		if d.Env[name] = c.Typed(value); !found {
			d.Env[name] = clientconfig.Reference(name)
		}
	}
	var name string
	switch {
	case s.URL != "":
		name = cmp.Or(host(s.URL), "remote")
		if err := d.connect(h, s); err != nil {
			return nil, err
		}
	case len(s.Chain) > 0:
		d.run(h, s.Chain)
		name = d.chain.Subject
	case c.Name == clientconfig.Registry:
		return nil, errors.New("mcp-registry cannot be its own server: name a chain after --, or give -url")
	default:
		d.run(h, []string{"mcp-registry"})
		name = DefaultName
	}
	d.Name = cmp.Or(s.Name, strings.ReplaceAll(word(name, "-"), "_", "-")) // Gemini CLI splits tools' names at _
	switch startup, calls := c.Timeout(); {
	case s.StartupTimeout == 0:
	case !startup:
		d.note("%s has no start-up timeout for one server, so none is written", c.Title)
	case calls:
		d.note("in %s the timeout bounds each call as well", c.Title)
	}
	var err error
	d.encoded, err = c.Encode(d.Entry)
	return d, err
}

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// connect makes d an entry for a URL.
func (d *draft) connect(h clientconfig.Host, s Server) error {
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
	var argv []string
	argv, d.Env = bridge(s.URL, d.Headers)
	d.URL, d.Headers, d.SSE = nil, nil, false
	d.run(h, argv)
	return nil
}

// bridge returns the mcp-sse command for a URL. Headers get their values from
// its environment, since other users can read a command line.
func bridge(address string, headers map[string]clientconfig.Text) (argv []string, env map[string]clientconfig.Text) {
	argv, env = []string{"mcp-sse", address}, map[string]clientconfig.Text{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value := headers[name]
		if value.Plain() {
			variable := "MCP_HEADER_" + strings.ToUpper(word(name, ""))
			env[variable], value = value, clientconfig.Reference(variable)
		}
		header := name + ": "
		for _, part := range value {
			if part.Var == "" {
				header += part.Raw
				continue
			}
			header += clientconfig.Reference(part.Var).String()
			if _, set := env[part.Var]; !set {
				env[part.Var] = clientconfig.Text{part}
			}
		}
		argv = append(argv, "-header", header)
	}
	return argv, env
}

// run makes d an entry that starts a chain.
func (d *draft) run(h clientconfig.Host, argv []string) {
	c := d.client
	d.chain = chain.Resolve(h, argv, func(word string) bool {
		text := c.Read(word)
		return len(text) > 0 && !text[0].Plain()
	})
	d.Command = d.word(d.chain.Argv[0])
	for _, word := range d.chain.Argv[1:] {
		d.Args = append(d.Args, d.word(word))
	}
	for name, value := range d.chain.Env {
		d.supply(name, clientconfig.Literal(value))
	}
	for _, name := range d.chain.Passed {
		d.supply(name, clientconfig.Reference(name))
	}
	if d.chain.Dir != "" {
		d.note("commands will work in %s; to choose another folder, give mcp-exec -dir", d.chain.Dir)
	} else if d.chain.NeedsDir {
		d.note("%s is too wide to expose, so commands will work where the client starts them; to choose a folder, give mcp-exec -dir", h.Dir)
	}
	switch relative := d.chain.Relative; {
	case relative == "":
	case c.HasCwd():
		d.Cwd = clientconfig.Literal(h.Dir)
	default:
		d.note("%s may start the chain in any folder: if %q means %s, write that", c.Title, relative, h.Abs(relative))
	}
}

// word returns one word of the chain as the client will read it, and notes
// what becomes of anything in it that looks like a variable.
func (d *draft) word(word string) clientconfig.Text {
	text := d.client.Read(word)
	for _, part := range text {
		if part.Var != "" {
			d.note("%s takes %s in the chain for a variable, and will put its value there", d.client.Title, part.Raw)
			continue
		}
		for _, name := range clientconfig.Variables(part.Raw) {
			if part.Plain() && !slices.Contains(d.chain.Passed, name) {
				d.note("%s will pass ${%s} in the chain on as text", d.client.Title, name)
			}
		}
	}
	return text
}

// supply sets a variable that the chain needs, unless the user has.
func (d *draft) supply(name string, value clientconfig.Text) {
	if _, given := d.Env[name]; !given {
		d.Env[name] = value
	}
}
