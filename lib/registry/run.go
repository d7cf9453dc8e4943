package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
)

// A run is one conversation with a member, from its start until it is stopped.
// It outlasts crashes, which the keep stage mends.
type run struct {
	*rpc.Peer
	registry *Registry
	member   *member
	entry    serverlist.Server
	like     string // the least params of a request in its era
	startup  time.Duration
	stderr   *stderr
	outbox   *outbox
	replies  *outbox // to its own requests
	roots    rootsWatch
	calls    rpc.Calls[struct{}] // the client's
	ctx      context.Context     // ends, with the cause, when it is stopped
	cancel   context.CancelCauseFunc
	called   chan struct{}            // closed when it becomes wanted
	gone     chan struct{}            // closed when it has hung up
	lives    atomic.Int32             // servers that are running for it
	direct   atomic.Pointer[rpc.Peer] // reaches the server with no translation

	// Guarded by the registry's lock.
	wanted  bool // it is there for calls, and not only to be listed
	greeted bool
	ending  bool
	parked  int           // calls that wait for the client's input, counted if its lifetime is bounded
	took    time.Duration // from its start to its tools
	idle    *time.Timer
	survey  *survey           // nil if none is under way
	tasks   map[string]bool   // that it has created
	aliases map[string]string // the client's name for each resource that it has subscribed to
	listens map[rpc.ID]share  // the listens of ours on the client's behalf

	questions     map[rpc.ID]rpc.ID // the client's id for each of its open requests
	questionBytes int
}

// use returns the run that takes a member's calls. The lock must be held.
func (r *Registry) use(m *member, request *rpc.Message) (*run, error) {
	if m.run != nil && !m.run.wanted && m.entry.URL != "" {
		m.run.stop(errStopped) // it was opened with no right to sign in
	}
	if m.run == nil {
		r.note(request)
		if err := r.start(m, true); err != nil {
			return nil, err
		}
	}
	r.clock++
	if m.used = r.clock; !m.run.wanted {
		m.run.wanted = true
		close(m.run.called)
	}
	return m.run, nil
}

// start gives m a run. The lock must be held.
func (r *Registry) start(m *member, wanted bool) error {
	if r.ctx.Err() != nil {
		return rpc.ErrHungUp
	}
	n := &run{
		Peer: rpc.NewPeer(nil), registry: r, member: m, entry: m.entry, like: r.like, wanted: wanted,
		called: make(chan struct{}), gone: make(chan struct{}), roots: rootsWatch{answered: make(chan struct{}, 1)},
		tasks: map[string]bool{}, aliases: map[string]string{}, listens: map[rpc.ID]share{}, questions: map[rpc.ID]rpc.ID{},
	}
	n.outbox = newOutbox(func(m *rpc.Message) { n.Send(m) }, &n.calls, r.options.MaxMessage)
	n.replies = newOutbox(nil, nil, r.options.MaxMessage)
	end, err := n.end()
	if err == nil {
		n.ctx, n.cancel = context.WithCancelCause(context.Background())
		n.Conn, err = end(rpc.Funcs{OnSend: n.fromMember, OnClose: n.hungUp})
	}
	if m.tried = true; err != nil {
		n.report(err)
		return fmt.Errorf("%s: %w", m.name, m.fault)
	}
	m.run, m.fault, r.runs[n] = n, nil, true
	r.running.Add(1)
	hello, ready := r.hello, make(chan struct{})
	n.outbox.later(func() { <-ready })
	n.beginSurvey(func() {
		defer close(ready)
		n.open(hello)
	})
	if s := n.survey; n.like != "" {
		// An old server's log reaches a new client only while one request is open, so ours go first.
		n.outbox.later(s.await)
	} else if listed := s.pending(mcp.Tools); raw.Get(hello, "capabilities", "roots") != "" {
		n.outbox.later(func() { n.awaitRoots(listed) })
	}
	return nil
}

