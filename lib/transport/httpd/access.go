package httpd

import (
	"fmt"
	"net"
	"net/url"
	"strings"

	"mcpipe/lib/transport/httpd/auth"
)

// Access says who may use a server. The zero value admits the programs of our
// own user that call it by a loopback name, and no web page.
type Access struct {
	// If either of these is set, a request must bear a token that one of them accepts.
	Tokens *auth.Tokens
	Issuer *auth.Issuer

	Origins []string // of the web pages that are admitted, or "*"
	Hosts   []string // more names for the server
}

const anyOrigin = "*"

// NeedsToken reports whether requests must bear a token.
func (a *Access) NeedsToken() bool { return a.Tokens != nil || a.Issuer != nil }

// AddOrigin admits the pages of an origin, which it spells as browsers do.
// Since "*" admits every page, tokens must have been set before it.
func (a *Access) AddOrigin(origin string) error {
	if origin == anyOrigin {
		if !a.NeedsToken() {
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

// hostName returns the name or address in a Host header.
func hostName(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.ToLower(strings.Trim(host, "[]"))
}
