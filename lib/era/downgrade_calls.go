package era

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// firstCallID keeps the ids of calls apart from those of a client's probe and of [rpc.Peer.NewID].
const firstCallID = 1 << 29

const (
	// failGrace is how long a call has to end by itself, once its input requests have failed.
	failGrace = time.Second
	// pingTimeout is how long a server has to show that it has seen a cancellation.
	pingTimeout = time.Minute
)

// A call is one request that runs on the old server. It has an id of ours,
// because it can outlive the client's request: if the server asks for input, the
// client's request ends with input_required, and a later request resumes the call.
type call struct {
	sent    *rpc.Message   // as the server gets it; its id is also its progress token
	request *rpc.Message   // the client's open request; nil while suspended, and once cancelled
	meta    *requestMeta   // of that request
	inputs  []*rpc.Message // the server's unanswered input requests
	reply   *rpc.Message   // the server's response, if it came while the call was suspended

	state       string // the requestState as JSON text, while suspended
	suspendedAt time.Time
	expiry      *time.Timer // ends a suspension, or failGrace

	onTurn    func()      // what to do when the call gets its turn; nil if it is not queued
	idle      bool        // it has waited for the client so long that it can give up its turn
	turnTimer *time.Timer // for idleAfter or shareAfter
}

// hasRequest reports whether c is a call with an open request of the client.
func (c *call) hasRequest() bool { return c != nil && c.request != nil }

// begin starts a call for the client's request m.
func (d *downgrade) begin(m *rpc.Message, meta *requestMeta) {
	for key, response := range raw.Members(m.Member("inputResponses")) {
		if strings.HasPrefix(key, urlKey) && raw.String(response, "action") != "accept" {
			d.mu.Post(d.Client, m.Fail(errors.New("the call needs a visit to a URL, which the user did not accept")))
			return
		}
	}
	d.lastID++
	c := &call{sent: oldCall(m, meta, rpc.ID(strconv.FormatInt(d.lastID, 10)))}
	if !d.attach(c, m, meta) {
		return
	}
	if meta.level >= d.level || raw.Get(d.initResult, "capabilities", "logging") == "" {
		if d.admit(c) {
			d.mu.Post(d.Server, c.sent)
		}
		return
	}
	// The session has one log level, so it is the lowest that any call has wanted.
	d.lowestLevel = min(d.lowestLevel, meta.level)
	d.ask(mcp.SetLevel, levelParams(d.lowestLevel), func(reply *rpc.Message) {
		if reply.Error == "" {
			d.level = min(d.level, meta.level)
		}
		if c.hasRequest() && d.admit(c) {
			d.sendLater(c.sent)
		}
	})
}

func levelParams(level int) string { return raw.Object("level", raw.Quote(logLevels[level])) }

// attach makes request the client's open request for c. If the request's id is
// in use, it answers with an error and reports false.
func (d *downgrade) attach(c *call, request *rpc.Message, meta *requestMeta) bool {
	if err := d.requests.Add(request, c); err != nil {
		d.mu.Post(d.Client, request.Fail(err))
		return false
	}
	c.request, c.meta = request, meta
	return true
}

// answer ends the client's request for c.
func (d *downgrade) answer(c *call, reply *rpc.Message) {
	d.requests.Take(c.request.ID)
	c.request = nil
	d.mu.Post(d.Client, reply)
}

// finish takes the server's response to a call.
func (d *downgrade) finish(reply *rpc.Message) {
	id := reply.ID.Key()
	if id == d.turns.abandoned {
		d.turns.abandoned = ""
	}
	c := d.running[id]
	if c == nil {
		return
	}
	d.failInputs(c, "the call has ended")
	c.reply = reply
	if c.hasRequest() {
		d.report(c)
	}
	if reply.Error == "" {
		d.markTried(c)
	} else if d.mayAsk(c) {
		// A call can fail while its input request is open, for example when the server crashes.
		d.refuseUnattributed(errWhoseRequest)
	}
	d.release(c)
}

// report answers the client's request for c, if there is something to answer
// with: the server's response, or else its input requests.
func (d *downgrade) report(c *call) {
	switch {
	case c.reply != nil:
		d.answer(c, d.newReply(c.request, c.reply))
	case len(c.inputs) > 0:
		d.suspend(c)
	}
}

// cancel takes the client's cancellation of a request.
func (d *downgrade) cancel(id rpc.ID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	entry, open := d.requests.Take(id)
	switch {
	case !open:
	case entry.Request.Method == mcp.Listen:
		d.unlisten(entry.Request)
	default:
		entry.Value.request = nil
		d.abort(entry.Value, "the client cancelled the call")
	}
}

// abort stops c on the server.
//
// A server does not answer a cancelled call, so we cannot know when it ends. A
// call that waits for input usually ends, with an answer, as soon as its input
// requests fail. So it gets the chance to do that before it is cancelled.
func (d *downgrade) abort(c *call, reason string) {
	if d.running[c.sent.ID] == nil {
		d.release(c)
		return
	}
	d.wake(c, func() {
		if d.mayAsk(c) {
			d.refuseUnattributed(errAfterCancel)
		}
		if len(c.inputs) == 0 {
			d.sendCancel(c, reason)
			return
		}
		d.failInputs(c, reason)
		d.after(&c.expiry, failGrace, func() { d.sendCancel(c, reason) })
	})
}

// sendCancel cancels c, if it is still running. It counts as running until a ping
// has come back, so that what the server had already sent for it reaches no other call.
func (d *downgrade) sendCancel(c *call, reason string) {
	if d.running[c.sent.ID] == nil {
		return
	}
	d.markAbandoned(c)
	d.ownRequests++
	d.Gate.Defer(func() {
		d.Server.Send(rpc.NewCancel(c.sent.ID, reason))
		go d.releaseAfterPing(c)
	})
}

func (d *downgrade) releaseAfterPing(c *call) {
	ctx, cancel := context.WithTimeout(d.Ctx, pingTimeout)
	defer cancel()
	_, _ = d.Server.Call(ctx, mcp.Ping, "") // any answer will do
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ownRequests--
	d.release(c)
}
