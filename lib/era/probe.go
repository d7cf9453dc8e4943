package era

import (
	"context"
	"slices"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Some old servers never answer a method that they do not know. A timeout cannot
// tell them from a server that is slow to start, but a ping can. A server that
// answers the ping is running, and so has ignored the probe that came before it.
const (
	pingAfter    = 300 * time.Millisecond
	reorderWait  = 100 * time.Millisecond // for a server that answers out of order
	probeTimeout = 3 * time.Second        // for one that answers nothing before a handshake
)

// probeIgnored is the reason with which a probe is cancelled.
const probeIgnored = "the server has not answered it"

// A probe is one server/discover on its way.
type probe struct {
	id       rpc.ID
	answered chan struct{}
	reply    *rpc.Message  // set before answered is closed
	ignored  chan struct{} // closed when the server has answered a later ping instead
}

// probe asks the server whether it speaks the new era.
func (c *conversation) probe(params string) *probe {
	request := rpc.NewRequest(c.Server.NewID(), mcp.Discover, params)
	p := c.newProbe(request)
	c.Server.Ask(request, func(reply *rpc.Message) { c.record(p, reply) })
	return p
}

// passProbe passes on a client's own probe, and refuses it for a server that ignores it.
func (c *conversation) passProbe(request *rpc.Message) {
	p := c.newProbe(request)
	c.Server.Forward(request, func(reply *rpc.Message) {
		c.record(p, reply)
		c.Client.Send(reply)
	})
	go func() {
		select {
		case <-p.ignored:
			if c.Server.Recall(request, probeIgnored) { // the client may use the id again
				err := rpc.Errorf(rpc.CodeMethodNotFound, "the server does not answer %s", mcp.Discover)
				c.Client.Send(request.Fail(err))
			}
		case <-p.answered:
		case <-c.Ctx.Done():
		}
	}()
}

func (c *conversation) newProbe(request *rpc.Message) *probe {
	p := &probe{id: request.ID, answered: make(chan struct{}), ignored: make(chan struct{})}
	go func() {
		if !p.pendingAfter(c.Ctx, pingAfter) {
			return
		}
		// With _meta, the ping cannot tip a server of both eras into the old one.
		ping := rpc.NewRequest(c.Server.NewID(), mcp.Ping, mcp.ParamsLike(request))
		c.Server.Ask(ping, func(reply *rpc.Message) {
			if reply.Error == "" && raw.Get(reply.Result, "resultType") == "" {
				time.AfterFunc(reorderWait, func() { close(p.ignored) })
			}
		})
	}()
	return p
}

func (c *conversation) record(p *probe, reply *rpc.Message) {
	if speaksModern(reply) {
		c.modern.Store(true)
	}
	p.reply = reply
	close(p.answered)
}

// pendingAfter waits for up to d, and reports whether the probe is still neither answered nor ignored.
func (p *probe) pendingAfter(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-p.answered:
	case <-p.ignored:
	case <-ctx.Done():
	}
	return false
}

// wait returns the response, or nil if none has come in good time.
func (p *probe) wait(ctx context.Context) *rpc.Message {
	p.pendingAfter(ctx, probeTimeout)
	select {
	case <-p.answered:
		return p.reply
	default:
		return nil
	}
}

// speaksModern reports whether the response to a probe comes from a server of the new era. It may be nil.
func speaksModern(reply *rpc.Message) bool {
	if reply == nil {
		return false
	}
	versions := raw.Get(reply.Result, "supportedVersions")
	if err := reply.Err(); err != nil {
		if err.Code != mcp.CodeUnsupportedVersion {
			return mcp.IsModernError(err)
		}
		versions = raw.Get(err.Data, "supported")
	}
	return slices.Contains(slices.Collect(raw.Items(versions)), raw.Quote(mcp.Modern))
}
