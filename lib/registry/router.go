package registry

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

func (r *Registry) fromClient(m *rpc.Message) {
	switch m.Kind {
	case rpc.Request:
		r.identify(m)
		if err := r.route(m); err != nil {
			r.client.Send(m.Fail(err))
		}
	case rpc.Response:
		r.passAnswer(m)
	default:
		r.passNotification(m)
	}
}

// route sees to a request's answer, unless it returns the error to answer with.
func (r *Registry) route(m *rpc.Message) error {
	switch m.Method {
	case mcp.CallTool:
		return r.routeByName(m, mcp.Tools)
	case mcp.GetPrompt:
		return r.routeByName(m, mcp.Prompts)
	case mcp.Complete:
		if raw.String(m.Params, "ref", "type") == "ref/prompt" {
			return r.routeByName(m, mcp.Prompts)
		}
		return r.routeByURI(m)
	case mcp.ReadResource, mcp.Subscribe, mcp.Unsubscribe:
		return r.routeByURI(m)
	}
	if err := checkEra(m); err != nil {
		return err
	}
	switch list, isList := mcp.ListOf(m.Method); {
	case isList:
		go r.serveList(m, list)
	case m.Method == mcp.Initialize:
		r.greet(m)
	case m.Method == mcp.Discover:
		return r.discover(m)
	case m.Method == mcp.Listen:
		r.listen(m)
	case m.Method == mcp.Ping && mcp.Version(m) == "":
		r.client.Send(m.Reply("{}"))
	case m.Method == mcp.SetLevel && mcp.Version(m) == "":
		r.setLevel(m)
	case m.Method == taskList.Method && mcp.Version(m) == "":
		go r.listTasks(m)
	case strings.HasPrefix(m.Method, "tasks/") && m.Method != taskList.Method:
		return r.routeTask(m)
	default:
		return rpc.Errorf(rpc.CodeMethodNotFound, "unknown method %q", m.Method)
	}
	return nil
}

// checkEra refuses a request that states a revision which we lack.
func checkEra(m *rpc.Message) error {
	if err := mcp.CheckModern(m); err != nil && mcp.Version(m) != "" {
		return err
	}
	return nil
}

func unknownName(list mcp.List, name string) error {
	if list == mcp.Tools {
		return rpc.Errorf(rpc.CodeInvalidParams, "unknown tool %.200q; search_tools finds those that exist", name)
	}
	return rpc.Errorf(rpc.CodeInvalidParams, "unknown prompt %.200q; prompts/list names those that exist", name)
}

// nameIn returns the name of the tool or prompt that a request is about.
func nameIn(m *rpc.Message) string {
	if m.Method == mcp.Complete {
		return raw.String(m.Member("ref"), "name")
	}
	return raw.String(m.Member("name"))
}

// withName returns a request with another name.
func withName(m *rpc.Message, name string) *rpc.Message {
	if m.Method == mcp.Complete {
		return m.WithParams(raw.Set(m.Params, raw.Quote(name), "ref", "name"))
	}
	return m.WithString("name", name)
}

// routeByName takes a request that names an entry of list.
//
// The cache never decides alone. A request that starts a server waits for what
// that server lists now. So does a name that the running server has not listed.
func (r *Registry) routeByName(m *rpc.Message, list mcp.List) error {
	name := nameIn(m)
	prefix, _, ok := strings.Cut(name, separator)
	if !ok && list.Method == mcp.ListTools {
		return r.callFixed(m, name)
	}
	r.mu.Lock()
	run, err := r.admit(m, prefix)
	if run == nil || err != nil {
		r.mu.Unlock()
		err = cmp.Or(err, unknownName(list, name))
		r.options.Audit.Refuse("", m, err)
		return err
	}
	if !run.starting && run.processes.Load() == 0 { // it has crashed, and may have been upgraded since
		run.starting = true
		run.refreshAll(0)
	}
	starting := run.starting
	it, err := run.resolve(run.member.catalog, list, name)
	if it == nil && !starting {
		run.refresh(list, 0)
	}
	r.mu.Unlock()

	switch {
	case starting: // these calls keep their order
		run.refuse(m, run.outbox.hold(m, func() { run.sendOnceListed(m, list, run.outbox.send) }))
	case it == nil: // this one holds up no other
		go run.sendOnceListed(m, list, run.pass)
	case err != nil:
		run.answered(m.Fail(err))
	default:
		run.pass(withName(m, raw.String(it.original)))
	}
	return nil
}

