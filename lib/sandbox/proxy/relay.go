package proxy

import (
	"bufio"
	"net"
)

// Relay runs inside a sandbox, and listens at each of [Proxy.Addresses] until Close.
// It passes each connection on to a Proxy outside, which has the same hosts and
// makes every decision. Open returns a new connection to that one's HTTP proxy.
func (p *Proxy) Relay(open func() (net.Conn, error)) error {
	for _, address := range p.Addresses() {
		l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
		if err != nil {
			return err
		}
		target, isForwarded := p.forwarded[address]
		p.serve(l, func(client net.Conn) {
			outside, err := open()
			if err != nil {
				return
			}
			defer p.own(outside)()
			fromOutside := bufio.NewReader(outside)
			if isForwarded && connect(outside, fromOutside, target, nil) != nil {
				return
			}
			tunnel(client, client, outside, fromOutside)
		})
	}
	return nil
}
