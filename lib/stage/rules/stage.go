package rules

import (
	"context"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
)

// Stage returns the stage that enforces the verdicts of j. With no rules it does
// nothing. If [Rules.MayAsk], the stage of package ask must follow it.
func (j *Judge) Stage() fold.Inner {
	if !j.Any() {
		return fold.Inner{}
	}
	stage := fold.NewInner(func(next rpc.End) rpc.End { return rpc.Intercept(next, j.start) })
	if j.hasAllowList() || j.needsDefinition() {
		return stage.AllTools()
	}
	return stage
}

func (j *Judge) start(link *rpc.Link) rpc.Handler {
	c := &conversation{Link: link, Judge: j}
	c.Gate = rpc.NewGate(c.admit)
	if j.watched {
		context.AfterFunc(link.Ctx, j.watch(c))
	}
	return c
}

type conversation struct {
	*rpc.Link
	*Judge
	changes announcer // used only if the rules can change
}

func (c *conversation) FromClient(m *rpc.Message) { c.Gate.Pass(m) }

// admit passes or refuses a client's message.
func (c *conversation) admit(m *rpc.Message) {
	t, err := access.TargetOf(m)
	switch {
	case err != nil:
		access.Refuse(c.Link, m, err)
	case t.Name == "" && c.needsViews(m):
		c.Gate.Defer(func() {
			_, _ = c.tools.Fetch(c.Link, m, c.learnTools) // without them, the views are hidden
			c.passOther(m)
		})
	case t.Name == "":
		c.passOther(m)
	default:
		v, final := c.Verdict(m, t)
		switch {
		case !final:
			c.Gate.Defer(func() { c.fetchThenAdmit(m, t) })
		case v.Allowed:
			c.Server.Send(m)
		default:
			access.Refuse(c.Link, m, access.Denial(t, v.Rule))
		}
	}
}

// needsViews reports whether m lists resources before we know which of them are tools' views.
func (c *conversation) needsViews(m *rpc.Message) bool {
	return m.Method == mcp.ListResources && c.hasAllowList() && !c.tools.Complete()
}

func (c *conversation) fetchThenAdmit(m *rpc.Message, t access.Target) {
	v, final := c.Verdict(m, t) // an earlier task may have fetched the tools
	if !final {
		tools, err := c.tools.Fetch(c.Link, m, c.learnTools)
		if err == nil {
			v, _ = c.judgeRequest(c.inForce(), m, t, tools)
		} else if t.Kind != access.Resource {
			v = Verdict{Rule: "the rules need the server's tools: " + err.Error()}
		}
	}
	if v.Allowed {
		c.Server.Send(m)
	} else {
		access.Refuse(c.Link, m, access.Denial(t, v.Rule))
	}
}

// passOther sends on a message that uses nothing, and prepares for its answer.
func (c *conversation) passOther(m *rpc.Message) {
	if mcp.PlainMethod(m.Method) == mcp.Listen {
		m = c.narrowListen(m)
	}
	if c.watched {
		c.changes.fromClient(m)
	}
	c.Server.Send(m)
}

func (c *conversation) FromServer(m *rpc.Message) {
	switch m.Method {
	case "":
		m = c.prune(c.changes.answered(m))
	case mcp.ToolsChanged:
		c.tools.Forget()
	case mcp.ResourceUpdated:
		if !c.allowsResource(raw.String(m.Params, "uri")) {
			return
		}
	case mcp.Acknowledged:
		m = c.changes.acknowledged(m)
	}
	if c.hasAllowList() && m.Kind != rpc.Request {
		c.noteLinks(m)
	}
	c.Client.Send(m)
}

// announce tells the client that the rules have changed its lists.
func (c *conversation) announce() {
	for _, m := range c.changes.notifications() {
		c.Client.Send(m)
	}
}
