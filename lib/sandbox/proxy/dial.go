package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"
)

const dialTimeout = 30 * time.Second

// usersProxy returns the function that picks the user's own proxy for a URL, or nil for none.
func usersProxy() (func(*url.URL) (*url.URL, error), error) {
	config := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	config.HTTPProxy = cmp.Or(config.HTTPProxy, all)
	config.HTTPSProxy = cmp.Or(config.HTTPSProxy, all)
	for _, setting := range []string{config.HTTPProxy, config.HTTPSProxy} {
		scheme, _, found := strings.Cut(strings.ToLower(setting), "://")
		if found && !slices.Contains([]string{"http", "socks5", "socks5h"}, scheme) {
			const format = "-host cannot go through your %s:// proxy: " +
				"set HTTP_PROXY and HTTPS_PROXY to an http:// or socks5:// one"
			return nil, fmt.Errorf(format, scheme)
		}
	}
	return config.ProxyFunc(), nil
}

// dial opens a connection for a request to target, or returns a [Refusal].
// If the connection leads to the user's HTTP proxy, via is that proxy.
func (p *Proxy) dial(scheme string, target Host) (conn net.Conn, via *url.URL, err error) {
	if !slices.ContainsFunc(p.hosts, func(h Host) bool { return h.allows(target) }) {
		return nil, nil, Refusal{Host: target}
	}
	via, err = p.upstream(&url.URL{Scheme: scheme, Host: target.String()})
	if err != nil {
		return nil, nil, err
	}
	if via == nil || isLocalhost(target.Name) {
		conn, err = p.dialDirect(target)
		return conn, nil, err
	}
	if err := p.checkName(target); err != nil {
		return nil, nil, err
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	if via.Scheme == "http" {
		conn, err = dialer.DialContext(p.ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
		return conn, via, err
	}
	throughSOCKS, err := socks.FromURL(via, dialer)
	if err != nil {
		return nil, nil, err
	}
	conn, err = throughSOCKS.Dial("tcp", target.String())
	return conn, nil, err
}

// dialDirect connects to target. Each address is checked as it is about to be used,
// so a name cannot resolve to one address for the check and another for the connection.
func (p *Proxy) dialDirect(target Host) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Resolver: p.resolver}
	dialer.Control = func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return p.checkAddress(target, resolved.Addr())
	}
	address := target
	if isLocalhost(target.Name) {
		address.Name = "localhost" // few resolvers know the names below it
	}
	return dialer.DialContext(p.ctx, "tcp", address.String())
}

// checkName checks the addresses of a target that the user's proxy will resolve again.
// A name that does not resolve here passes: on many networks only the proxy has DNS.
func (p *Proxy) checkName(target Host) error {
	if p.named(target) {
		return nil
	}
	addresses, _ := p.resolver.LookupNetIP(p.ctx, "ip", target.Name)
	var refusals []error
	for _, address := range addresses {
		refusals = append(refusals, p.checkAddress(target, address))
	}
	return errors.Join(refusals...)
}

// checkAddress refuses a private address that only a wildcard leads to.
// Whoever can make a name under that wildcard could point it at the user's own network.
func (p *Proxy) checkAddress(target Host, address netip.Addr) error {
	if isPublic(address) || p.named(target) || p.named(Host{address.Unmap().String(), target.Port}) {
		return nil
	}
	return Refusal{Host: target, Private: true}
}

// named reports whether the user gave target by its exact name.
func (p *Proxy) named(target Host) bool {
	return slices.ContainsFunc(p.hosts, func(h Host) bool { return !h.isWildcard() && h.allows(target) })
}
