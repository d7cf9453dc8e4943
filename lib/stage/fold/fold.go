// Package fold puts a long tool list behind three tools that search, describe
// and call the rest, so that a model reads only the definitions that it needs.
//
// Rules judge real tools, never the folding ones. So a fold marks its tools in
// _meta, and gives the flat list to whoever asks with the same key: see [Around].
package fold

import (
	"context"
	"fmt"
	"slices"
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
			return &handler{Link: link, source: source}
		})
	}
}

// A handler serves the folding tools in one conversation.
type handler struct {
	*rpc.Link
	source Source

	latest   atomic.Pointer[Catalog]
	searcher searcher
	waiting  rpc.Calls[struct{}] // requests that wait for the source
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
		f.waiting.Take(m.Cancels())
		f.Server.Send(m)
	}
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
	late := fmt.Errorf("the server did not list its tools within timeout_ms (%d), so nothing was called", n.timeout.Milliseconds())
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
	f.consult(m, need{}, func(c *Catalog) { f.Client.Send(c.answer(m)) })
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
)

func reserved(name string) bool {
	return slices.Contains([]string{SearchTools, DescribeTool, CallTool, ListServers, ActivateServer, DeactivateServer}, name)
}
