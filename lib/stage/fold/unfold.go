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
// is flat, and every name that is called is that of a real tool. A client's
// message passes the given stages first.
func Unfold(stages ...Inner) rpc.Stage {
	return rpc.Chain(chain(stages), func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler { return new(unfolder).start(link) })
	})
}

// A kind is what a server has shown itself to be.
type kind int

const (
	unknown kind = iota
	plain
	folded
)

var errStaysFolded = errors.New("the server's tools are folded and its flat list did not come; something on the way drops _meta")

type unfolder struct {
	*rpc.Link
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
	return l != nil && slices.ContainsFunc(l.Fixed, func(tool json.RawMessage) bool { return raw.String(string(tool), "name") == name })
}

func (u *unfolder) FromClient(m *rpc.Message) {
	switch {
	case reserved(calledTool(m)):
		u.callReserved(m)
	case isList(m):
		u.Server.Forward(m, func(reply *rpc.Message) { u.flatten(m, reply, u.Client.Send) })
	default:
		u.Server.Send(m)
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

// flatten gives done the response to a request for the list, asking again if it came folded.
func (u *unfolder) flatten(request, reply *rpc.Message, done func(*rpc.Message)) {
	if !marked(reply.Result) {
		u.learn(request, reply)
		done(reply)
		return
	}
	again := rpc.NewRequest(u.Server.NewID(), mcp.ListTools, raw.Set(request.Params, "true", "_meta", Key))
	u.Server.Ask(again, func(flat *rpc.Message) {
		if flat.Error == "" && !u.learnLayout(flat) {
			flat = again.Fail(errStaysFolded)
		}
		done(flat.WithID(reply.ID))
	})
}

// learn notes what an unmarked response shows. The marks are on the first page.
func (u *unfolder) learn(request, reply *rpc.Message) {
	refusal := reply.Err()
	if (refusal == nil || refusal.Code == rpc.CodeMethodNotFound) && raw.Get(request.Params, "cursor") == "" && !u.learnLayout(reply) {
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

// marked reports whether a list holds folding tools.
func marked(result string) bool {
	if mentionsKey(result) {
		for tool := range raw.Items(raw.Get(result, "tools")) {
			if raw.Get(tool, "_meta", Key) == "true" {
				return true
			}
		}
	}
	return false
}

// mentionsKey spares most lists a closer look. Some encoders escape the slash in [Key].
func mentionsKey(text string) bool { return strings.Contains(text, "mcpipe") }
