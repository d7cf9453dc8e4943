package rules

import (
	"context"
	"errors"
	"time"

	"mcpipe/lib/client"
	"mcpipe/lib/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// listPatience bounds the wait for a tool list that a verdict needs.
const listPatience = time.Minute

// Stage returns next behind the rules. With none it returns next itself.
func (r *Rules) Stage(next rpc.End) rpc.End {
	if !r.Any() {
		return next
	}
	return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
		c := &conversation{Link: link, judge: judge{Rules: r}}
		c.Gate = rpc.NewGate(func(m *rpc.Message) { c.admit(m, false) })
		var stop func()
		if stop, c.editable = r.watch(c); c.editable {
			context.AfterFunc(link.Ctx, stop)
		}
		return c
	})
}

type conversation struct {
	*rpc.Link
	judge
	editable bool // the rules can change, and so the lists

	// awaited are the requests whose answers we edit. One that is cancelled
	// stays, since a server may answer it all the same.
	awaited rpc.Calls[struct{}]
	changes announcer
}

func (c *conversation) FromClient(m *rpc.Message) { c.Gate.Pass(m) }

// admit passes or refuses a client's message. Listed says that the tool list has just been fetched for it.
func (c *conversation) admit(m *rpc.Message, listed bool) {
	t, err := targetOf(m)
	if t != nil {
		v, final := c.verdict(t)
		if !final && !listed {
			c.Gate.Defer(func() { c.listThenAdmit(m, t) })
			return
		}
		if !v.Allowed {
			err = refusal(t, v)
		}
	} else if err == nil {
		m, err = c.note(m)
	}
	if err != nil {
		c.refuse(m, err)
		return
	}
	c.Server.Send(m)
}

func (c *conversation) listThenAdmit(m *rpc.Message, t *target) {
	if _, final := c.verdict(t); !final {
		ctx, cancel := context.WithTimeoutCause(c.Ctx, listPatience, errors.New("the server did not answer, and the rules need its tools"))
		defer cancel()
		tools, err := client.List(ctx, c.Server, mcp.Tools, mcp.ParamsLike(m))
		if err != nil {
			c.refuse(m, err)
			return
		}
		for _, tool := range tools {
			c.judgeEntry(c.current.Load(), mcp.Tools, tool)
		}
	}
	c.admit(m, true)
}

func (c *conversation) refuse(m *rpc.Message, err error) {
	diag.Debugf("refused %s: %v", m.Method, err)
	switch m.Kind {
	case rpc.Request:
		c.Client.Send(m.Fail(err))
	case rpc.Response:
		c.Server.Send(m.Fail(err))
	}
}

// note returns a message that uses nothing as it should go on, and prepares for its answer.
func (c *conversation) note(m *rpc.Message) (*rpc.Message, error) {
	method := plainMethod(m.Method)
	if _, list := mcp.ListOf(method); m.Kind == rpc.Request && (list || c.editable && (method == mcp.Initialize || method == mcp.Discover)) {
		return m, c.awaited.Add(m, struct{}{})
	}
	if method == mcp.Listen {
		m = c.narrowListen(m)
	}
	if c.editable {
		c.changes.fromClient(m)
	}
	return m, nil
}

func (c *conversation) FromServer(m *rpc.Message) {
	switch m.Method {
	case "":
		m = c.answered(m)
	case mcp.ToolsChanged:
		c.mu.Lock()
		c.tools = nil
		c.mu.Unlock()
	case mcp.ResourceUpdated:
		if !c.edition().judge(Resource, raw.String(m.Params, "uri")).Allowed {
			return
		}
	case mcp.Acknowledged:
		m = c.changes.acknowledged(m)
	}
	c.Client.Send(m)
}

func (c *conversation) answered(reply *rpc.Message) *rpc.Message {
	call, awaited := c.awaited.Take(reply.ID)
	if !awaited {
		c.changes.listens.Take(reply.ID)
		return reply
	}
	if list, ok := mcp.ListOf(plainMethod(call.Request.Method)); ok {
		return c.prune(list, reply)
	}
	return c.changes.greeted(reply)
}

// announce tells the client that the rules have changed its lists.
func (c *conversation) announce() {
	for _, m := range c.changes.notifications() {
		c.Client.Send(m)
	}
}
