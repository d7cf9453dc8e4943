// Package proxy lets a sandbox that has no network reach a list of hosts.
//
// The sandbox has only a loopback interface of its own. Its owner opens a listener
// in there for each of [Proxy.Addresses], and gives them to [Proxy.Serve], which
// runs outside. One listener is an HTTP proxy, to which [Proxy.Env] points programs.
// Each of the others carries one port of this machine's loopback as plain TCP.
// A program that ignores the proxy has no route, and so reaches nothing.
// Where listeners cannot be handed out, as from a container, [Proxy.Relay] runs inside.
//
// TLS is never opened. The package reads request heads with net/textproto, because
// linking net/http would add megabytes to every sandbox, with or without hosts.
//
// Start reading at [Proxy]. dial.go decides what is allowed, and http.go speaks HTTP.
package proxy

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
)

const (
	// firstPort is where the HTTP proxy listens, unless that port is forwarded.
	// It lies above the range from which Linux picks a free port.
	firstPort = 61080
	// maxConnections is how many are served at once on a listener. More wait their turn.
	maxConnections = 1024
	// maxLogged is how many different refusals are logged.
	maxLogged = 100
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// A Proxy serves the connections of one sandbox. It is safe for concurrent use.
type Proxy struct {
	hosts     []Host
	address   netip.AddrPort          // of the HTTP proxy, inside the sandbox
	forwarded map[netip.AddrPort]Host // by their address inside the sandbox
	upstream  func(*url.URL) (*url.URL, error)
	resolver  *net.Resolver // nil, except in tests
	refused   func(Refusal)

	ctx  context.Context // ends at Close
	stop context.CancelFunc

	mu     sync.Mutex
	logged map[Refusal]bool
}

// New returns a Proxy that allows hosts. It goes through the user's own proxy,
// if our environment names one.
//
// Each different refusal is logged once. If refused is not nil, it is also called
// for every refusal, from any goroutine, before the client is answered.
func New(hosts []Host, refused func(Refusal)) (*Proxy, error) {
	upstream, err := usersProxy()
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		hosts: hosts, upstream: upstream, refused: refused,
		forwarded: map[netip.AddrPort]Host{}, logged: map[Refusal]bool{},
	}
	for _, h := range hosts {
		if address, ok := h.loopback(); ok {
			for _, port := range h.ports() {
				p.forwarded[netip.AddrPortFrom(address, port)] = Host{h.Name, port}
			}
		}
	}
	p.address = netip.AddrPortFrom(loopback, firstPort)
	for p.forwarded[p.address] != (Host{}) {
		p.address = netip.AddrPortFrom(loopback, p.address.Port()+1)
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p, nil
}

// Addresses returns where to listen for TCP inside the sandbox. The first is the HTTP proxy.
func (p *Proxy) Addresses() []netip.AddrPort {
	forwarded := slices.SortedFunc(maps.Keys(p.forwarded), netip.AddrPort.Compare)
	return append([]netip.AddrPort{p.address}, forwarded...)
}

// Env returns the variables, as NAME=VALUE, that make programs in the sandbox use the proxy.
func (p *Proxy) Env() []string {
	var env []string
	for _, name := range []string{
		"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy",
		"YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", // Yarn 2 and later read no others
	} {
		env = append(env, name+"=http://"+p.address.String())
	}
	const direct = "localhost,127.0.0.1,::1" // the sandbox's own loopback
	const java = "-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]d -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]d"
	return append(env,
		"NO_PROXY="+direct,
		"no_proxy="+direct,
		"NODE_USE_ENV_PROXY=1", // without it, Node ignores the variables above
		"JAVA_TOOL_OPTIONS="+fmt.Sprintf(java, p.address.Addr(), p.address.Port()),
	)
}

// Serve serves l in the background until Close, which closes it. A listener at a
// forwarded address carries that port. Any other is served as the HTTP proxy.
func (p *Proxy) Serve(l net.Listener) {
	handle := p.serveHTTP
	address, _ := netip.ParseAddrPort(l.Addr().String())
	if target, ok := p.forwarded[address]; ok {
		handle = func(client net.Conn) { p.forward(client, target) }
	}
	p.serve(l, handle)
}

func (p *Proxy) serve(l net.Listener, handle func(net.Conn)) {
	context.AfterFunc(p.ctx, func() { l.Close() })
	go p.accept(l, handle)
}

// Close ends every listener and connection. It does nothing to a nil Proxy.
func (p *Proxy) Close() {
	if p != nil {
		p.stop()
	}
}

func (p *Proxy) accept(l net.Listener, handle func(net.Conn)) {
	open := make(chan struct{}, maxConnections)
	for p.ctx.Err() == nil {
		client, err := l.Accept()
		if err != nil {
			time.Sleep(50 * time.Millisecond) // we are closing, or out of file descriptors for now
			continue
		}
		open <- struct{}{}
		go func() {
			defer p.own(client)()
			handle(client)
			<-open
		}()
	}
}

// own has conn closed at Close. It returns a function that closes it sooner.
func (p *Proxy) own(conn net.Conn) (closeNow func()) {
	cancel := context.AfterFunc(p.ctx, func() { conn.Close() })
	return func() {
		cancel()
		conn.Close()
	}
}

// forward connects client to a port of this machine.
func (p *Proxy) forward(client net.Conn, target Host) {
	server, err := p.dialDirect(target)
	if err != nil {
		diag.Debugf("-host %s: %v", target, err)
		return
	}
	defer p.own(server)()
	tunnel(client, client, server, server)
}

// tunnel copies bytes both ways until both directions have ended.
// The readers stand for the connections, and may hold bytes that were read ahead.
func tunnel(client net.Conn, fromClient io.Reader, server net.Conn, fromServer io.Reader) {
	var sending sync.WaitGroup
	sending.Go(func() { relay(server, fromClient) })
	relay(client, fromServer)
	sending.Wait()
}

// relay copies one direction. It passes a clean end on as a half-close, since the
// other direction may have more to say.
func relay(to net.Conn, from io.Reader) {
	if _, err := io.Copy(to, from); err != nil {
		to.Close()
		return
	}
	closeWrite(to)
}

// closeWrite tells the peer that no more will be sent. For a multiplexed stream, Close does that.
func closeWrite(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite() // it fails only if the peer has gone
		return
	}
	conn.Close()
}

func (p *Proxy) report(r Refusal) {
	p.mu.Lock()
	first := !p.logged[r] && len(p.logged) < maxLogged
	if first {
		p.logged[r] = true
	}
	p.mu.Unlock()
	if first {
		diag.Printf("%v", r)
	}
	if p.refused != nil {
		p.refused(r)
	}
}
