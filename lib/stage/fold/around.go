package fold

import (
	"context"
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// All is [Around] with all tools folded, whether or not the server is a fold.
func All(stages ...Inner) rpc.Stage { return refold(stages, true) }

// Around returns the stages as one, in which they see only real tools. If none
// of them does anything, it returns nil.
//
// If the server is a fold, the stages get its flat list and the calls within
// call_tool, and the tools that they leave are folded again. If it is not, no
// byte changes. The server is then asked nothing, unless a tool with the name of
// a folding one is called before any list, or a call has an argument named argv.
// That may select a subcommand: see [Subcommands].
func Around(stages ...Inner) rpc.Stage {
	if chain(stages) == nil {
		return nil
	}
	return refold(stages, false)
}

func refold(stages []Inner, all bool) rpc.Stage {
	inner := chain(stages)
	if inner != nil {
		announceRules()
	}
	allTools := all || slices.ContainsFunc(stages, func(i Inner) bool { return i.allTools })
	return func(next rpc.End) rpc.End {
		return func(conn rpc.Conn) (rpc.Conn, error) {
			r := &refolder{all: all, stages: stages}
			r.inner.allTools = allTools
			return rpc.Intercept(resolving(inner, &r.inner).To(rpc.Intercept(next, r.inner.start)), r.start)(conn)
		}
	}
}

// A refolder is a handler whose source is the list that its server gives.
type refolder struct {
	handler
	stages []Inner
	inner  unfolder
	all    bool // everything is folded, whether or not the server is a fold
	tools  *mcp.Catalog[*Catalog]
}

func (r *refolder) start(link *rpc.Link) rpc.Handler {
	r.Link, r.source, r.tools = link, r.fetch, mcp.NewCatalog(link.Server, r.arrange)
	r.judges = func() bool { return r.inner.kind() == folded }
	return r
}

func (r *refolder) FromClient(m *rpc.Message) {
	switch tool := calledTool(m); {
	case isList(m) && !r.all:
		r.relist(m)
	case !reserved(tool):
		r.route(m, tool)
	case r.inner.kind() == unknown:
		r.consult(m, need{}, func(*Catalog) { r.callReserved(m, tool) })
	default:
		r.callReserved(m, tool)
	}
}

func (r *refolder) FromServer(m *rpc.Message) {
	if m.Method == mcp.ToolsChanged {
		r.tools.Forget()
	}
	r.handler.FromServer(m)
}

// relist passes on a request for the list, and folds the answer if a fold gave it.
func (r *refolder) relist(m *rpc.Message) {
	r.tools.Forget()
	r.Server.Forward(m, func(reply *rpc.Message) {
		if reply.Error == "" && r.inner.kind() == folded {
			reply = r.answerList(m, r.arrange(slices.Collect(raw.Items(raw.Get(reply.Result, "tools")))))
		} else if !wantsUnlisted(m) {
			reply = dropUnlisted(reply)
		}
		r.Client.Send(reply)
	})
}

func (r *refolder) callReserved(m *rpc.Message, tool string) {
	switch {
	case !r.all && r.inner.kind() == plain:
		r.Server.Send(m)
	case r.inner.serves(tool):
		r.consult(m, need{}, func(c *Catalog) { r.callFixed(m, c) })
	default:
		r.route(m, tool)
	}
}

// callFixed takes a call past the stage, and tells the fold what is left to see.
func (r *refolder) callFixed(m *rpc.Message, c *Catalog) {
	visible, names := Visible(m), []string{}
	for _, tool := range c.Tools {
		if visible(tool.Name) {
			names = append(names, tool.Name)
		}
	}
	server := r.inner.Server
	call := m.WithParams(raw.Set(m.Params, raw.Marshal(names), "_meta", Key)).WithID(server.NewID())
	server.Ask(call, func(reply *rpc.Message) { r.Client.Send(reply.WithID(m.ID)) })
}

// fetch is the [Source]. In the new era a server tells of changes only to those
// who listen, so no list is relied on twice.
func (r *refolder) fetch(ctx context.Context, request *rpc.Message, name string) (*Catalog, error) {
	held, _ := r.tools.Peek()
	if isList(request) || mcp.Version(request) != "" || name != "" && held.find(name) == nil {
		r.tools.Forget()
	}
	catalog, err := r.tools.Get(ctx, mcp.ParamsLike(request))
	for _, stage := range r.stages {
		if err == nil && name != "" && stage.missing != nil && catalog.find(name) == nil {
			err = stage.missing(request, name)
		}
	}
	return catalog, err
}

func (r *refolder) arrange(definitions []string) *Catalog {
	var l layout
	if given := r.inner.layout.Load(); given != nil {
		l = *given
	}
	if r.all {
		l.Shown = nil
	}
	return l.arrange(definitions)
}
