// Package origin judges where a URL leads, for code that holds credentials.
package origin

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
)

// Same reports whether two URLs have one scheme, host and port.
func Same(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// Loopback reports whether u names this machine, without asking DNS.
func Loopback(u *url.URL) bool {
	if strings.EqualFold(u.Hostname(), "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && (ip.Unmap().IsLoopback() || ip.IsUnspecified())
}

// Private reports whether what is sent to u is hidden from the network: u is
// https, or http on loopback.
func Private(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && Loopback(u)
}

// Display returns u without the parts that may hold a secret: user and query.
func Display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
