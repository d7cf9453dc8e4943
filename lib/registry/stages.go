package registry

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"mcpipe/lib/app/flags"
	"mcpipe/lib/era"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/registry/launch"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/filter"
	"mcpipe/lib/stage/limit"
	"mcpipe/lib/stage/reconnect"
	"mcpipe/lib/stage/rules"
	"mcpipe/lib/transport/child"
)

// end returns the run's server behind its stages. A member that is a fold is
// unfolded, so that its call_tool is no way around any rule.
func (n *run) end() (rpc.End, error) {
	s, options := n.entry, n.registry.options
	n.startup = cmp.Or(s.Startup, options.Startup)
	if s.URL != "" && n.wanted {
		n.startup = max(n.startup, launch.SignInTimeout)
	}
	var err error
	n.filter, err = n.registry.newFilter(s)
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
		n.filter.Unfolded(n.noteCommands),
		era.New(era.Options{Modern: true}),
		direct,
		reconnect.New(reconnect.Options{Report: n.noteHealth}),
		n.counted,
	).To(end), nil
}

// newFilter returns the rules and the other stages that an entry asks for.
func (r *Registry) newFilter(s serverlist.Server) (*filter.Filter, error) {
	var maxOutput flags.Bytes
	if err := maxOutput.Set(cmp.Or(s.Stages.MaxOutput, "0")); err != nil {
		return nil, fmt.Errorf(`its "maxOutput": %w`, err)
	}
	config := filter.Config{
		Server: s.Name, Audit: r.options.Audit, Pin: s.Stages.Pin, Dir: s.Dir, Wait: r.options.Limits.Timeout,
		Limits: limit.Options{MaxOutput: int(maxOutput), Store: r.options.Limits.Store},
		Rules: rules.Config{
			Only: s.Allowed, OnlyName: s.Name + ": allowedTools",
			Deny: s.Blocked, DenyName: s.Name + ": blockedTools",
			Ask: s.Stages.Ask, AskName: s.Name + ": ask",
		},
	}
	if s.Stages.Check != "" {
		config.Check = []string{s.Stages.Check}
	}
	return filter.New(config)
}

// protect keeps the files that govern the servers, or hold their secrets, from all of their sandboxes.
func (r *Registry) protect(list *serverlist.List) {
	errs := []error{child.Hide(list.Sources...)}
	for _, s := range list.Servers {
		if s.Stages.Pin == "" && s.Stages.Check == "" {
			continue
		}
		errs = append(errs, child.Protect(s.Stages.Pin))
		if f, err := r.newFilter(s); err == nil { // else the member fails as it starts
			errs = append(errs, child.Protect(f.Files()...))
		}
	}
	if err := errors.Join(errs...); err != nil {
		diag.Printf("%v", err)
	}
}

// refuseUnlisted audits a request for a name that the member does not list. If
// that is because its pins withhold the tool, it returns why.
func (n *run) refuseUnlisted(m *rpc.Message, list mcp.List) (withheld error) {
	name := nameIn(m)
	_, own, _ := strings.Cut(name, separator)
	for tool, why := range n.filter.Withheld() {
		if list == mcp.Tools && publicNames(n.member.prefix, []string{tool})[0] == name {
			own, withheld = tool, why
		}
	}
	n.registry.options.Audit.Refuse(n.member.name, withName(m, own), cmp.Or(withheld, unknownName(list, name)))
	return withheld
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
