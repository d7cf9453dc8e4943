package era

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A downgrade is the Handler for a new client and an old server. The session
// with the server is ours, and the client's requests become calls within it.
//
// Its parts are calls (downgrade_calls.go), the server's requests for input
// (downgrade_inputs.go), the order in which calls run (downgrade_turns.go) and
// subscriptions (downgrade_listen.go).
type downgrade struct {
	*conversation
	capabilities string // the client's, as in its first request
	canAsk       bool   // those capabilities allow roots, sampling or elicitation
	initParams   string // of the handshake
	initResult   string
	serverInfo   string
	emptyResult  string // {} as a complete result of a tool, in the new era

	lastMeta atomic.Pointer[requestMeta]
	requests rpc.Calls[*call] // the client's open requests; a listen has no call

	mu          rpc.Mutex
	lastID      int64
	running     map[rpc.ID]*call // sent to the server and not answered, by our id
	suspended   map[string]*call // waiting for the client's input, by request state
	ownRequests int              // open requests of ours, such as resources/subscribe
	turns       turns
	lowestLevel int // the index in logLevels of the lowest level that a call has wanted
	level       int // the index of the level that the server has confirmed
	listens     []*listen
	subscribers map[string]int // how many listens want each resource
}

func newDowngrade(c *conversation, capabilities, initParams, initResult string) *downgrade {
	d := &downgrade{
		conversation: c,
		capabilities: capabilities,
		initParams:   initParams,
		initResult:   initResult,
		serverInfo:   raw.Get(initResult, "serverInfo"),
		lastID:       firstCallID,
		running:      map[rpc.ID]*call{},
		suspended:    map[string]*call{},
		turns:        turns{active: map[*call]struct{}{}, tried: map[target]bool{}},
		lowestLevel:  len(logLevels),
		level:        len(logLevels),
		subscribers:  map[string]int{},
	}
	d.emptyResult = mcp.Finish(mcp.CallTool, "{}", d.serverInfo)
	for _, method := range []string{mcp.ListRoots, mcp.Sample, mcp.Elicit} {
		d.canAsk = d.canAsk || checkInputRequest(method, "", capabilities) == nil
	}
	return d
}

// A requestMeta is what the downgrade reads from the _meta of a valid request.
type requestMeta struct {
	text  string
	rest  string // what an old server gets of it, or "" if nothing is left
	token rpc.ID // under which the request wants progress
	level int    // the index in logLevels of the lowest level wanted; past the end if none
}

func (d *downgrade) FromClient(m *rpc.Message) {
	if m.Kind != rpc.Request {
		d.cancel(m.Cancels())
		d.sessions.broadcast(m)
		return
	}
	// Most clients send the same _meta with every request, so the last one is kept.
	text := m.Member("_meta")
	if meta := d.lastMeta.Load(); meta != nil && meta.text == text {
		d.serve(m, meta)
		return
	}
	capabilities, err := raw.Get(text, mcp.KeyCapabilities), mcp.CheckModern(m)
	switch {
	case mcp.Version(m) == "":
		d.sessions.send("", m)
	case err != nil:
		d.Client.Send(m.Fail(err))
	case capabilities != d.capabilities && canonical(capabilities) != canonical(d.capabilities):
		d.sessions.send(canonical(capabilities), m)
	default:
		meta := readMeta(strings.Clone(text)) // a slice would keep all of the message alive
		d.lastMeta.Store(meta)
		d.serve(m, meta)
	}
}

func readMeta(text string) *requestMeta {
	level := slices.Index(logLevels, raw.String(text, mcp.KeyLogLevel))
	if level < 0 {
		level = len(logLevels)
	}
	return &requestMeta{
		text:  text,
		rest:  without(text, mcp.KeyVersion, mcp.KeyCapabilities, mcp.KeyClientInfo, mcp.KeyLogLevel),
		token: rpc.ID(raw.Get(text, "progressToken")),
		level: level,
	}
}

// sessionMethods would change the session, which does not belong to the client.
var sessionMethods = []string{mcp.Initialize, mcp.Ping, mcp.SetLevel, mcp.Subscribe, mcp.Unsubscribe}

func (d *downgrade) serve(m *rpc.Message, meta *requestMeta) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.Method == mcp.Discover:
		d.mu.Post(d.Client, m.Reply(d.discoverResult()))
	case m.Method == mcp.Listen:
		d.listen(m)
	case slices.Contains(sessionMethods, m.Method), strings.HasPrefix(m.Method, "tasks/"):
		err := rpc.Errorf(rpc.CodeMethodNotFound, "this server has no %s in protocol revision %s", m.Method, mcp.Modern)
		d.mu.Post(d.Client, m.Fail(err))
	case m.Member("requestState") != "":
		d.resume(m, meta)
	default:
		d.begin(m, meta)
	}
}

func (d *downgrade) discoverResult() string {
	return mcp.Finish(mcp.Discover, raw.Object(
		"supportedVersions", raw.Array(raw.Quote(mcp.Modern)),
		"capabilities", withoutTasks(cmp.Or(raw.Get(d.initResult, "capabilities"), "{}")),
		"instructions", raw.Get(d.initResult, "instructions")), d.serverInfo)
}

func (d *downgrade) FromServer(m *rpc.Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.Kind == rpc.Response && m.ID == "":
		diag.Debugf("dropped an error of the server: %s", m.Error)
	case m.Kind == rpc.Response:
		d.finish(m)
	case m.Kind == rpc.Request:
		d.takeInputRequest(m)
	case m.Method == rpc.MethodCancelled:
		d.dropInputRequest(m.Cancels())
	case m.Method == mcp.Progress:
		c := d.running[rpc.ID(m.Member("progressToken"))]
		if c.hasRequest() && c.meta.token != "" {
			d.notify(c, m.WithParams(raw.Set(m.Params, string(c.meta.token), "progressToken")))
		}
	case m.Method == mcp.Log:
		c := d.owner(m)
		if c.hasRequest() && slices.Index(logLevels, raw.String(m.Params, "level")) >= c.meta.level {
			d.notify(c, m)
		}
	case m.Method == mcp.ResourceUpdated, strings.HasSuffix(m.Method, "/list_changed"):
		d.notifyListens(m)
	case m.Method != mcp.ElicitationComplete:
		if c := d.owner(m); c.hasRequest() {
			d.notify(c, m)
		}
	}
}

// notify gives the client a notification that belongs to c.
func (d *downgrade) notify(c *call, m *rpc.Message) { d.mu.Post(d.Client, m.WithRelated(c.request.ID)) }

// owner returns the call that a notification belongs to, or nil. It never
// guesses, since calls may come from different clients.
func (d *downgrade) owner(m *rpc.Message) *call {
	if m.Related != "" {
		return d.running[m.Related]
	}
	var sole *call
	for _, c := range d.running {
		if d.displaced(c) {
			continue
		}
		if sole != nil {
			return nil
		}
		sole = c
	}
	return sole
}

// ask sends the server a request of our own. Done is called under the lock.
func (d *downgrade) ask(method, params string, done func(reply *rpc.Message)) {
	request := rpc.NewRequest(d.Server.NewID(), method, params)
	d.ownRequests++
	d.Gate.Defer(func() {
		d.Server.Ask(request, func(reply *rpc.Message) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.ownRequests--
			done(reply)
		})
	})
}

// sendLater sends m to the server by a task of the gate.
func (d *downgrade) sendLater(m *rpc.Message) { d.Gate.Defer(func() { d.Server.Send(m) }) }
