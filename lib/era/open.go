package era

import (
	"cmp"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// openOld takes a client's handshake.
func (c *conversation) openOld(hello *rpc.Message) {
	var reply *rpc.Message
	answered := make(chan struct{})
	c.Server.Forward(hello, func(m *rpc.Message) {
		defer close(answered)
		if reply = m; m.Error == "" { // passed on here, to stay ahead of what the server says next
			c.settle(untranslated{c.Link})
			c.Client.Send(m)
		}
	})
	select {
	case <-answered:
	case <-c.Ctx.Done():
		return
	}
	if reply.Error == "" {
		return
	}
	if up := c.upgradeAfter(reply, hello.Params); up != nil {
		up.FromClient(hello)
	} else {
		c.Client.Send(reply)
	}
}

// openBare takes a request that comes with neither a handshake nor _meta.
func (c *conversation) openBare(first *rpc.Message) {
	hello := helloParams("{}", "")
	reply := c.handshake(hello, func(string) rpc.Handler { return untranslated{c.Link} })
	switch {
	case reply.Error == "", c.upgradeAfter(reply, hello) != nil:
		c.route(first)
	case reply.Err().Code == rpc.CodeMethodNotFound: // it has no opening at all
		c.settle(untranslated{c.Link})
		c.route(first)
	default:
		c.Client.Send(first.Fail(reply.Err()))
	}
}

// upgradeAfter settles on translating for an old client, if the refusal of its
// handshake turns out to come from a new server.
func (c *conversation) upgradeAfter(refusal *rpc.Message, hello string) *upgrade {
	if refusal.Err().Code == rpc.CodeInternal { // the server is out of reach, which tells no era
		return nil
	}
	up := newUpgrade(c.Link, hello)
	probe := c.probe(up.stamp(""))
	defer c.Server.Cancel(probe.id, passedOver)
	reply := probe.wait(c.Ctx)
	if reply == nil || reply.Error != "" || !speaksModern(reply) {
		return nil
	}
	up.discovered = reply.Result
	c.settle(up)
	return up
}

// openNew takes a request of the new era for a server whose era is not known.
// The request itself is no probe: an old server might run it with no handshake.
func (c *conversation) openNew(first *rpc.Message) {
	meta := first.Member("_meta")
	capabilities, info := raw.Get(meta, mcp.KeyCapabilities), raw.Get(meta, mcp.KeyClientInfo)
	if err := mcp.CheckModern(first); err != nil && err.Code == rpc.CodeInvalidParams {
		c.Client.Send(first.Fail(err))
		return
	}
	if c.modern.Load() {
		c.route(first)
		return
	}
	probe := c.probe(mcp.Stamp("", cmp.Or(capabilities, "{}"), info))
	defer c.Server.Cancel(probe.id, passedOver)
	if probe.wait(c.Ctx); !c.modern.Load() {
		reply := c.handshake(helloParams(capabilities, info), func(greeting string) rpc.Handler {
			if c.modern.Load() { // it was only slow to start
				return nil
			}
			return newDowngrade(c.Link, c.family, capabilities, greeting)
		})
		if err := reply.Err(); err != nil && !mcp.IsModernError(err) && !speaksModern(probe.wait(c.Ctx)) {
			c.Client.Send(first.Fail(err))
			return
		} else if err != nil {
			c.modern.Store(true)
		}
	}
	c.route(first)
}

// handshake opens an old server ourselves, and returns its response. On success
// the conversation is settled on what handler makes of the result, if not nil.
func (c *conversation) handshake(hello string, handler func(greeting string) rpc.Handler) *rpc.Message {
	reply := c.Server.Await(rpc.NewRequest(c.Server.NewID(), mcp.Initialize, hello))
	if reply.Error == "" {
		if h := handler(reply.Result); h != nil {
			c.settle(h)
			c.Server.Send(rpc.NewNotification(mcp.Initialized, ""))
		}
	}
	return reply
}

func helloParams(capabilities, info string) string {
	return raw.Object("protocolVersion", raw.Quote(mcp.LatestOld),
		"capabilities", withoutTasks(cmp.Or(capabilities, "{}")), "clientInfo", cmp.Or(info, anonymous))
}

// anonymous stands in where the old era needs a name and the new one gave none.
const anonymous = `{"name":"mcpipe","version":"1"}`

// withoutTasks hides tasks from the other side: the two eras' designs do not fit.
func withoutTasks(capabilities string) string {
	return raw.Delete(raw.Delete(capabilities, "tasks"), "extensions", "io.modelcontextprotocol/tasks")
}
