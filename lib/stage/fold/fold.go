// Package fold puts a long tool list behind three tools that search, describe
// and call the rest, so that a model reads only the definitions that it needs.
//
// Rules judge real tools, never the folding ones. So a fold marks its tools in
// _meta, and gives the flat list to whoever asks with the same key: see [Around].
//
// Start with [Over] and its handler. tools.go has the three tools.
package fold

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A Source returns the tools as they are now, for the sake of request. If name
// is not "", only the tool of that name matters. It may wait.
type Source func(ctx context.Context, request *rpc.Message, name string) (*Catalog, error)

// Over folds a server whose tools are known in this process. The stages, and then
// the server, get the calls of real tools and of [Catalog.Fixed] ones, and no tools/list.
func Over(source Source, stages ...Inner) rpc.Stage {
	return func(next rpc.End) rpc.End {
		return rpc.Intercept(chain(stages).To(next), func(link *rpc.Link) rpc.Handler {
			return &handler{Link: link, source: source, judges: func() bool { return false }}
		})
	}
}

// A handler serves the folding tools in one conversation.
type handler struct {
	*rpc.Link
	source Source
	// judges reports whether the stages are judging the tools of another fold.
	judges func() bool

	latest   atomic.Pointer[Catalog]
	searcher searcher
	waiting  rpc.Calls[struct{}] // requests that wait for the source

	host   atomic.Bool // the client's handshake says that it shows views
	nested atomic.Bool // the client has asked for the flat list, so it is a fold itself
	views  atomic.Pointer[viewRouter]
}

func (f *handler) FromClient(m *rpc.Message) { f.route(m, calledTool(m)) }

// route handles a message of the client that calls tool, or none if that is "".
func (f *handler) route(m *rpc.Message, tool string) {
	switch {
	case tool == CallTool:
		f.call(m)
	case tool == SearchTools:
		f.search(m)
	case tool == DescribeTool:
		f.describe(m)
	case isList(m):
		f.list(m)
	default:
		f.pass(m, tool)
	}
}

// pass sends on a message that is not for the fold itself.
func (f *handler) pass(m *rpc.Message, tool string) {
	f.waiting.Take(m.Cancels())
	if m.Method == mcp.Initialize {
		f.host.Store(IsHost(m.Member("capabilities")))
	}
	if views := f.views.Load(); views != nil && !f.nested.Load() {
		routed, err := views.route(m, tool)
		if err != nil {
			f.Client.Send(m.Fail(err))
			return
		}
		m = routed
	}
	if tool != "" {
		f.sendCall(m)
	} else {
		f.Server.Send(m)
	}
}

// ErrChanged refuses a call that has not run, because the tool is no longer as the
// last flat list gave it. Rules further out have judged the old definition.
var ErrChanged = &rpc.Error{
	Code: rpc.CodeInvalidParams, Data: `{"mcpipe/changed":true}`,
	Message: "the tool has changed since it was listed, so it was not called; list the tools, and call it again",
}

// sendCall sends on the call of a real tool.
func (f *handler) sendCall(call *rpc.Message) {
	if !f.judges() {
		f.Server.Send(call)
		return
	}
	f.forward(call, f.Client.Send)
}

// forward sends on a call and gives its response to done. If the call is refused
// with [ErrChanged], the stages get the new list, and then judge the call once more.
func (f *handler) forward(call *rpc.Message, done func(reply *rpc.Message)) {
	f.Server.Forward(call, func(reply *rpc.Message) {
		if reply.Error == "" || raw.Get(reply.Error, "data") != ErrChanged.Data || !f.judges() {
			done(reply)
			return
		}
		if err := f.waiting.Add(call, struct{}{}); err != nil {
			done(reply)
			return
		}
		go func() {
			_, _ = mcp.FetchList(f.Ctx, f.Server, mcp.Tools, mcp.ParamsLike(call)) // if it fails, so does the call
			if _, open := f.waiting.Take(call.ID); open {
				f.Server.Forward(call, done)
			}
		}()
	})
}

func (f *handler) FromServer(m *rpc.Message) { f.Client.Send(m) }

// A need is what a request wants of the source. The zero need is all tools, however long they take.
type need struct {
	name    string        // of the one tool that matters
	timeout time.Duration // the call's timeout_ms
}

func (f *handler) obtain(m *rpc.Message, n need) (*Catalog, error) {
	if n.timeout == 0 {
		return f.source(f.Ctx, m, n.name)
	}
	late := fmt.Errorf("the server did not list its tools within timeout_ms (%d), so nothing was called",
		n.timeout.Milliseconds())
	ctx, cancel := context.WithTimeoutCause(f.Ctx, n.timeout, late)
	defer cancel()
	return f.source(ctx, m, n.name)
}

// consult gives the catalog to then, unless m is cancelled first or must fail.
func (f *handler) consult(m *rpc.Message, n need, then func(*Catalog)) {
	if err := f.waiting.Add(m, struct{}{}); err != nil {
		f.Client.Send(m.Fail(err))
		return
	}
	go func() {
		catalog, err := f.obtain(m, n)
		switch _, open := f.waiting.Take(m.ID); {
		case !open:
		case err == nil:
			f.latest.Store(catalog)
			then(catalog)
		case isList(m):
			f.Client.Send(m.Fail(err))
		default:
			f.answer(m, mcp.Failure(err))
		}
	}()
}

func (f *handler) list(m *rpc.Message) {
	if err := mcp.CheckOnePage(m); err != nil {
		f.Client.Send(m.Fail(err))
		return
	}
	f.consult(m, need{}, func(c *Catalog) { f.Client.Send(f.answerList(m, c)) })
}

// answerList returns the response to a tools/list: folded, or flat if that was asked for.
func (f *handler) answerList(request *rpc.Message, c *Catalog) *rpc.Message {
	if WantsFlat(request) {
		f.nested.Store(true)
		return c.flat(request)
	}
	f.views.Store(newViewRouter(c, f.views.Load()))
	return c.folded(request, f.host.Load() || IsHost(raw.Get(request.Member("_meta"), mcp.KeyCapabilities)))
}

func (f *handler) answer(m *rpc.Message, result mcp.ToolResult) {
	f.Client.Send(mcp.Answer(m, raw.Marshal(result)))
}

func isList(m *rpc.Message) bool { return m.Kind == rpc.Request && m.Method == mcp.ListTools }

// calledTool returns the name of the tool that m calls, if it calls one.
func calledTool(m *rpc.Message) string {
	if m.Kind != rpc.Request || m.Method != mcp.CallTool {
		return ""
	}
	return raw.String(m.Member("name"))
}

// The names that a fold keeps for itself. The last three are served only by a
// fold over several servers, as its [Catalog.Fixed] tools.
const (
	SearchTools  = "search_tools"
	DescribeTool = "describe_tool"
	CallTool     = "call_tool"

	ListServers      = "list_servers"
	ActivateServer   = "activate_server"
	DeactivateServer = "deactivate_server"

	// ReadMore is a fixed tool too, where package limit has added it to a flat list.
	ReadMore = "read_more"
)

func reserved(name string) bool {
	switch name {
	case SearchTools, DescribeTool, CallTool, ListServers, ActivateServer, DeactivateServer, ReadMore:
		return true
	}
	return false
}
