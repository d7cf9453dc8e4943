// Package era is the stage that lets any client reach any server, whichever
// era of the protocol each belongs to.
//
// It translates only a conversation that would otherwise fail, and learns that
// from the server's answer to the opening. A client that knows both eras sees an
// old server refuse its probe, falls back, and is not translated.
//
// What a client's request sends on by itself goes at once. All else for the
// server goes as a task of the gate, which keeps a request ahead of its
// cancellation, whichever goroutines cause them, and never has the server's
// reader wait for a server that is waiting to be read.
package era

import (
	"sync/atomic"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// Options are the stage's settings.
type Options struct {
	// Modern answers server/discover for an old server, in place of passing on its refusal.
	Modern bool
}

// New returns the stage, for use in an [rpc.Chain].
func New(options Options) rpc.Stage {
	return func(next rpc.End) rpc.End { return Stage(next, options) }
}

// Stage returns next as a server of every revision.
func Stage(next rpc.End, options Options) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		f := &family{client: client, end: Stage(next, options), members: map[string]rpc.Conn{}}
		return f.open(rpc.Intercept(revive(next), func(link *rpc.Link) rpc.Handler {
			c := &conversation{Link: link, Options: options, family: f}
			c.Gate = rpc.NewGate(c.route)
			return c
		}))
	}
}

// A conversation finds out how its client and server fit together, and then
// leaves all to the Handler for that case.
type conversation struct {
	*rpc.Link
	Options
	family *family

	settled atomic.Pointer[rpc.Handler] // set once, by a task of the gate
	modern  atomic.Bool                 // the server has shown that it speaks the new era
}

func (c *conversation) FromClient(m *rpc.Message) { c.Gate.Pass(m) }

func (c *conversation) FromServer(m *rpc.Message) {
	if h := c.settled.Load(); h != nil {
		(*h).FromServer(m)
		return
	}
	c.Client.Send(m)
}

func (c *conversation) route(m *rpc.Message) {
	if h := c.settled.Load(); h != nil {
		(*h).FromClient(m)
		return
	}
	if m.Kind != rpc.Request {
		c.Server.Send(m)
		return
	}
	if m.Method == mcp.Discover && mcp.Version(m) == "" {
		m = m.WithParams(mcp.Stamp(m.Params, "{}", ""))
	}
	switch modern := mcp.Version(m) != ""; {
	case m.Method == mcp.Initialize && !modern:
		c.open(m, c.openOld)
	case m.Method == mcp.Ping && !modern: // allowed before a handshake, so it must not cause one
		c.Client.Send(m.Reply("{}"))
	case !modern:
		c.open(m, c.openBare)
	case c.modern.Load():
		c.Server.Send(m)
	case m.Method == mcp.Discover && !c.Modern:
		c.passProbe(m)
	default:
		c.open(m, c.openNew)
	}
}

// open has opener take the first request of a conversation, and holds back the rest meanwhile.
func (c *conversation) open(first *rpc.Message, opener func(*rpc.Message)) {
	c.Gate.Defer(func() {
		if c.settled.Load() != nil {
			c.route(first)
		} else {
			opener(first)
		}
	})
}

func (c *conversation) settle(h rpc.Handler) { c.settled.Store(&h) }

// untranslated is the Handler where client and server are both old.
type untranslated struct{ *rpc.Link }

func (u untranslated) FromClient(m *rpc.Message) { u.Server.Send(m) }
func (u untranslated) FromServer(m *rpc.Message) { u.Client.Send(m) }
