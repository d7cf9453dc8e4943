package httpd

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"mcpipe/lib/internal/textfile"
)

// Access says who may use a server. The zero value admits the programs of our
// own user that call it by a loopback name, and pages on loopback origins.
type Access struct {
	Tokens  []string // of which a request must bear one, if there are any
	Origins []string // more origins of pages, or "*"
	Hosts   []string // more names for the server
}

// AddToken adds a bearer token.
func (a *Access) AddToken(token string) error {
	token = strings.TrimSpace(token)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("a token is one word of printable ASCII")
	}
	a.Tokens = append(a.Tokens, token)
	return nil
}

// AddTokenFile adds each line of a file as a token, but for blank lines and
// those that start with #.
func (a *Access) AddTokenFile(path string) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	before := len(a.Tokens)
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := a.AddToken(line); err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	if len(a.Tokens) == before {
		return fmt.Errorf("%s holds no token; make one with: openssl rand -hex 32", path)
	}
	return nil
}

// AddOrigin admits the pages of an origin, which it spells as browsers do.
// Since "*" admits every page, tokens must have been added before it.
func (a *Access) AddOrigin(origin string) error {
	if origin == anyOrigin {
		if len(a.Tokens) == 0 {
			return fmt.Errorf("%q would let any web page use the server, so it needs a token", origin)
		}
		a.Origins = append(a.Origins, origin)
		return nil
	}
	u, err := url.Parse(strings.ToLower(origin))
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Trim(u.Path, "/") != "" || strings.Contains(u.Host, "*") {
		return fmt.Errorf("%q is not an origin such as https://app.example.com", origin)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	a.Origins = append(a.Origins, u.Scheme+"://"+strings.TrimSuffix(u.Host, defaultPort))
	return nil
}

// AddHost admits requests that call the server by this name, on any port.
func (a *Access) AddHost(host string) error {
	if host == "" || strings.ContainsAny(host, "/* ,") {
		return fmt.Errorf("%q is not a host name such as mcp.example.com", host)
	}
	a.Hosts = append(a.Hosts, hostName(host))
	return nil
}

const anyOrigin = "*"

// hostName returns the name or address in a Host header.
func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.Trim(host, "[]"))
}

// isLoopback reports whether no DNS server can point name at another machine.
func isLoopback(name string) bool {
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && addr.IsLoopback()
}
