package registry

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/registry/serverlist"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/filter"
)

// A run is one conversation with a member, from its start until it is stopped.
// It outlasts crashes, since the reconnect stage starts the server again.
type run struct {
	*rpc.Peer
	registry *Registry
	member   *member
	entry    serverlist.Server
	startup  time.Duration
	stderr   *stderr
	filter   *filter.Filter
	outbox   *outbox
	replies  *outbox // to its own requests
	roots    rootsWatch
	calls    rpc.Calls[struct{}] // the client's
	ctx      context.Context     // ends, with the cause, when it is stopped
	cancel   context.CancelCauseFunc

	called chan struct{} // closed when it becomes wanted
	opened chan struct{} // closed when it has been greeted, or that has failed
	listed chan struct{} // closed when its first lists are read and cached
	gone   chan struct{} // closed when it has hung up

	processes   atomic.Int32             // servers that are running for it
	hasCommands atomic.Bool              // see [run.noteCommands]
	direct      atomic.Pointer[rpc.Peer] // reaches the server with no translation

	// The rest is guarded by the registry's lock.
	baseParams string // see [clientState]
	wanted     bool   // it is there for calls, and not only to be listed
	greeted    bool
	starting   bool // the server that runs now has not listed its tools yet
	ending     bool
	began      time.Time
	took       time.Duration // from its start to its tools
	deadline   *time.Timer   // for its tools
	idle       *time.Timer

	readings map[string]*reading // that are under way, by method
	unread   map[string]bool     // the methods of its first lists, until they are read
	readsAll bool                // those are all of its lists
	toolsErr error               // why its tools could not be read, the last time

	parked  int               // calls that wait for the client's input, counted if its lifetime is bounded
	tasks   map[string]bool   // that it has created
	aliases map[string]string // the client's URI for each resource that it has subscribed to
	listens map[rpc.ID]subListen

	requests     map[rpc.ID]rpc.ID // the client's id for each of its open requests
	requestBytes int
}

func newRun(r *Registry, m *member, wanted bool) *run {
	n := &run{
		Peer: rpc.NewPeer(nil), registry: r, member: m, entry: m.entry,
		baseParams: r.baseParams, wanted: wanted, starting: true,
		stderr: newStderr(m.entry, r.options.Stderr), roots: rootsWatch{answered: make(chan struct{}, 1)},
		called: make(chan struct{}), opened: make(chan struct{}), listed: make(chan struct{}), gone: make(chan struct{}),
		readings: map[string]*reading{}, unread: map[string]bool{}, tasks: map[string]bool{},
		aliases: map[string]string{}, listens: map[rpc.ID]subListen{}, requests: map[rpc.ID]rpc.ID{},
	}
	n.outbox = newOutbox(n.Send, &n.calls, r.options.MaxMessage)
	n.replies = newOutbox(nil, nil, r.options.MaxMessage)
	return n
}

func (n *run) setLevel() {
	n.registry.mu.Lock()
	level, logs := n.registry.logLevel, n.member.catalog.offers("logging")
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

// pass sends an open call, after any that are queued.
func (n *run) pass(m *rpc.Message) { n.refuse(m, n.outbox.pass(m)) }

// refuse fails an open call if err, which is the outbox's, is not nil.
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
		n.roots.noteRequest(m)
		r.passRequest(n, m)
	case m.Cancels() != "":
		r.withdrawRequest(n, m.Cancels())
	case m.Method == mcp.ResourceUpdated:
		n.updated(m)
	case strings.HasSuffix(m.Method, "/list_changed"):
		n.listChanged(m.Method)
	case m.Method == taskChanged:
		n.passOnListen(m)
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

// noteAnswer returns reply as the client is to see it. The lock must be held.
func (n *run) noteAnswer(request, reply *rpc.Message) *rpc.Message {
	if request.Method != mcp.CallTool {
		reply = n.noteResource(request, reply)
	} else if task := taskOf(reply); task != "" {
		n.noteTask(task)
	}
	if _, bounded := n.lifetime(); bounded {
		if request.Member("requestState") != "" {
			n.parked = max(0, n.parked-1)
		}
		if reply.Member("requestState") != "" {
			n.parked++
		}
		n.stopIfIdle()
	}
	return reply
}
