package era

// This file handles the first request of a conversation, and finds the server's era.

import (
	"cmp"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// openOld takes a client's handshake.
func (c *conversation) openOld(initialize *rpc.Message) {
	replies := make(chan *rpc.Message, 1)
	c.Server.Forward(initialize, func(reply *rpc.Message) {
		// Success is passed on here, so that it stays ahead of what the server says next.
		if reply.Error == "" {
			c.setHandler(untranslated{c.Link})
			c.Client.Send(reply)
		}
		replies <- reply
	})
	var reply *rpc.Message
	select {
	case reply = <-replies:
	case <-c.Ctx.Done():
		return
	}
	if reply.Error == "" {
		return
	}
	if up := c.tryUpgrade(reply, initialize.Params); up != nil {
		up.FromClient(initialize)
	} else {
		c.Client.Send(reply)
	}
}

// openBare takes a request that comes with neither a handshake nor _meta.
func (c *conversation) openBare(first *rpc.Message) {
	params := initializeParams("{}", "")
	reply := c.handshake(params, func(string) rpc.Handler { return untranslated{c.Link} })
	if reply.Error == "" || c.tryUpgrade(reply, params) != nil {
		c.route(first)
		return
	}
	if reply.Err().Code == rpc.CodeMethodNotFound { // the server knows neither era's first request
		c.setHandler(untranslated{c.Link})
		c.route(first)
		return
	}
	c.Client.Send(first.Fail(reply.Err()))
}

// tryUpgrade probes a server that has refused the handshake. If the server is of
// the new era, it installs an upgrade as the handler and returns it.
func (c *conversation) tryUpgrade(refusal *rpc.Message, initParams string) *upgrade {
	if refusal.Err().Code == rpc.CodeInternal { // the server is out of reach, which tells no era
		return nil
	}
	up := newUpgrade(c.Link, initParams)
	probe := c.probe(up.stamp(""))
	defer c.Server.Cancel(probe.id, probeIgnored)
	reply := probe.wait(c.Ctx)
	if reply == nil || reply.Error != "" || !speaksModern(reply) {
		return nil
	}
	up.discovered = reply.Result
	c.setHandler(up)
	return up
}

// openNew takes a request of the new era for a server whose era is not known.
// The request cannot serve as the probe: an old server might run it with no handshake.
func (c *conversation) openNew(first *rpc.Message) {
	if err := mcp.CheckModern(first); err != nil && err.Code == rpc.CodeInvalidParams {
		c.Client.Send(first.Fail(err))
		return
	}
	if !c.modern.Load() {
		if err := c.findEra(first.Member("_meta")); err != nil {
			c.Client.Send(first.Fail(err))
			return
		}
	}
	c.route(first)
}

// findEra either marks the server as new, or opens it as an old one and installs
// a downgrade as the handler. Meta is that of the client's request.
func (c *conversation) findEra(meta string) *rpc.Error {
	capabilities, info := raw.Get(meta, mcp.KeyCapabilities), raw.Get(meta, mcp.KeyClientInfo)
	probe := c.probe(mcp.Stamp("", cmp.Or(capabilities, "{}"), info))
	defer c.Server.Cancel(probe.id, probeIgnored)
	probe.wait(c.Ctx)
	if c.modern.Load() {
		return nil
	}
	params := initializeParams(capabilities, info)
	err := c.handshake(params, func(result string) rpc.Handler {
		if c.modern.Load() { // the probe's answer was only late
			return nil
		}
		return newDowngrade(c, capabilities, params, result)
	}).Err()
	if err == nil {
		return nil
	}
	if !mcp.IsModernError(err) && !speaksModern(probe.wait(c.Ctx)) {
		return err
	}
	c.modern.Store(true)
	return nil
}

// handshake opens an old server ourselves, and returns its response. On success
// it installs the handler that newHandler makes of the result, unless that is nil.
func (c *conversation) handshake(params string, newHandler func(result string) rpc.Handler) *rpc.Message {
	reply := c.Server.Await(rpc.NewRequest(c.Server.NewID(), mcp.Initialize, params))
	if reply.Error != "" {
		return reply
	}
	if h := newHandler(reply.Result); h != nil {
		c.setHandler(h)
		c.Server.Send(rpc.NewNotification(mcp.Initialized, ""))
	}
	return reply
}

func initializeParams(capabilities, clientInfo string) string {
	return raw.Object(
		"protocolVersion", raw.Quote(mcp.LatestOld),
		"capabilities", withoutTasks(cmp.Or(capabilities, "{}")),
		"clientInfo", cmp.Or(clientInfo, anonymous))
}

// anonymous stands in where the old era needs a name and the new one gave none.
const anonymous = `{"name":"mcpipe","version":"1"}`

// withoutTasks hides tasks from the other side, since the two eras' designs do not fit.
func withoutTasks(capabilities string) string {
	capabilities = raw.Delete(capabilities, "tasks")
	return raw.Delete(capabilities, "extensions", "io.modelcontextprotocol/tasks")
}
