package era

import (
	"cmp"
	"slices"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A downgrade is the Handler for a new client and an old server, whose session
// is ours. Calls go under ids of our own, since a call that is waiting for the
// client's input outlives the request that began it.
type downgrade struct {
	*rpc.Link
	family       *family
	capabilities string // the client's, as the server was told them
	greeting     string // the result of the handshake
	serverInfo   string
	canAsk       bool // the capabilities allow some question

	requests rpc.Calls[*job] // the client's

	mu      rpc.Mutex
	running map[rpc.ID]*job // sent and not answered, by our id, which is also the progress token
	turn    []*job          // the running calls that may ask: one at most, unless it is shared
	queue   []*job          // that wait for the turn
	parked  map[string]*job // that wait for the client, by request state
	lowest  int             // the index of the lowest log level that a call has wanted
	level   int             // and of the one that the server has confirmed
	listens []*listen
	readers map[string]int // how many listens want each resource
}

func newDowngrade(link *rpc.Link, f *family, capabilities, greeting string) *downgrade {
	d := &downgrade{
		Link: link, family: f, capabilities: capabilities, greeting: greeting, serverInfo: raw.Get(greeting, "serverInfo"),
		running: map[rpc.ID]*job{}, parked: map[string]*job{}, readers: map[string]int{},
		lowest: len(logLevels), level: len(logLevels),
	}
	for _, method := range []string{mcp.ListRoots, mcp.Sample, mcp.Elicit} {
		d.canAsk = d.canAsk || checkQuestion(method, "", capabilities) == nil
	}
	return d
}

func (d *downgrade) FromClient(m *rpc.Message) {
	if m.Kind != rpc.Request {
		d.withdraw(m.Cancels())
		d.family.tell(m)
		return
	}
	capabilities := raw.Get(m.Member("_meta"), mcp.KeyCapabilities)
	switch err := mcp.CheckModern(m); {
	case mcp.Version(m) == "":
		d.family.send("", m)
	case err != nil:
		d.Client.Send(m.Fail(err))
	case capabilities != d.capabilities && canonical(capabilities) != canonical(d.capabilities):
		d.family.send(canonical(capabilities), m)
	default:
		d.serve(m)
	}
}

func (d *downgrade) serve(m *rpc.Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.Method == mcp.Discover:
		d.mu.Post(d.Client, m.Reply(mcp.Finish(m.Method, raw.Object(
			"supportedVersions", raw.Array(raw.Quote(mcp.Modern)),
			"capabilities", withoutTasks(cmp.Or(raw.Get(d.greeting, "capabilities"), "{}")),
			"instructions", raw.Get(d.greeting, "instructions")), d.serverInfo)))
	case m.Method == mcp.Listen:
		d.listen(m)
	case slices.Contains(oldMethods, m.Method), strings.HasPrefix(m.Method, "tasks/"):
		d.mu.Post(d.Client, m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "this server has no %s in protocol revision %s", m.Method, mcp.Modern)))
	case m.Member("requestState") != "":
		d.resume(m)
	default:
		d.begin(m)
	}
}

// oldMethods would change the session, which is not the client's.
var oldMethods = []string{mcp.Initialize, mcp.Ping, mcp.SetLevel, mcp.Subscribe, mcp.Unsubscribe}

func (d *downgrade) FromServer(m *rpc.Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.Kind == rpc.Response: // to no request: ours are claimed by the link
		diag.Debugf("dropped an error of the server: %s", m.Error)
	case m.Kind == rpc.Request:
		d.asked(m)
	case m.Method == rpc.MethodCancelled:
		d.unasked(m.Cancels())
	case m.Method == mcp.Progress:
		if j := d.running[rpc.ID(m.Member("progressToken"))]; j.heard() && j.request.ProgressToken() != "" {
			d.tell(j, m.WithParams(raw.Set(m.Params, string(j.request.ProgressToken()), "progressToken")))
		}
	case m.Method == mcp.Log:
		if j := d.owner(m); j.heard() && slices.Index(logLevels, raw.String(m.Params, "level")) >= wantedLevel(j.request) {
			d.tell(j, m)
		}
	case m.Method == mcp.ResourceUpdated, strings.HasSuffix(m.Method, "/list_changed"):
		d.broadcast(m)
	case m.Method != mcp.ElicitationComplete:
		if j := d.owner(m); j.heard() {
			d.tell(j, m)
		}
	}
}

func (d *downgrade) tell(j *job, m *rpc.Message) { d.mu.Post(d.Client, m.WithRelated(j.request.ID)) }

// owner returns the call that a notification belongs to, or nil. It never
// guesses, since calls may come from different clients.
func (d *downgrade) owner(m *rpc.Message) *job {
	if m.Related != "" {
		return d.running[m.Related]
	}
	var sole *job
	for _, j := range d.running {
		if d.displaced(j) {
			continue
		}
		if sole != nil {
			return nil
		}
		sole = j
	}
	return sole
}

// wantedLevel gives the index of the lowest level of log that request wants: past all if none.
func wantedLevel(request *rpc.Message) int {
	if i := slices.Index(logLevels, raw.String(request.Member("_meta"), mcp.KeyLogLevel)); i >= 0 {
		return i
	}
	return len(logLevels)
}

// asking returns a step that sends the server a request of our own. Done is called under the lock.
func (d *downgrade) asking(request *rpc.Message, done func(reply *rpc.Message)) func() {
	return func() {
		d.Server.Ask(request, func(reply *rpc.Message) {
			d.mu.Lock()
			defer d.mu.Unlock()
			done(reply)
		})
	}
}

func (d *downgrade) ask(request *rpc.Message, done func(reply *rpc.Message)) {
	d.Gate.Defer(d.asking(request, done))
}

// respond answers a question of the server.
func (d *downgrade) respond(answer *rpc.Message) { d.Gate.Defer(func() { d.Server.Send(answer) }) }

func (d *downgrade) request(method string, pairs ...string) *rpc.Message {
	return rpc.NewRequest(d.Server.NewID(), method, raw.Object(pairs...))
}
