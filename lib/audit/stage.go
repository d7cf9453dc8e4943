package audit

import (
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A Ruling says how the stages behind dealt with a call, given its response or nil.
type Ruling func(call, reply *rpc.Message) (allowed bool, rule string)

// Stage returns next with each call of a tool recorded, before the client has
// its answer. A nil Log returns next itself.
func (l *Log) Stage(next rpc.End, ruling Ruling) rpc.End {
	if l == nil {
		return next
	}
	return func(client rpc.Conn) (rpc.Conn, error) {
		c := &conversation{log: l, ruling: ruling}
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
			c.Link = link
			return c
		})(rpc.Funcs{OnSend: client.Send, OnClose: func(cause error) {
			for _, call := range c.calls.Close(cause) {
				c.record(call, nil, Failed)
			}
			client.Close(cause)
		}})
	}
}

type conversation struct {
	*rpc.Link
	log    *Log
	ruling Ruling
	calls  rpc.Calls[time.Time]
}

func (c *conversation) FromClient(m *rpc.Message) {
	if call, open := c.calls.Take(m.Cancels()); open {
		c.record(call, nil, Cancelled)
	}
	if strings.EqualFold(m.Method, mcp.CallTool) {
		err := c.log.Ready()
		switch {
		case err != nil:
		case m.Kind == rpc.Request:
			err = c.calls.Add(m, time.Now())
		default:
			c.record(rpc.Call[time.Time]{Request: m, Value: time.Now()}, nil, "")
		}
		if err != nil {
			if diag.Printf("%v", err); m.Kind == rpc.Request {
				c.Client.Send(m.Fail(err))
			}
			return
		}
	}
	c.Server.Send(m)
}

func (c *conversation) FromServer(m *rpc.Message) {
	if m.Kind == rpc.Response {
		if call, open := c.calls.Take(m.ID); open {
			outcome := OK
			if m.Error != "" || raw.Get(m.Result, "isError") == "true" {
				outcome = Failed
			}
			c.record(call, m, outcome)
		}
	}
	c.Client.Send(m)
}

func (c *conversation) record(call rpc.Call[time.Time], reply *rpc.Message, outcome string) {
	params := call.Request.Params
	e := Entry{Time: call.Value, Tool: raw.String(params, "name"), Verdict: Deny, Arguments: ArgumentNames(raw.Get(params, "arguments"))}
	var allowed bool
	if allowed, e.Rule = c.ruling(call.Request, reply); allowed {
		e.Verdict, e.Outcome = Allow, outcome
	}
	if reply != nil {
		if exit, err := strconv.Atoi(raw.Get(reply.Result, "structuredContent", "exit_code")); err == nil {
			e.Exit = &exit
		}
	}
	if err := c.log.Write(e); err != nil {
		diag.Printf("%v", err)
	}
}
