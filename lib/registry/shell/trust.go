package shell

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mcpipe/lib/clients"
	"mcpipe/lib/clients/configedit"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/registry/serverlist"
)

// A trusted is one entry of a file that has been trusted.
type trusted struct {
	File   string `json:"file"`
	Server string `json:"server"`
	Starts string `json:"starts"`
}

// Trust lets the working folder's files load as they are now, and prints what they start.
func Trust(config string, out Output) error {
	host, err := clients.ThisHost()
	if err != nil {
		return err
	}
	entries, rows := []trusted{}, [][]string{{"FILE", "SERVER", "STARTS"}}
	for seen := map[string]bool{}; ; { // a trusted list may import files that were not looked at
		list, err := serverlist.Load(host, config)
		if err != nil {
			return err
		}
		files := slices.DeleteFunc(list.Untrusted, func(u serverlist.Untrusted) bool { return seen[u.Path] })
		if len(files) == 0 {
			for _, err := range list.Broken {
				diag.Printf("%v", err)
			}
			diag.Printf("trusted %d more of the files in %s", len(seen), host.Dir)
			return out.print(entries, rows, false)
		}
		for _, file := range files {
			if err := file.Trust(); err != nil {
				return fmt.Errorf("trusting %s: %w", file.Path, err)
			}
			seen[file.Path] = true
			for _, e := range file.Entries {
				entries = append(entries, trusted{file.Path, e.Name, starts(e)})
				rows = append(rows, []string{file.Path, e.Name, starts(e)})
			}
		}
	}
}

// starts returns an entry as it is written, with only the names of its variables.
func starts(e clients.Entry) string {
	if helper := configedit.Get(e.Settings, "headersHelper").Str; e.URL != nil && helper != "" {
		return e.URL.String() + ", with headers from: " + helper
	} else if e.URL != nil {
		return e.URL.String()
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		words = append(words, name+"=…")
	}
	words = append(words, e.Command.String())
	for _, arg := range e.Args {
		word := arg.String()
		if word == "" || strings.ContainsAny(word, " \t\n\"") {
			word = strconv.Quote(word)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
