package registry

import (
	"cmp"
	"slices"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A session is what the client has told us, and each member is told when it starts.
type session struct {
	hello   string // the params of its handshake, if it made one
	like    string // else the least params of a request of its own
	level   string // the params of its logging/setLevel
	listens []mcp.Subscription
	waiting []*rpc.Message // listens that are not yet acknowledged
}

// note learns the client's era from a request, if there is one, that may start members.
func (s *session) note(request *rpc.Message) {
	if s.hello == "" && request != nil {
		s.like = mcp.ParamsLike(request)
	}
}

func (r *Registry) fromClient(m *rpc.Message) {
	switch m.Kind {
	case rpc.Request:
		if err := r.route(m); err != nil {
			r.client.Send(m.Fail(err))
		}
	case rpc.Response:
		r.passAnswer(m)
	default:
		r.notified(m)
	}
}

// route sees to a request's answer, unless it returns the error to answer with.
func (r *Registry) route(m *rpc.Message) error {
	switch m.Method {
	case mcp.CallTool:
		return r.routeByName(m, mcp.Tools, "name")
	case mcp.GetPrompt:
		return r.routeByName(m, mcp.Prompts, "name")
	case mcp.Complete:
		if raw.String(m.Params, "ref", "type") == "ref/prompt" {
			return r.routeByName(m, mcp.Prompts, "ref", "name")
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
	case strings.HasPrefix(m.Method, "tasks/"):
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

// routeByName takes a request that names an entry of list, at a path in its params.
func (r *Registry) routeByName(m *rpc.Message, list mcp.List, path ...string) error {
	name := raw.String(m.Member(path[0]), path[1:]...)
	if list.Method == mcp.ListTools && !strings.Contains(name, separator) {
		return r.callFixed(m, name)
	}
	run, it, err := r.admit(m, list, name)
	switch {
	case err != nil:
		return err
	case it != nil:
		run.refuse(m, run.outbox.pass(m.WithParams(raw.Set(m.Params, it.original, path...))))
	default:
		path := slices.Clone(path) // so that the usual case allocates none
		run.refuse(m, run.outbox.hold(m, func() { run.sendOnceListed(m, list, path) }))
	}
	return nil
}

// admit opens a call on the member that a name belongs to. The item is nil if its catalog lacks it so far.
func (r *Registry) admit(m *rpc.Message, list mcp.List, name string) (*run, *item, error) {
	prefix, _, _ := strings.Cut(name, separator)
	r.mu.Lock()
	defer r.mu.Unlock()
	member := r.byPrefix[prefix]
	if member == nil {
		r.mu.Unlock()
		r.reload()
		r.mu.Lock()
		if member = r.byPrefix[prefix]; member == nil {
			return nil, nil, cmp.Or(r.whySkipped(prefix), unknownName(list, name))
		}
	}
	it := member.catalog.find(list, name)
	if it == nil && member.fresh && member.run == nil {
		return nil, nil, unknownName(list, name)
	}
	run, err := r.use(member, m)
	if err != nil {
		return nil, nil, err
	}
	return run, it, run.calls.Add(m, struct{}{})
}

// sendOnceListed passes on an open call if its name is there when the list is up to date.
func (n *run) sendOnceListed(m *rpc.Message, list mcp.List, path []string) {
	mu, name := &n.registry.mu, raw.String(m.Params, path...)
	mu.Lock()
	if listed := n.survey.pending(list); listed != nil {
		mu.Unlock()
		<-listed
		mu.Lock()
	}
	it := n.member.catalog.find(list, name)
	mu.Unlock()
	switch call, _ := n.calls.Get(m.ID); {
	case call.Request != m || n.ctx.Err() != nil: // it was cancelled, or fails with the run
	case it == nil:
		n.answered(m.Fail(unknownName(list, name)))
	default:
		n.Send(m.WithParams(raw.Set(m.Params, it.original, path...)))
	}
}

// forward gives a request to a member, which is started if need be. The lock must be held.
func (r *Registry) forward(m *member, request *rpc.Message) error {
	run, err := r.use(m, request)
	if err == nil {
		err = run.calls.Add(request, struct{}{})
	}
	if err == nil {
		r.mu.After(func() { run.refuse(request, run.outbox.pass(run.withOwnURI(request))) })
	}
	return err
}

func (r *Registry) routeTask(m *rpc.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	task := raw.String(m.Member("taskId"))
	owners := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return m.run == nil || !m.run.tasks[task] })
	switch len(owners) {
	case 0:
		return rpc.Errorf(rpc.CodeInvalidParams, "unknown task %.200q", task)
	case 1:
		return r.forward(owners[0], m)
	}
	return rpc.Errorf(rpc.CodeInvalidParams, "both %s and %s have a task %.200q; deactivate_server stops one", owners[0].name, owners[1].name, task)
}

func (r *Registry) notified(m *rpc.Message) {
	if m.Method == mcp.Progress {
		r.passProgress(m)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	id := m.Cancels()
	for run := range r.runs {
		if _, open := run.calls.Take(id); open || m.Method != rpc.MethodCancelled && m.Method != mcp.Initialized {
			run.outbox.later(func() { run.Send(m) })
			run.rest()
		}
	}
	r.endListen(id)
}

func (r *Registry) setLevel(m *rpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.level = m.Params
	for run := range r.runs {
		run.outbox.later(run.setLevel)
	}
	r.mu.Post(r.client, m.Reply("{}"))
}
