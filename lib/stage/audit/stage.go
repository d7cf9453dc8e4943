package audit

import (
	"errors"
	"strconv"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
)

// A Ruling says how the stages behind deal with a call. It is asked with no
// reply when the call comes, and again with the reply, which may yet be a refusal.
type Ruling func(call, reply *rpc.Message) (allowed bool, rule string)

// Stage returns the stage that records each call of a tool, before the client
// has its answer. For a nil Log it does nothing.
func (l *Log) Stage(ruling Ruling) fold.Inner {
	if l == nil {
		return fold.Inner{}
	}
	return fold.NewInner(func(next rpc.End) rpc.End { return l.wrap(next, ruling) })
}

func (l *Log) wrap(next rpc.End, ruling Ruling) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		c := &conversation{log: l, ruling: ruling}
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
			c.Link = link
			return c
		})(rpc.Funcs{OnSend: client.Send, OnClose: func(cause error) {
			for _, call := range c.calls.Close(cause) {
				c.record(call.Value, Failed)
			}
			client.Close(cause)
		}})
	}
}

type conversation struct {
	*rpc.Link
	log    *Log
	ruling Ruling
	calls  rpc.Calls[*Entry]
}

var errNotification = errors.New("a call that is sent as a notification has no outcome to record; give it an id")

func (c *conversation) FromClient(m *rpc.Message) {
	if call, open := c.calls.Take(m.Cancels()); open {
		c.record(call.Value, Cancelled)
	}
	err := c.admit(m)
	if err == nil {
		c.Server.Send(m)
		return
	}
	switch diag.Printf("%v", err); m.Kind {
	case rpc.Request:
		c.Client.Send(m.Fail(err))
	case rpc.Response:
		c.Server.Send(m.Fail(err))
	}
}

// admit opens the entry of a call, and refuses one whose entry would be missing or might be false.
func (c *conversation) admit(m *rpc.Message) error {
	if !m.Ambiguous && mcp.PlainMethod(m.Method) != mcp.CallTool {
		return nil
	}
	e := &Entry{Time: time.Now(), Tool: raw.String(m.Member("name")), Verdict: Allow, Arguments: ArgumentNames(m.Member("arguments"))}
	var err error
	if _, sole := m.Sole("name"); !sole || m.Ambiguous {
		err = mcp.ErrAmbiguous
	} else if m.Kind != rpc.Request {
		err = errNotification
	}
	if err != nil {
		e.Verdict, e.Rule = Deny, err.Error()
		c.record(e, "")
		return err
	}
	allowed, rule := c.ruling(m, nil)
	if e.Rule = rule; !allowed {
		e.Verdict = Deny
	}
	if err := c.log.Begin(e); err != nil {
		return err
	}
	if err = c.calls.Add(m, e); err != nil {
		c.record(e, Failed)
	}
	return err
}

func (c *conversation) FromServer(m *rpc.Message) {
	if m.Kind == rpc.Response {
		if call, open := c.calls.Take(m.ID); open {
			c.answered(call, m)
		}
	}
	c.Client.Send(m)
}

func (c *conversation) answered(call rpc.Call[*Entry], reply *rpc.Message) {
	e, structured := call.Value, reply.Member("structuredContent")
	if allowed, rule := c.ruling(call.Request, reply); !allowed {
		e.Verdict, e.Rule = Deny, rule
	} else if e.Verdict == Deny && reply.Error == "" { // the rules were edited before they met it
		e.Verdict, e.Rule = Allow, ""
	}
	if exit, err := strconv.Atoi(raw.Get(structured, "exit_code")); err == nil {
		e.Exit = &exit
	}
	switch {
	case raw.Get(structured, "timed_out") == "true", raw.Get(reply.Error, "data", "timed_out") == "true":
		c.record(e, TimedOut)
	case reply.Error != "", reply.Member("isError") == "true":
		c.record(e, Failed)
	case raw.String(reply.Member("resultType")) == Asked:
		c.record(e, Asked)
	default:
		c.record(e, OK)
	}
}

func (c *conversation) record(e *Entry, outcome string) {
	if e.Verdict == Allow {
		e.Outcome = outcome
	}
	if err := c.log.Write(*e); err != nil {
		diag.Printf("%v", err)
	}
}
