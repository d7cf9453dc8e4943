// Package install is mcp-cfg: it turns what a user asks for into each client's
// entry, tries that entry, and adds, lists and removes entries in clients' files.
//
// Start with [Editor], which has a method for each command that writes. draft.go
// makes a client's entry, resolve.go makes its paths right, adopt.go moves servers
// into the registry's list, and journal.go records each change for undo.go.
package install

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mcpipe/lib/mcp"
)

// DefaultName is the name of the entry for mcp-registry.
const DefaultName = "mcpipe"

// A Server is a server as the user describes it, for no client in particular.
// With neither Chain nor URL it is mcp-registry.
type Server struct {
	Name           string        `json:"name"` // "" to name it after its program or host
	Chain          []string      `json:"chain"`
	URL            string        `json:"url"`
	Env            []string      `json:"env"`     // NAME=VALUE, or NAME to pass a variable on
	Headers        []string      `json:"headers"` // NAME: VALUE
	StartupTimeout time.Duration `json:"-"`

	// variables are those that mcp-registry's list names. If it is nil, the list is read.
	variables []string
}

// Validate reports what is wrong with s for every client. Its messages leave
// out the values, which may be secret.
func (s Server) Validate() error {
	switch {
	case s.URL != "" && len(s.Chain) > 0:
		return errors.New("give -url or a chain, not both")
	case servesHTTP(s.Chain):
		return errors.New("a client cannot start mcp-http, which does not talk on stdio: " +
			"run it yourself, and give its address with -url")
	case s.URL == "" && len(s.Headers) > 0:
		return errors.New("-header needs -url")
	case s.URL != "" && len(s.Env) > 0:
		return errors.New("a URL has no environment: for a secret, use -header 'Authorization: Bearer ${NAME}'")
	case s.URL != "" && !strings.HasPrefix(s.URL, "${") && host(s.URL) == "":
		return errors.New("-url must be an http:// or https:// address")
	}
	for _, env := range s.Env {
		if name, _, _ := strings.Cut(env, "="); name == "" || word(name, "") != name || name[0] <= '9' {
			return errors.New("-env must be NAME or NAME=VALUE, with a NAME of letters, digits and _")
		}
	}
	seen := map[string]bool{}
	for _, header := range s.Headers {
		name, _, found := cutHeader(header)
		switch {
		case !found || !mcp.IsToken(name) || strings.ContainsAny(header, "\r\n"):
			return errors.New("-header must be one line, 'NAME: VALUE'")
		case seen[strings.ToLower(name)]:
			return fmt.Errorf("the header %s is given twice: join its values with a comma", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

// servesHTTP reports whether mcp-http is a link of the chain.
func servesHTTP(chain []string) bool {
	for i, word := range chain {
		if strings.TrimSuffix(filepath.Base(word), ".exe") == "mcp-http" && (i == 0 || chain[i-1] == "--") {
			return true
		}
	}
	return false
}

func cutHeader(header string) (name, value string, found bool) {
	name, value, found = strings.Cut(header, ":")
	return strings.TrimSpace(name), strings.TrimSpace(value), found
}

// host returns the host of an HTTP address, or "". A reference may stand for any part.
func host(address string) string {
	u, err := url.Parse(os.Expand(address, func(string) string { return "0" }))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return u.Hostname()
}

// word replaces all of s but ASCII letters, digits and extra by _.
func word(s, extra string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(extra, r) {
			return r
		}
		return '_'
	}, s)
}
