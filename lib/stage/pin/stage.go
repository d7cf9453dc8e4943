package pin

import (
	"errors"
	"slices"
	"strings"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
)

// Stage returns the stage. For a nil Pins it does nothing.
func (p *Pins) Stage() fold.Inner {
	if p == nil {
		return fold.Inner{}
	}
	return fold.NewInner(func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
			c := &conversation{Link: link, pins: p}
			c.Gate = rpc.NewGate(c.admit)
			return c
		})
	}).AllTools()
}

type conversation struct {
	*rpc.Link
	pins    *Pins
	reasons access.Tools[string] // why each listed tool is withheld, or ""
}

func (c *conversation) FromClient(m *rpc.Message) { c.Gate.Pass(m) }

func (c *conversation) admit(m *rpc.Message) {
	switch method := mcp.PlainMethod(m.Method); {
	case m.Ambiguous, method == mcp.CallTool:
		if c.admitCall(m) {
			c.Server.Send(m)
		}
	case m.Kind != rpc.Request:
		c.Server.Send(m)
	case method == mcp.Initialize, method == mcp.Discover:
		c.Server.Forward(m, func(greeting *rpc.Message) { c.Client.Send(c.checkInstructions(greeting)) })
	case method == mcp.ListTools && c.pins.current().tools == nil:
		c.Gate.Defer(func() { c.passUnless(m, c.recordAtFirstSight(m)) })
	default:
		c.Server.Send(m)
	}
}

func (c *conversation) passUnless(m *rpc.Message, err error) {
	if err != nil {
		access.Refuse(c.Link, m, err)
	} else {
		c.Server.Send(m)
	}
}

// admitCall reports whether m can go on at once. If not, it sees to its answer.
func (c *conversation) admitCall(m *rpc.Message) bool {
	t, err := access.TargetOf(m)
	switch {
	case err != nil:
		access.Refuse(c.Link, m, err)
	case c.isPinned(t.Name):
		return true
	default:
		c.deferCall(m, t)
	}
	return false
}

func (c *conversation) deferCall(m *rpc.Message, t access.Target) {
	c.Gate.Defer(func() {
		if reason := c.fetchReason(m, t.Name); reason != "" {
			access.Refuse(c.Link, m, access.Denial(t, reason))
		} else {
			c.Server.Send(m)
		}
	})
}

func (c *conversation) isPinned(name string) bool {
	reason, listed := c.reasons.Get(name)
	return listed && reason == ""
}

// fetchReason returns why a tool is withheld, or "". It looks at the server and
// at the file again, since the user may just have accepted a change.
func (c *conversation) fetchReason(request *rpc.Message, name string) string {
	if c.isPinned(name) { // an earlier task has fetched the tools
		return ""
	}
	if err := c.recordAtFirstSight(request); err != nil {
		return err.Error()
	}
	reasons, err := c.reasons.Fetch(c.Link, request, c.judgeAll)
	if err != nil {
		return "-pin needs the server's tools: " + err.Error()
	}
	reason, listed := reasons[name]
	if !listed {
		return "the server does not list it, so -pin cannot tell what it is"
	}
	return reason
}

// recordAtFirstSight records the server's whole list, unless one is recorded.
func (c *conversation) recordAtFirstSight(request *rpc.Message) error {
	if c.pins.current().tools != nil {
		return nil
	}
	ctx, cancel := access.WithListTimeout(c.Ctx)
	defer cancel()
	var unlisted []string
	if c.pins.registry {
		// Its flat list names the servers that it still lacks. If this fails, so will the fetch.
		page, _ := c.Server.Call(ctx, mcp.ListTools, mcp.ParamsLike(request))
		unlisted = fold.UnknownServers(raw.Get(page, "_meta"))
	}
	definitions, err := mcp.FetchList(ctx, c.Server, mcp.Tools, mcp.ParamsLike(request))
	if err != nil {
		return err
	}
	return c.pins.noteTools(definitions, unlisted)
}

// recordFor returns the record by which to judge definitions.
func (c *conversation) recordFor(definitions []string) record {
	r := c.pins.current()
	wasUnlisted := func(definition string) bool { return slices.Contains(r.unlisted, serverOf(definition)) }
	if len(r.unlisted) == 0 || !slices.ContainsFunc(definitions, wasUnlisted) {
		return r
	}
	if err := c.pins.noteTools(definitions, nil); err != nil {
		diag.Printf("%v", err)
	}
	return c.pins.current()
}

func (c *conversation) judgeAll(definitions []string) map[string]string {
	r, reasons := c.recordFor(definitions), map[string]string{}
	for _, definition := range definitions {
		name := strings.Clone(raw.String(definition, "name"))
		if reasons[name] == "" { // of two with one name, both must be pinned
			reasons[name] = c.pins.judge(r, definition)
		}
	}
	return reasons
}

var errAmbiguous = errors.New("the server's answer has a repeated or oddly spelt key, so -pin cannot judge it")

// FromServer knows a list by its shape, as the rules do.
func (c *conversation) FromServer(m *rpc.Message) {
	if m.Method == mcp.ToolsChanged {
		c.reasons.Forget()
	}
	if m.Kind == rpc.Response {
		tools, sole := m.Sole("tools")
		if m.Ambiguous || !sole {
			m = m.Fail(errAmbiguous)
		} else if strings.HasPrefix(tools, "[") {
			m = c.prune(m, tools)
		}
	}
	c.Client.Send(m)
}

func (c *conversation) prune(page *rpc.Message, tools string) *rpc.Message {
	definitions := slices.Collect(raw.Items(tools))
	if c.pins.current().tools == nil { // so no request for the list has been passed on
		return page.WithResult(raw.Set(page.Result, "[]", "tools"))
	}
	reasons := c.judgeAll(definitions)
	for name, reason := range reasons {
		c.reasons.Set(name, reason)
	}
	kept := raw.Edit(tools, func(definition string) string {
		if reasons[raw.String(definition, "name")] != "" {
			return ""
		}
		return definition
	})
	if kept == tools {
		return page
	}
	return page.WithResult(raw.Set(page.Result, kept, "tools"))
}

// checkInstructions returns the response to a handshake or a probe with the pinned instructions.
func (c *conversation) checkInstructions(greeting *rpc.Message) *rpc.Message {
	given, sole := greeting.Sole("instructions")
	switch {
	case greeting.Ambiguous || !sole:
		return greeting.Fail(errAmbiguous)
	case greeting.Error != "":
		return greeting
	}
	lines := linesOf(strings.ToValidUTF8(raw.String(given), "\uFFFD"))
	incomplete := raw.Get(greeting.Member("_meta"), "mcpipe/incomplete") == "true"
	if err := c.pins.noteInstructions(lines, incomplete); err != nil {
		return greeting.Fail(err)
	}
	pinned := c.pins.current().instructions
	if slices.Equal(lines, pinned) {
		return greeting
	}
	diag.Printf("withholding the server's new instructions: %s", c.pins.reason("they changed"))
	if len(pinned) == 0 {
		return greeting.WithResult(raw.Delete(greeting.Result, "instructions"))
	}
	return greeting.WithResult(raw.Set(greeting.Result, raw.Quote(strings.Join(pinned, "\n")), "instructions"))
}