// open greets the member in the client's name, and tells it what the client has told us.
func (n *run) open(hello string) {
	r := n.registry
	method, params := mcp.Initialize, hello
	if n.like != "" {
		method, params = mcp.Discover, n.like
	} else if hello == "" {
		params = raw.Object("protocolVersion", raw.Quote(mcp.LatestOld), "capabilities", "{}", "clientInfo", raw.Marshal(r.options.Info))
	}
	greeting, err := n.Call(n.ctx, method, params)
	told := factsOf(greeting)
	if slices.Contains(r.lineage, raw.String(told.ServerInfo, listKey)) {
		err = serverlist.ErrSelf
	} else if len(greeting) > maxGreeting {
		err = fmt.Errorf("its answer to %s is over the limit of %d MiB", method, maxGreeting>>20)
	}
	if err != nil {
		n.fail(err)
		return
	}
	n.update(func(c *catalog) {
		if c.ServerInfo != told.ServerInfo {
			c.Era = eraUnknown
		}
		c.Capabilities, c.ServerInfo, c.Instructions = told.Capabilities, told.ServerInfo, told.Instructions
		n.greeted = true
	})
	if n.like == "" {
		n.Send(rpc.NewNotification(mcp.Initialized, ""))
		n.setLevel()
		return
	}
	changes := mcp.Subscription{Methods: []string{mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged}}
	if strings.Contains(told.Capabilities, "listChanged") {
		n.tell(n.NewID(), mcp.Listen, raw.Set(n.like, changes.Filter(), "notifications"))
	}
}

func (n *run) setLevel() {
	n.registry.mu.Lock()
	level, logs := n.registry.level, n.member.catalog.offers("logging")
	n.registry.mu.Unlock()
	if level != "" && logs {
		n.tell(n.NewID(), mcp.SetLevel, level)
	}
}

// tell sends a request of our own whose answer nobody waits for.
func (n *run) tell(id rpc.ID, method, params string) {
	n.Ask(rpc.NewRequest(id, method, params), func(reply *rpc.Message) {
		if err := reply.Err(); err != nil {
			diag.Debugf("%s: %s: %v", n.member.name, method, err)
		}
	})
}

// refuse fails an open call that the outbox would not take, if it would not.
func (n *run) refuse(m *rpc.Message, err error) {
	if err != nil {
		n.answered(m.Fail(fmt.Errorf("%s: %w", n.member.name, err)))
	}
}

func (n *run) fromMember(m *rpc.Message) {
	n.outbox.heard()
	switch r := n.registry; {
	case n.Claim(m), m.Method == mcp.Acknowledged:
	case m.Kind == rpc.Response:
		n.answered(m)
	case m.Kind == rpc.Request && m.Method == mcp.Ping:
		n.Send(m.Reply("{}"))
	case m.Kind == rpc.Request:
		n.roots.noteQuestion(m)
		r.ask(n, m)
	case m.Cancels() != "":
		r.unask(n, m.Cancels())
	case m.Method == mcp.ResourceUpdated:
		n.updated(m)
	case strings.HasSuffix(m.Method, "/list_changed"):
		n.resurvey(m.Method)
	default:
		r.client.Send(m)
	}
}

// answered passes on the response to a request of the client.
func (n *run) answered(reply *rpc.Message) {
	r := n.registry
	r.mu.Lock()
	call, open := n.calls.Take(reply.ID)
	if open {
		reply = n.noteAnswer(call.Request, reply)
	}
	r.mu.Unlock()
	if open {
		r.client.Send(reply)
	}
}

// maxTaskResult spares a search of results too large to be the handle of a task.
const maxTaskResult = 64 << 10

// noteAnswer returns reply as the client is to see it. The lock must be held.
func (n *run) noteAnswer(request, reply *rpc.Message) *rpc.Message {
	if request.Method != mcp.CallTool {
		reply = n.noteResource(request, reply)
	} else if len(reply.Result) < maxTaskResult && strings.Contains(reply.Result, "taskId") {
		if task := cmp.Or(raw.String(reply.Result, "taskId"), raw.String(reply.Result, "task", "taskId")); task != "" {
			n.tasks[strings.Clone(task)] = true
		}
	}
	if _, bounded := n.member.lifetime(); bounded {
		if raw.Get(request.Params, "requestState") != "" {
			n.parked = max(0, n.parked-1)
		}
		if raw.Get(reply.Result, "requestState") != "" {
			n.parked++
		}
		n.rest()
	}
	return reply
}
