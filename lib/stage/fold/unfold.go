package fold

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Unfold returns a stage that shows the server as if it were not a fold. Its list
// is flat, with the [Unlisted] tools too, and every name that is called is that of
// a real tool. A client's message passes the given stages first.
func Unfold(stages ...Inner) rpc.Stage { return UnfoldNotifying(nil, stages...) }

// UnfoldNotifying is [Unfold], and calls onCommands each time it asks the server for
// its unlisted tools. That answer is slow if the server has much help to read.
// OnCommands must not wait.
func UnfoldNotifying(onCommands func(), stages ...Inner) rpc.Stage {
	inner := chain(stages)
	return func(next rpc.End) rpc.End {
		return func(client rpc.Conn) (rpc.Conn, error) {
			u := &unfolder{allTools: true, onCommands: onCommands}
			return resolving(inner, u).To(rpc.Intercept(next, u.start))(client)
		}
	}
}

// A kind is what a server has shown itself to be.
type kind int

const (
	unknown kind = iota
	plain
	folded
)

var errStaysFolded = errors.New("the server's tools are folded and its flat list did not come; something on the " +
	"way drops _meta")

// An unfolder stands behind the [Inner] stages, and gets them the flat list.
type unfolder struct {
	*rpc.Link
	allTools   bool         // it asks for the unlisted tools too
	onCommands func()       // see [UnfoldNotifying]; may be nil
	shortSize  atomic.Int64 // of the latest list without them, which the server holds to its budget

	repeated rpc.Calls[rpc.ID] // requests for the list that are being asked again, with our id for that

	listed atomic.Bool            // a first page has been seen
	layout atomic.Pointer[layout] // of the latest flat list; set before listed
}

func (u *unfolder) start(link *rpc.Link) rpc.Handler {
	u.Link = link
	return u
}

func (u *unfolder) kind() kind {
	switch listed := u.listed.Load(); {
	case u.layout.Load() != nil:
		return folded
	case listed:
		return plain
	}
	return unknown
}

// serves reports whether the server has a fixed tool of this name.
func (u *unfolder) serves(name string) bool {
	l := u.layout.Load()
	return l != nil && slices.ContainsFunc(l.Fixed, func(tool json.RawMessage) bool {
		return raw.String(string(tool), "name") == name
	})
}

func (u *unfolder) FromClient(m *rpc.Message) {
	switch {
	case reserved(calledTool(m)):
		u.callReserved(m)
	case isList(m):
		u.Server.Forward(m, func(reply *rpc.Message) { u.flatten(m, reply, u.Client.Send) })
	default:
		if request, open := u.repeated.Take(m.Cancels()); open {
			u.Server.Cancel(request.Value, raw.String(m.Params, "reason"))
		} else {
			u.Server.Send(m)
		}
	}
}

func (u *unfolder) FromServer(m *rpc.Message) { u.Client.Send(m) }

// callReserved calls a real tool that has the name of a folding one.
func (u *unfolder) callReserved(m *rpc.Message) {
	switch u.kind() {
	case plain:
		u.Server.Send(m)
	case folded:
		arguments := raw.Object("name", raw.Get(m.Params, "name"), "arguments", raw.Get(m.Params, "arguments"))
		u.Server.Send(m.WithParams(raw.Set(raw.Set(m.Params, arguments, "arguments"), raw.Quote(CallTool), "name")))
	case unknown:
		list := rpc.NewRequest(u.Server.NewID(), mcp.ListTools, mcp.ParamsLike(m))
		u.Server.Ask(list, func(reply *rpc.Message) {
			u.flatten(list, reply, func(reply *rpc.Message) {
				if u.kind() == unknown {
					u.Client.Send(reply.WithID(m.ID))
				} else {
					u.callReserved(m)
				}
			})
		})
	}
}

// flatten gives done the response to a request for the list. It asks again if the
// list came folded, or may lack unlisted tools that are wanted.
func (u *unfolder) flatten(request, reply *rpc.Message, done func(*rpc.Message)) {
	key := Key
	if !hasTool(reply, isFolding) {
		u.learn(request, reply)
		if !u.allTools || choosesTools(request) || u.kind() == folded || !hasTool(reply, IsCommand) {
			done(reply)
			return
		}
		key = CommandKey
		u.shortSize.Store(int64(len(reply.Result)))
		if u.onCommands != nil {
			u.onCommands()
		}
	}
	again := rpc.NewRequest(u.Server.NewID(), mcp.ListTools, raw.Set(request.Params, "true", "_meta", key))
	if err := u.repeated.Add(request, again.ID); err != nil {
		done(request.Fail(err))
		return
	}
	u.Server.Ask(again, func(flat *rpc.Message) {
		u.repeated.Take(request.ID)
		if key == Key && flat.Error == "" && !u.learnLayout(flat) {
			flat = again.Fail(errStaysFolded)
		}
		done(flat.WithID(reply.ID))
	})
}

// learn notes what an unmarked response shows. The marks are on the first page.
func (u *unfolder) learn(request, reply *rpc.Message) {
	refusal := reply.Err()
	if (refusal == nil || refusal.Code == rpc.CodeMethodNotFound) && raw.Get(request.Params, "cursor") == "" &&
		!u.learnLayout(reply) {
		u.listed.Store(true)
	}
}

func (u *unfolder) learnLayout(reply *rpc.Message) bool {
	var l layout
	if !mentionsKey(reply.Result) || json.Unmarshal([]byte(raw.Get(reply.Result, "_meta", Key)), &l) != nil {
		return false
	}
	u.layout.Store(&l)
	return true
}

// hasTool reports whether a list holds a tool with one of our marks.
func hasTool(list *rpc.Message, marked func(definition string) bool) bool {
	if !mentionsKey(list.Result) {
		return false
	}
	for tool := range raw.Items(raw.Get(list.Result, "tools")) {
		if marked(tool) {
			return true
		}
	}
	return false
}

func isFolding(definition string) bool { return raw.Get(definition, "_meta", Key) == "true" }

// mentionsKey spares most lists a closer look. Some encoders escape the slash in [Key].
func mentionsKey(text string) bool { return strings.Contains(text, "mcpipe") }
