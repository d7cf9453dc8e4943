package era

import (
	"cmp"
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// An upgrade is the Handler for an old client and a new server. It holds what
// the old era keeps in a session, and puts that into each request.
type upgrade struct {
	*rpc.Link
	discovered string // the result of server/discover
	calls      rpc.Calls[*rounds]

	mu       rpc.Mutex
	revision string            // the client's
	meta     string            // the session, as the _meta of a request
	params   string            // params that hold only that _meta
	retries  map[rpc.ID]rpc.ID // the client's id for each round that is open under one of ours
	listener listener
}

func newUpgrade(link *rpc.Link, initParams string) *upgrade {
	u := &upgrade{Link: link, retries: map[rpc.ID]rpc.ID{}}
	u.setSession(initParams)
	return u
}

// setSession takes the params of the client's handshake.
func (u *upgrade) setSession(initParams string) {
	u.revision = mcp.Negotiate(raw.String(initParams, "protocolVersion"))
	capabilities := withoutTasks(raw.Delete(raw.Get(initParams, "capabilities"), "roots", "listChanged"))
	u.setMeta(raw.Get(mcp.Stamp("", cmp.Or(capabilities, "{}"), raw.Get(initParams, "clientInfo")), "_meta"))
}

func (u *upgrade) setMeta(meta string) { u.meta, u.params = meta, raw.Object("_meta", meta) }

// stamp returns params with the session in their _meta.
func (u *upgrade) stamp(params string) string {
	meta := raw.Get(params, "_meta")
	if meta == "" {
		return raw.Set(params, u.meta, "_meta")
	}
	for key, value := range raw.Members(u.meta) {
		meta = raw.Set(meta, value, key)
	}
	return raw.Set(params, meta, "_meta")
}

func (u *upgrade) FromClient(m *rpc.Message) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case m.Kind == rpc.Response, m.Method == mcp.RootsChanged:
	case m.Method == mcp.Initialized:
		u.listenForChanges()
	case m.Kind == rpc.Notification:
		u.cancel(m)
	case mcp.Version(m) != "":
		u.mu.Post(u.Server, m)
	case m.Method == mcp.Initialize:
		u.setSession(m.Params)
		u.mu.Post(u.Client, m.Reply(u.initializeResult()))
	case m.Method == mcp.Ping:
		u.mu.Post(u.Client, m.Reply("{}"))
	case m.Method == mcp.SetLevel:
		u.mu.Post(u.Client, u.setLevel(m))
	case m.Method == mcp.Subscribe, m.Method == mcp.Unsubscribe:
		u.subscribe(m)
	default:
		u.begin(m)
	}
}

// begin sends the first round of a client's request.
func (u *upgrade) begin(m *rpc.Message) {
	if err := u.calls.Add(m, &rounds{}); err != nil {
		u.mu.Post(u.Client, m.Fail(err))
		return
	}
	if m.Member("_meta") == "" { // the usual case, in which the params are not read again
		u.mu.Post(u.Server, m.WithParams(raw.Join(m.Params, u.params)))
		return
	}
	u.mu.Post(u.Server, m.WithParams(u.stamp(m.Params)))
}

func (u *upgrade) initializeResult() string {
	return raw.Object(
		"protocolVersion", raw.Quote(u.revision),
		"capabilities", withoutTasks(cmp.Or(raw.Get(u.discovered, "capabilities"), "{}")),
		"serverInfo", cmp.Or(raw.Get(u.discovered, "_meta", mcp.KeyServerInfo), anonymous),
		"instructions", raw.Get(u.discovered, "instructions"))
}

func (u *upgrade) setLevel(m *rpc.Message) *rpc.Message {
	level := raw.String(m.Params, "level")
	if !slices.Contains(logLevels, level) {
		return m.Fail(rpc.Errorf(rpc.CodeInvalidParams, "unknown log level %q; the levels are %q", level, logLevels))
	}
	u.setMeta(raw.Set(u.meta, raw.Quote(level), mcp.KeyLogLevel))
	return m.Reply("{}")
}

func (u *upgrade) FromServer(m *rpc.Message) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if m.Kind == rpc.Response {
		u.answered(m.ID, m)
		return
	}
	listen := cmp.Or(mcp.SubscriptionOf(m), m.Cancels())
	if u.Server.Owns(listen) {
		u.fromListen(listen, m)
		return
	}
	if u.Server.Owns(m.Related) {
		m = m.WithRelated(u.retries[m.Related])
	}
	u.mu.Post(u.Client, m)
}
