package install

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/mask"
	"mcpipe/lib/internal/fspath"
)

// A Listing is one server of one client, with its secrets masked.
type Listing struct {
	Client   string            `json:"client"`
	Scope    clients.Scope     `json:"scope"`
	File     string            `json:"file"`
	Name     string            `json:"name"`
	Command  string            `json:"command,omitempty"`
	Args     []string          `json:"args,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Cwd      string            `json:"cwd,omitempty"`
	URL      string            `json:"url,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
	Disabled bool              `json:"disabled,omitempty"`
	Error    string            `json:"error,omitempty"` // why the entry cannot be used
}

// List returns the servers of the selected files. If some cannot be read, it
// returns the others' servers with the error.
func List(h clients.Host, where Selection) ([]Listing, error) {
	files, err := where.sources(h)
	if err == nil && where.path != "" {
		_, err = os.Stat(where.path)
	}
	listings := []Listing{}
	if err != nil {
		return listings, err
	}
	var failures []error
	for _, file := range files {
		entries, err := file.Entries()
		if err != nil && !slices.ContainsFunc(failures, func(seen error) bool { return seen.Error() == err.Error() }) {
			failures = append(failures, err) // two scopes may share a file
		}
		for _, entry := range entries {
			listings = append(listings, listing(file, entry))
		}
	}
	return listings, errors.Join(failures...)
}

// withoutValues returns l as a model may see it. A password can look like anything,
// so nothing is left of its arguments but the names of long options, nor of its URL but the host.
func (l Listing) withoutValues() Listing {
	const hidden = "***"
	if program, _, isLine := strings.Cut(l.Command, " "); isLine && !fspath.Exists(l.Command) {
		l.Command = program + " " + hidden
		if strings.Contains(program, "=") {
			l.Command = hidden
		}
	}
	takesValue := false // the word before may
	for i, arg := range l.Args {
		name, _, joined := strings.Cut(arg, "=")
		long := strings.HasPrefix(name, "--") && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-") == ""
		switch {
		case !long || takesValue:
			l.Args[i] = hidden
		case joined:
			l.Args[i] = name + "=" + hidden
		}
		takesValue = strings.HasPrefix(arg, "-") && !joined
	}
	if l.URL != "" {
		address, err := url.Parse(l.URL)
		l.URL = hidden
		if err == nil && address.Host != "" && !strings.Contains(address.Path, "@") {
			l.URL = address.Scheme + "://" + address.Host + "/" + hidden
		}
	}
	return l
}

func listing(f clients.File, e clients.Entry) Listing {
	var m mask.Masker
	l := Listing{
		Client: f.Client.Name, Scope: f.Scope, File: f.Path, Name: e.Name, Disabled: e.Disabled,
		Command: m.Word(e.Command.String()), Args: m.Words(e.Args), Env: m.Values(e.Env), Cwd: e.Cwd.String(),
		URL: m.Word(e.URL.String()), Headers: m.Values(e.Headers),
	}
	if e.Err != nil {
		l.Error = e.Err.Error()
	}
	return l
}

// WriteTable writes one line for each server.
func WriteTable(out io.Writer, listings []Listing) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "CLIENT\tSCOPE\tNAME\tSERVER")
	for _, l := range listings {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", l.Client, l.Scope, shown(l.Name), l.summary())
	}
	return w.Flush()
}

func (l Listing) summary() string {
	if l.Error != "" {
		return "(" + l.Error + ")"
	}
	var words []string
	if l.Disabled {
		words = append(words, "(disabled)")
	}
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		if name != "PATH" {
			words = append(words, shown(name+"="+l.Env[name]))
		}
	}
	for _, word := range append([]string{cmp.Or(l.URL, l.Command)}, l.Args...) {
		words = append(words, shown(word))
	}
	for _, name := range slices.Sorted(maps.Keys(l.Headers)) {
		words = append(words, shown(name+": "+l.Headers[name]))
	}
	return strings.Join(words, " ")
}

// shown quotes a word that has spaces, or characters that a terminal would obey.
func shown(word string) string {
	quoted := strconv.Quote(word)
	if word == "" || strings.Contains(word, " ") || quoted[1:len(quoted)-1] != strings.ReplaceAll(word, `\`, `\\`) {
		return quoted
	}
	return word
}
