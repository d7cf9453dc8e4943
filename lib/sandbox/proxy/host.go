package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// webPorts are the ports of a Host that was given without one.
var webPorts = []uint16{80, 443}

// A Host is one entry of the allow-list: the value of a -host flag.
type Host struct {
	Name string // a lower-case ASCII name, "*." and such a name, or an IP address
	Port uint16 // 0 for 80 and 443
}

// ParseHost reads NAME[:PORT]. NAME is a host name, a wildcard such as
// *.example.com, or an IP address. An IPv6 address needs brackets before a port.
func ParseHost(text string) (Host, error) {
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL {
		authority, _, _ := strings.Cut(rest, "/")
		authority = authority[strings.LastIndex(authority, "@")+1:] // never repeat a password
		return Host{}, fmt.Errorf("want a host and not a %s:// address, as in %s", scheme, authority)
	}
	name := strings.TrimSpace(text)
	var h Host
	if before, digits, err := net.SplitHostPort(name); err == nil {
		port, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || port == 0 {
			return Host{}, errors.New("want a port from 1 to 65535 after the colon")
		}
		name, h.Port = before, uint16(port)
	}
	if address, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil && address.Zone() == "" {
		h.Name = address.Unmap().String()
		return h, nil
	}
	domain, wild := strings.CutPrefix(name, "*.")
	domain, err := idna.ToASCII(strings.ToLower(strings.TrimSuffix(domain, ".")))
	if err != nil || !isHostName(domain) {
		return Host{}, errors.New("want one NAME[:PORT], such as example.com, *.example.com or localhost:5432")
	}
	h.Name = domain
	if wild {
		h.Name = "*." + domain
	}
	return h, nil
}

// isHostName reports whether name is a DNS name in lower case (RFC 1035, section 2.3.4).
// It may not end in a number: some resolvers read "127.1" and "0x7f000001" as addresses.
func isHostName(name string) bool {
	labels := strings.Split(name, ".")
	if len(name) > 253 || slices.Contains(labels, "") {
		return false
	}
	last := labels[len(labels)-1]
	numeric := strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
	return !numeric && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// ParseHosts reads the values of -host. An error names the value that is wrong.
func ParseHosts(texts []string) ([]Host, error) {
	var hosts []Host
	for _, text := range texts {
		h, err := ParseHost(text)
		if err != nil && strings.Contains(text, "@") {
			return nil, fmt.Errorf("-host: %w", err)
		}
		if err != nil {
			return nil, fmt.Errorf("-host %q: %w", text, err)
		}
		hosts = append(hosts, h)
	}
	return hosts, nil
}

// String returns h as -host takes it.
func (h Host) String() string {
	if h.Port == 0 {
		return h.Name
	}
	return net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port)))
}

func (h Host) ports() []uint16 {
	if h.Port == 0 {
		return webPorts
	}
	return []uint16{h.Port}
}

func (h Host) isWildcard() bool { return strings.HasPrefix(h.Name, "*") }

// allows reports whether h covers target, which is one name and one port.
// A wildcard covers names at any depth below its domain, but not the domain.
func (h Host) allows(target Host) bool {
	if !slices.Contains(h.ports(), target.Port) {
		return false
	}
	if h.isWildcard() {
		return strings.HasSuffix(target.Name, h.Name[1:])
	}
	return target.Name == h.Name
}

// loopback returns the address that stands for h inside a sandbox, if h is this machine.
func (h Host) loopback() (netip.Addr, bool) {
	if isLocalhost(h.Name) && !h.isWildcard() {
		return loopback, true
	}
	address, err := netip.ParseAddr(h.Name)
	return address, err == nil && address.IsLoopback()
}

// isLocalhost reports whether name is localhost or below it, as app.localhost is (RFC 6761, section 6.3).
func isLocalhost(name string) bool { return strings.HasSuffix("."+name, ".localhost") }

// isPublic reports whether address is on the internet, and not on this machine or its local network.
func isPublic(address netip.Addr) bool {
	// RFC 6598's shared range, which Tailscale and some clouds' own services use.
	shared := netip.MustParsePrefix("100.64.0.0/10")
	address = address.Unmap()
	return address.IsGlobalUnicast() && !address.IsPrivate() && !shared.Contains(address)
}
