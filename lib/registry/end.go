package registry

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"mcpipe/lib/era"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/reconnect"
	"mcpipe/lib/stage/rules"
	"mcpipe/lib/transport/child"
)

// end returns the run's server behind its stages. A member that is a fold is
// unfolded, so that its call_tool is no way around any rule.
func (n *run) end() (rpc.End, error) {
	s, options := n.entry, n.registry.options
	n.stderr, n.startup = newStderr(s, options.Stderr), cmp.Or(s.Startup, options.Startup)
	config := rules.Config{Only: s.Allowed, OnlyName: s.Name + ": allowedTools", Deny: s.Blocked, DenyName: s.Name + ": blockedTools"}
	if s.Allowed != nil && len(s.Allowed) == 0 {
		config.Deny = []string{"*"}
	}
	judge, err := rules.New(config)
	if err != nil {
		return nil, err
	}
	reach := n.command
	if s.URL != "" {
		reach = n.dial
	}
	end, err := reach()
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
		fold.Unfold(judge.Stage()),
		era.New(era.Options{Modern: true}),
		direct,
		reconnect.New(reconnect.Options{Report: n.kept}),
		n.counted,
	).To(end), nil
}

// A relay passes everything on.
type relay struct{ *rpc.Link }

func (r relay) FromClient(m *rpc.Message) { r.Server.Send(m) }
func (r relay) FromServer(m *rpc.Message) { r.Client.Send(m) }

// kept takes the keep stage's reports.
func (n *run) kept(err error) {
	n.registry.mu.Lock()
	defer n.registry.mu.Unlock()
	if !n.ending {
		n.report(err)
	}
}

// counted keeps count of the run's servers, and has each after the first surveyed.
func (n *run) counted(next rpc.End) rpc.End {
	var started atomic.Bool
	return func(client rpc.Conn) (rpc.Conn, error) {
		server, err := next(rpc.Funcs{OnSend: client.Send, OnClose: func(cause error) {
			n.lives.Add(-1)
			client.Close(cause)
		}})
		if err == nil {
			n.lives.Add(1)
			if started.Swap(true) {
				go n.restarted()
			}
		}
		return server, err
	}
}

// restarted surveys a server that took the place of another. If a survey is
// what that died of, one more would start it again without end.
func (n *run) restarted() {
	n.registry.mu.Lock()
	again := n.survey == nil
	n.registry.mu.Unlock()
	if again {
		n.resurvey("")
	}
}

// command returns the end of a local member.
func (n *run) command() (rpc.End, error) {
	s := n.entry
	if _, err := os.Stat(s.Dir); err != nil && s.Dir != "" {
		return nil, fmt.Errorf(`there is no folder %s; correct its "cwd"`, s.Dir)
	}
	program := locate(s.Argv[0], s.Dir, s.Env["PATH"])
	if strings.Contains(s.Argv[0], " ") {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf(`there is no program %q; any arguments go in "args"`, s.Argv[0])
		}
	}
	c := child.Command{Argv: append([]string{program}, s.Argv[1:]...), Dir: s.Dir, Env: os.Environ(), Stderr: n.stderr, Limit: n.registry.options.MaxMessage}
	c.Env = slices.DeleteFunc(c.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(s.Unset, name)
	})
	if s.Dir != "" {
		c.Env = append(c.Env, "PWD="+s.Dir)
	}
	for name, value := range s.Env {
		c.Env = append(c.Env, name+"="+value)
	}
	c.Env = append(c.Env, lineageVariable+"="+strings.Join(n.registry.lineage, " "))
	return c.Open, nil
}

// locate finds a program from the entry's folder and on its PATH, which are not ours.
func locate(program, dir, path string) string {
	switch {
	case filepath.IsAbs(program):
		return program
	case filepath.Base(program) != program && dir != "":
		return filepath.Join(dir, program)
	}
	for _, folder := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(folder, program)); err == nil && filepath.IsAbs(found) {
			return found
		}
	}
	return program
}
