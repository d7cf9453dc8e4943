package mux

import (
	"cmp"
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A session is what a client of the old era has told the server. The server has
// one session for all clients, so we remember what each of them asked for.
type session struct {
	capabilities string
	greeted      bool // its initialize has been answered
	level        int  // the index of its log level; -1 until it sets one
	resources    map[string]struct{}
}

// logLevels are those of RFC 5424, from the least severe.
var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// wants reports whether a client takes a request or notification of the server.
// A nil session is a client of the new era, which takes no requests.
func (s *session) wants(m *rpc.Message) bool {
	if s == nil {
		return m.Kind != rpc.Request
	}
	switch m.Method {
	case mcp.Elicit, mcp.ElicitationComplete:
		return raw.Get(s.capabilities, "elicitation") != ""
	case mcp.Sample:
		return raw.Get(s.capabilities, "sampling") != ""
	case mcp.ListRoots:
		return raw.Get(s.capabilities, "roots") != ""
	case mcp.Log:
		return slices.Index(logLevels, raw.String(m.Member("level"))) >= s.level
	case mcp.ResourceUpdated:
		updated := raw.String(m.Member("uri"))
		for uri := range s.resources {
			if mcp.Covers(uri, updated) {
				return true
			}
		}
		return false
	}
	return true
}

// merge notes a request that changes the session. It returns the request that
// the server is to get, or nil if the server need not hear of it.
func (c *client) merge(m *rpc.Message) *rpc.Message {
	if m.Method == mcp.Initialize {
		c.initialize(m)
		return nil
	}
	if c.session == nil {
		return m
	}
	switch m.Method {
	case mcp.SetLevel:
		return c.setLevel(m)
	case mcp.Subscribe:
		c.session.resources[raw.String(m.Member("uri"))] = struct{}{}
	case mcp.Unsubscribe:
		uri := raw.String(m.Member("uri"))
		delete(c.session.resources, uri)
		if c.isSubscribed(uri) {
			c.mu.Post(c.conn, m.Reply("{}"))
			return nil
		}
	case "tasks/list": // it would list the tasks of all clients
		c.mu.Post(c.conn, m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "a shared server does not list its tasks")))
		return nil
	}
	return m
}

// initialize answers a client's handshake from the one that the server has had.
func (c *client) initialize(hello *rpc.Message) {
	session := &session{capabilities: hello.Member("capabilities"), level: -1, resources: map[string]struct{}{}}
	c.session = session
	answer := func(reply *rpc.Message) {
		if reply.Error != "" {
			c.session = nil
			c.mu.Post(c.conn, reply.WithID(hello.ID))
			return
		}
		session.greeted = true
		c.mu.Post(c.conn, hello.Reply(greetingFor(hello, reply.Result)))
	}
	if c.greeting != "" {
		answer(hello.Reply(c.greeting))
		return
	}
	c.waiting = append(c.waiting, answer)
	if len(c.waiting) == 1 {
		request := rpc.NewRequest(c.peer.NewID(), mcp.Initialize, sharedHello(hello.Params))
		c.mu.After(func() { c.peer.Ask(request, c.initialized) })
	}
}

// initialized takes the server's answer to the handshake.
func (s *server) initialized(reply *rpc.Message) {
	if reply.Error == "" {
		s.peer.Send(rpc.NewNotification(mcp.Initialized, "")) // before any client can send a request
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.greeting = reply.Result
	for _, answer := range s.waiting {
		answer(reply)
	}
	s.waiting = nil
}

// sharedHello makes the first client's handshake fit the clients that come later.
// It offers elicitation and sampling, which any of them may have. It withholds
// roots, since a server would apply one client's to all, and tasks.
func sharedHello(params string) string {
	capabilities := raw.Delete(raw.Delete(raw.Get(params, "capabilities"), "roots"), "tasks")
	for _, name := range []string{"elicitation", "sampling"} {
		capabilities = raw.Set(capabilities, cmp.Or(raw.Get(capabilities, name), "{}"), name)
	}
	params = raw.Set(params, capabilities, "capabilities")
	return raw.Set(params, raw.Quote(mcp.LatestOld), "protocolVersion")
}

// greetingFor returns the server's handshake for one client. A client hangs up
// on a revision that is newer than its own.
func greetingFor(hello *rpc.Message, greeting string) string {
	revision := min(mcp.Negotiate(raw.String(hello.Member("protocolVersion"))), raw.String(greeting, "protocolVersion"))
	greeting = raw.Set(greeting, raw.Quote(revision), "protocolVersion")
	return raw.Delete(greeting, "capabilities", "tasks")
}

// setLevel returns the request for the lowest level that any client has set.
func (c *client) setLevel(m *rpc.Message) *rpc.Message {
	lowest := slices.Index(logLevels, raw.String(m.Member("level")))
	if lowest < 0 {
		return m // for the server to refuse
	}
	c.session.level = lowest
	for other := range c.clients {
		if other.session != nil && other.session.level >= 0 {
			lowest = min(lowest, other.session.level)
		}
	}
	return m.WithParams(raw.Set(m.Params, raw.Quote(logLevels[lowest]), "level"))
}

// isSubscribed reports whether any client wants the updates of a resource.
func (s *server) isSubscribed(uri string) bool {
	for c := range s.clients {
		if c.session == nil {
			continue
		}
		if _, ok := c.session.resources[uri]; ok {
			return true
		}
	}
	return false
}
