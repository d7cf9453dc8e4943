// Package era is the stage that lets any client reach any server, whichever
// era of the protocol each belongs to. mcpipe-eras(7) describes its behaviour.
//
// It translates only a conversation that would otherwise fail, and learns that
// from the server's answer to the first request. A client that knows both eras
// sees an old server refuse its probe. It then falls back, and is not translated.
//
// Start reading at conversation.route. It chooses one of three handlers:
// untranslated, upgrade (an old client and a new server) or downgrade (a new
// client and an old server).
//
// A client's request goes to the server on the goroutine that brought it. Every
// other message for the server is sent by a task of the [rpc.Gate]. That keeps a
// request ahead of its cancellation, whichever goroutines cause them. It also
// means that the goroutine that reads from the server never blocks on writing to it.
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
		sessions := &sessionSet{client: client, end: Stage(next, options), others: map[string]rpc.Conn{}}
		server := &restartable{next: next}
		return sessions.open(rpc.Intercept(server.open, func(link *rpc.Link) rpc.Handler {
			c := &conversation{Link: link, Options: options, sessions: sessions, server: server}
			c.Gate = rpc.NewGate(c.route)
			return c
		}))
	}
}

// A conversation finds out the eras of its client and server. It then leaves
// every message to the Handler for that pair.
type conversation struct {
	*rpc.Link
	Options
	sessions *sessionSet
	server   *restartable

	handler atomic.Pointer[rpc.Handler] // set once, by a task of the gate
	modern  atomic.Bool                 // the server has shown that it speaks the new era
}

func (c *conversation) FromClient(m *rpc.Message) { c.Gate.Pass(m) }

func (c *conversation) FromServer(m *rpc.Message) {
	if h := c.handler.Load(); h != nil {
		(*h).FromServer(m)
		return
	}
	c.Client.Send(m)
}

func (c *conversation) route(m *rpc.Message) {
	if h := c.handler.Load(); h != nil {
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
	modern := mcp.Version(m) != ""
	switch {
	case m.Method == mcp.Initialize && !modern:
		c.open(m, c.openOld)
	case m.Method == mcp.Ping && !modern:
		// The spec allows a ping before the handshake, so it must not cause one.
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

// open gives the first request of a conversation to opener. The client's later
// messages wait until opener returns.
func (c *conversation) open(first *rpc.Message, opener func(*rpc.Message)) {
	c.Gate.Defer(func() {
		if c.handler.Load() != nil {
			c.route(first)
		} else {
			opener(first)
		}
	})
}

func (c *conversation) setHandler(h rpc.Handler) { c.handler.Store(&h) }

// untranslated is the Handler where client and server are both old.
type untranslated struct{ *rpc.Link }

func (u untranslated) FromClient(m *rpc.Message) { u.Server.Send(m) }
func (u untranslated) FromServer(m *rpc.Message) { u.Client.Send(m) }