// admit opens a call on the member with this prefix. The run is nil if there is
// no such member. The lock must be held, and may be released for a while.
func (r *Registry) admit(m *rpc.Message, prefix string) (*run, error) {
	member := r.byPrefix[prefix]
	if member == nil {
		r.mu.Unlock()
		r.reload()
		r.mu.Lock()
		member = r.byPrefix[prefix]
	}
	if member == nil {
		return nil, r.whySkipped(prefix)
	}
	run, err := r.use(member, m)
	if err != nil {
		return nil, err
	}
	return run, run.calls.Add(m, struct{}{})
}

// resolve returns the entry for a name in c, which is the member's, or nil if it has none.
// The error says why that entry may not be used. The lock must be held.
func (n *run) resolve(c *catalog, list mcp.List, name string) (*item, error) {
	m := n.member
	it := c.find(list, name)
	if it == nil || m.judged == nil || list.Method != mcp.ListTools {
		return it, nil
	}
	// Rules before us have let the call through, going by the definitions that we gave them.
	if n.toolsErr != nil {
		return it, fmt.Errorf("%s: the rules need its tools: %w", m.name, n.toolsErr)
	}
	if m.judged != c {
		if judged := m.judged.find(list, name); judged != nil && judged.definition != it.definition {
			return it, fold.ErrChanged
		}
	}
	return it, nil
}

// sendOnceListed sends an open call, if its name is there when the list is up to date.
func (n *run) sendOnceListed(m *rpc.Message, list mcp.List, send func(*rpc.Message)) {
	mu := &n.registry.mu
	mu.Lock()
	var early *catalog
	if reading := n.readings[list.Method]; reading != nil {
		mu.Unlock()
		early = reading.awaitEntry(context.Background(), func(c *catalog) bool { return c.find(list, nameIn(m)) != nil })
		mu.Lock()
	}
	it, err := n.resolve(cmp.Or(early, n.member.catalog), list, nameIn(m))
	mu.Unlock()
	switch call, _ := n.calls.Get(m.ID); {
	case call.Request != m || n.ctx.Err() != nil: // it was cancelled, or it fails with the run
	case it == nil:
		n.answered(m.Fail(cmp.Or(n.refuseUnlisted(m, list), unknownName(list, nameIn(m)))))
	case err != nil:
		n.answered(m.Fail(err))
	default:
		send(withName(m, raw.String(it.original)))
	}
}

// forward gives a request to a member, which is started if need be. The lock must be held.
func (r *Registry) forward(m *member, request *rpc.Message) error {
	run, err := r.use(m, request)
	if err != nil {
		return err
	}
	if err := run.calls.Add(request, struct{}{}); err != nil {
		return err
	}
	r.mu.After(func() { run.pass(run.withOwnURI(request)) })
	return nil
}

// passNotification gives a cancellation to the member that has the call, and most others to all that run.
func (r *Registry) passNotification(m *rpc.Message) {
	switch m.Method {
	case mcp.Initialized:
		return
	case mcp.Progress:
		r.passProgress(m)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	id := m.Cancels()
	for run := range r.allRuns {
		if _, open := run.calls.Take(id); open || m.Method != rpc.MethodCancelled {
			run.outbox.later(func() { run.Send(m) })
			run.stopIfIdle()
		}
	}
	r.endListen(id)
}

func (r *Registry) setLevel(m *rpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logLevel = m.Params
	for run := range r.allRuns {
		run.outbox.later(run.setLevel)
	}
	r.mu.Post(r.client, m.Reply("{}"))
}
