// Package mux is the stage that lets many conversations share one server.
//
// Clients choose their ids and progress tokens without regard to each other, so
// each request goes on under a number that is never used again. A message of the
// server goes to the client that it names. If it names none and could be for
// several, it reaches none of them.
//
// The stage does not translate. To serve clients of both eras, put the era stage
// before it. To outlast a crash of the server, put the reconnect stage after it.
//
// Start with [Share]. route.go finds the client for a server's message, and
// session.go merges the sessions of the old era into one.
package mux

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Share is an [rpc.Stage]. All conversations of the End that it returns use one
// conversation of next. The first to come opens that, and the last to leave
// closes it. If next hangs up, it hangs up on them all.
//
// A client whose Send blocks holds up the others. So a front must drop a client
// that falls behind, and not wait for it.
func Share(next rpc.End) rpc.End {
	return (&mux{next: next}).open
}

type mux struct {
	next rpc.End

	mu      rpc.Mutex // guards all state in this package
	current *server   // nil while there is no client
}

// A server is one conversation of the next End, with the clients that share it.
type server struct {
	*mux
	peer *rpc.Peer

	clients   map[*client]struct{}
	lastID    uint64
	calls     map[rpc.ID]*call   // by our id, which is also the progress token
	byClient  map[callKey]*call  // the same, by the client's id
	cancelled map[rpc.ID]*call   // that the server may still be working on
	requests  rpc.Calls[*client] // of the server, each with the client that got it

	greeting string                     // the result of the handshake, once that has succeeded
	waiting  []func(reply *rpc.Message) // for the handshake that is under way
}

// A client is one of the conversations that share a server. To its front it is
// the server's Conn.
type client struct {
	*server
	conn      rpc.Conn
	openCalls int
	closed    bool
	session   *session // nil unless it has sent initialize
}

// A call is a client's request on the server. It does not hold the request's text.
type call struct {
	client    *client
	number    rpc.ID // our id for it
	id, token rpc.ID // as the client knows them
	isListen  bool
	mayAsk    bool // the server may send requests on its behalf
	wantsLogs bool
	subscribe string // the resource, if it is resources/subscribe

	cancelledAt time.Time
}

type callKey struct {
	client *client
	id     rpc.ID
}

var errClientLeft = errors.New("the client has left")

func (x *mux) open(conn rpc.Conn) (rpc.Conn, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.current == nil {
		s := &server{
			mux: x, peer: rpc.NewPeer(nil), clients: map[*client]struct{}{},
			calls: map[rpc.ID]*call{}, byClient: map[callKey]*call{}, cancelled: map[rpc.ID]*call{},
		}
		if err := s.peer.Open(x.next, s.fromServer, s.hungUp); err != nil {
			return nil, err
		}
		x.current = s
	}
	c := &client{server: x.current, conn: conn}
	c.clients[c] = struct{}{}
	return c, nil
}

func (s *server) hungUp(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == s {
		s.current = nil
	}
	for c := range s.clients {
		c.closed = true
		s.mu.After(func() { c.conn.Close(cause) })
	}
	clear(s.clients)
}

// Send takes a message of the client.
func (c *client) Send(m *rpc.Message) {
	c.mu.Lock()
	m = c.translate(m)
	c.mu.Unlock()
	if m != nil {
		c.peer.Send(m)
	}
}

// translate returns m as the server is to get it, or nil if it is not to.
func (c *client) translate(m *rpc.Message) *rpc.Message {
	switch {
	case c.closed:
		return nil
	case m.Kind == rpc.Response:
		if request, _ := c.requests.Get(m.ID); request.Value != c {
			return nil
		}
		c.requests.Take(m.ID)
		return m
	case m.Method == rpc.MethodCancelled:
		if call := c.byClient[callKey{c, m.Cancels().Key()}]; call != nil {
			c.cancel(call, raw.String(m.Params, "reason"))
		}
		return nil
	case m.Method == mcp.Initialized, m.Method == mcp.RootsChanged:
		return nil
	case m.Kind == rpc.Notification:
		return m
	}
	m = c.merge(m)
	if m == nil {
		return nil
	}
	return c.begin(m)
}

// begin opens a call for a request, and returns the request under our id.
func (c *client) begin(m *rpc.Message) *rpc.Message {
	c.lastID++
	meta := m.Member("_meta")
	call := &call{
		client: c,
		number: rpc.ID(strconv.FormatUint(c.lastID, 10)),
		// As slices these two would keep m in memory, beside its copy.
		id:        rpc.ID(strings.Clone(string(m.ID))),
		token:     rpc.ID(strings.Clone(raw.Get(meta, "progressToken"))),
		isListen:  m.Method == mcp.Listen,
		mayAsk:    m.Method == mcp.CallTool || m.Method == mcp.GetPrompt || m.Method == mcp.ReadResource,
		wantsLogs: raw.Get(meta, mcp.KeyLogLevel) != "",
	}
	if m.Method == mcp.Subscribe {
		call.subscribe = raw.String(m.Member("uri"))
	}
	c.calls[call.number] = call
	c.byClient[callKey{c, call.id.Key()}] = call
	c.openCalls++
	if call.token != "" {
		m = m.WithParams(raw.Set(m.Params, string(call.number), "_meta", "progressToken"))
	}
	return m.WithID(call.number)
}

func (s *server) end(call *call) {
	delete(s.calls, call.number)
	delete(s.byClient, callKey{call.client, call.id.Key()})
	call.client.openCalls--
}

// cancel withdraws a call. The server need not stop at once, or at all, so the
// call is remembered as a possible source of the server's next messages.
func (s *server) cancel(call *call, reason string) {
	s.end(call)
	s.mu.Post(s.peer, rpc.NewCancel(call.number, cmp.Or(reason, "the client cancelled the call")))
	call.cancelledAt = time.Now()
	s.cancelled[call.number] = call
	time.AfterFunc(lateRequests, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.cancelled, call.number)
	})
}

// Close ends this conversation. The server ends with the last one.
func (c *client) Close(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, present := c.clients[c]; !present {
		return
	}
	c.closed = true
	if len(c.clients) == 1 {
		if c.current == c.server {
			c.current = nil
		}
		c.mu.After(func() { c.peer.Close(cause) }) // hungUp tells the client
		return
	}
	delete(c.clients, c)
	c.withdrawAll(cmp.Or(cause, errClientLeft))
	c.mu.After(func() { c.conn.Close(cause) })
}

// withdrawAll takes back whatever the server still holds for a client that has left.
func (c *client) withdrawAll(cause error) {
	if c.openCalls > 0 {
		for _, call := range c.calls {
			if call.client == c {
				c.cancel(call, cause.Error())
			}
		}
	}
	if c.session == nil {
		return
	}
	for _, request := range c.requests.All() {
		if request.Value == c {
			c.requests.Take(request.Request.ID)
			c.mu.Post(c.peer, request.Request.Fail(cause))
		}
	}
	for uri := range c.session.resources {
		if !c.isSubscribed(uri) {
			request := rpc.NewRequest(c.peer.NewID(), mcp.Unsubscribe, raw.Object("uri", raw.Quote(uri)))
			c.mu.After(func() { c.peer.Ask(request, func(*rpc.Message) {}) })
		}
	}
}
