package era

import (
	"context"
	"slices"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Some old servers never answer a method that they do not know, and a clock
// cannot tell them from a server that is slow to start. A ping can: one that
// answers it is up, and has passed over the probe that came first.
const (
	pingAfter     = 300 * time.Millisecond
	reorderWait   = 100 * time.Millisecond // for a server that answers out of order
	probePatience = 3 * time.Second        // for one that answers nothing before a handshake
)

const passedOver = "the server has passed it over"

// A probe is one server/discover on its way.
type probe struct {
	id       rpc.ID
	answered chan struct{}
	reply    *rpc.Message  // set before answered is closed
	ignored  chan struct{} // closed when the server has passed it over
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
			if c.Server.Recall(request, passedOver) { // the client may use the id again
				c.Client.Send(request.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "the server does not answer %s", mcp.Discover)))
			}
		case <-p.answered:
		case <-c.Ctx.Done():
		}
	}()
}

func (c *conversation) newProbe(request *rpc.Message) *probe {
	p := &probe{id: request.ID, answered: make(chan struct{}), ignored: make(chan struct{})}
	go func() {
		if !p.outlasts(c.Ctx, pingAfter) {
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

// outlasts reports whether the probe is still worth waiting for after d.
func (p *probe) outlasts(ctx context.Context, d time.Duration) bool {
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
	p.outlasts(ctx, probePatience)
	select {
	case <-p.answered:
		return p.reply
	default:
		return nil
	}
}

// speaksModern judges the response to a probe, which may be nil.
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
