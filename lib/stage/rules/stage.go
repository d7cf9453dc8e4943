package rules

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// listPatience bounds the wait for a tool list that a verdict needs.
const listPatience = time.Minute

// Stage returns the stage that enforces the rules. With no rules it does nothing.
func (r *Rules) Stage() fold.Inner {
	if !r.Any() {
		return fold.Inner{}
	}
	return fold.NewInner(r.wrap)
}

func (r *Rules) wrap(next rpc.End) rpc.End {
	return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
		c := &conversation{Link: link, judge: r.newJudge()}
		c.Gate = rpc.NewGate(c.admit)
		var stop func()
		if stop, c.editable = r.watch(c); c.editable {
			context.AfterFunc(link.Ctx, stop)
		}
		return c
	})
}

type conversation struct {
	*rpc.Link
	*judge
	editable bool // the rules can change, and so the lists
	changes  announcer

	toolChanges int // how often the server has told of them; guarded by the judge's lock
}

func (c *conversation) FromClient(m *rpc.Message) { c.Gate.Pass(m) }

// admit passes or refuses a client's message.
func (c *conversation) admit(m *rpc.Message) {
	t, err := targetOf(m)
	switch {
	case err != nil:
		c.refuse(m, err)
	case t == nil:
		c.Server.Send(c.note(m))
	default:
		if v, final := c.verdict(t); final {
			c.enforce(m, t, v)
		} else {
			c.Gate.Defer(func() { c.listThenAdmit(m, t) })
		}
	}
}

func (c *conversation) enforce(m *rpc.Message, t *target, v Verdict) {
	if v.Allowed {
		c.Server.Send(m)
	} else {
		c.refuse(m, refusal(t, v))
	}
}

func (c *conversation) listThenAdmit(m *rpc.Message, t *target) {
	v, final := c.verdict(t)
	if !final {
		tools, err := c.fetchTools(m)
		if err != nil {
			c.refuse(m, fmt.Errorf("the rules need the server's tools: %w", err))
			return
		}
		v = c.edition().judge(Tool, t.name).and(c.judgeAmong(tools, t.name))
	}
	c.enforce(m, t, v)
}

// fetchTools returns the verdict on each of the server's definitions, and keeps
// them unless they have changed meanwhile.
func (c *conversation) fetchTools(like *rpc.Message) (map[string]Verdict, error) {
	ctx, cancel := context.WithTimeoutCause(c.Ctx, listPatience, errors.New("the server did not answer within a minute"))
	defer cancel()
	c.mu.Lock()
	before := c.toolChanges
	c.mu.Unlock()
	definitions, err := mcp.FetchList(ctx, c.Server, mcp.Tools, mcp.ParamsLike(like))
	if err != nil {
		return nil, err
	}
	tools := map[string]Verdict{}
	for _, tool := range definitions {
		tools[strings.Clone(raw.String(tool, "name"))] = c.judgeDefinition(tool)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.toolChanges == before {
		c.tools = maps.Clone(tools)
	}
	return tools, nil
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
func (c *conversation) note(m *rpc.Message) *rpc.Message {
	if mcp.PlainMethod(m.Method) == mcp.Listen {
		m = c.narrowListen(m)
	}
	if c.editable {
		c.changes.fromClient(m)
	}
	return m
}

func (c *conversation) FromServer(m *rpc.Message) {
	switch m.Method {
	case "":
		m = c.prune(c.changes.answered(m))
	case mcp.ToolsChanged:
		c.mu.Lock()
		clear(c.tools)
		c.toolChanges++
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

// announce tells the client that the rules have changed its lists.
func (c *conversation) announce() {
	for _, m := range c.changes.notifications() {
		c.Client.Send(m)
	}
}
