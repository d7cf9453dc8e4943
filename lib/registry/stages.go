package registry

import (
	"cmp"
	"strings"
	"sync/atomic"

	"mcpipe/lib/era"
	"mcpipe/lib/registry/launch"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/filter"
	"mcpipe/lib/stage/reconnect"
	"mcpipe/lib/stage/rules"
)

// end returns the run's server behind its stages. A member that is a fold is
// unfolded, so that its call_tool is no way around any rule.
func (n *run) end() (rpc.End, error) {
	s, options := n.entry, n.registry.options
	n.startup = cmp.Or(s.Startup, options.Startup)
	if s.URL != "" && n.wanted {
		n.startup = max(n.startup, launch.SignInTimeout)
	}
	config := rules.Config{Only: s.Allowed, OnlyName: s.Name + ": allowedTools", Deny: s.Blocked, DenyName: s.Name + ": blockedTools"}
	judge, err := filter.New(filter.Config{Server: s.Name, Rules: config})
	if err != nil {
		return nil, err
	}
	end, err := launch.End(s, launch.Options{
		Stderr: n.stderr, MaxMessage: options.MaxMessage, Attended: n.wanted, Shell: options.Shell,
		Env: []string{lineageVariable + "=" + strings.Join(n.registry.lineage, " ")},
	})
	if err != nil {
		return nil, err
	}
	direct := func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
			n.direct.CompareAndSwap(nil, link.Server)
			return relay{link}
		})
	}
	return rpc.Chain(
		judge.Unfolded(),
		era.New(era.Options{Modern: true}),
		direct,
		reconnect.New(reconnect.Options{Report: n.noteHealth}),
		n.counted,
	).To(end), nil
}

// A relay passes everything on.
type relay struct{ *rpc.Link }

func (r relay) FromClient(m *rpc.Message) { r.Server.Send(m) }
func (r relay) FromServer(m *rpc.Message) { r.Client.Send(m) }

// noteHealth takes the reconnect stage's reports.
func (n *run) noteHealth(err error) {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	if !n.ending {
		n.setFault(err)
	}
}

// counted keeps count of the run's servers, and has each after the first listed again.
func (n *run) counted(next rpc.End) rpc.End {
	var started atomic.Bool
	return func(client rpc.Conn) (rpc.Conn, error) {
		server, err := next(rpc.Funcs{OnSend: client.Send, OnClose: func(cause error) {
			n.processes.Add(-1)
			client.Close(cause)
		}})
		if err == nil {
			n.processes.Add(1)
			if started.Swap(true) {
				go n.restarted()
			}
		}
		return server, err
	}
}

// restarted reads the lists of a server that took the place of another. It does
// not if they are being read, since a server that dies of that would never rest.
func (n *run) restarted() {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	if len(n.readings) == 0 {
		n.refreshAll(briefWait)
	}
}
