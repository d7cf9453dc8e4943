package limit

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

func timeoutStage(limit time.Duration) rpc.Stage {
	return func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler { return &timeouts{Link: link, limit: limit} })
	}
}

type timeouts struct {
	*rpc.Link
	limit time.Duration
	calls rpc.Calls[*atomic.Pointer[time.Timer]] // a call's timer is set once the call is in the table
}

func (c *timeouts) FromClient(m *rpc.Message) {
	if m.Kind != rpc.Request {
		c.end(m.Cancels())
		c.Server.Send(m)
		return
	}
	timer := new(atomic.Pointer[time.Timer])
	if err := c.calls.Add(m, timer); err != nil {
		c.Client.Send(m.Fail(err))
		return
	}
	if m.Method != mcp.Initialize && m.Method != mcp.Discover && m.Method != mcp.Listen {
		timer.Store(time.AfterFunc(c.limit, func() { c.expire(m) }))
	}
	c.Server.Send(m)
}

// FromServer drops the late answer to a request that has timed out.
func (c *timeouts) FromServer(m *rpc.Message) {
	if m.Kind != rpc.Response || m.ID == "" || c.end(m.ID) {
		c.Client.Send(m)
	}
}

// end stops the timer of a call, and reports whether the call was open.
func (c *timeouts) end(id rpc.ID) bool {
	call, open := c.calls.Take(id)
	if open && call.Value.Load() != nil {
		call.Value.Load().Stop()
	}
	return open
}

// cancelWait is how long the client's error waits for a server that does not read its input.
const cancelWait = 100 * time.Millisecond

const timedOut = "no answer within the limit of "

// expire tells the server first, since the client may then use the id again, or leave.
func (c *timeouts) expire(request *rpc.Message) {
	if call, _ := c.calls.Get(request.ID); call.Request != request || !c.end(request.ID) {
		return
	}
	err := rpc.Errorf(rpc.CodeInternal,
		timedOut+"%v, so the call was cancelled; raise the limit with -timeout", c.limit)
	err.Data = `{"timed_out":true}`
	fail := sync.OnceFunc(func() { c.Client.Send(request.Fail(err)) })
	defer time.AfterFunc(cancelWait, fail).Stop()
	c.Server.Send(rpc.NewCancel(request.ID, err.Message))
	fail()
}

// IsTimeout reports whether a cancellation comes from this stage, and not from the client.
func IsTimeout(cancellation *rpc.Message) bool {
	return strings.HasPrefix(raw.String(cancellation.Member("reason")), timedOut)
}
