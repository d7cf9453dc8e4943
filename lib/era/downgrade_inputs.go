package era

// An old server asks its client for roots, sampling or elicitation with a request
// of its own, and keeps the call open meanwhile. A new client expects the result
// input_required, and then sends its request again with the responses. This file
// converts between the two.

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A client need never come back with its input. So only so many calls wait for it, and only so long.
const (
	maxSuspended   = 1000
	suspendTimeout = 10 * time.Minute
)

var (
	errNoCall = rpc.Errorf(rpc.CodeInvalidRequest,
		"a client of protocol revision %s can be asked only during a call, a prompt or a read", mcp.Modern)
	errWhoseRequest = errors.New(
		"several calls are running, and the request does not say whose it is; make the call again")
	errAfterCancel = errors.New(
		"a cancelled call may still be running, and the request does not say whose it is; make the call again")
)

// takeInputRequest takes a request of the server.
func (d *downgrade) takeInputRequest(input *rpc.Message) {
	if input.Method == mcp.Ping {
		d.sendLater(input.Reply("{}"))
		return
	}
	if err := checkInputRequest(input.Method, input.Params, d.capabilities); err != nil {
		d.sendLater(input.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "the client cannot answer %s: %v", input.Method, err)))
		return
	}
	if input.Related == "" {
		d.attribute(input)
		return
	}
	d.addInput(d.running[input.Related], input)
}

// addInput gives an input request to c, which may be nil, or refuses it.
func (d *downgrade) addInput(c *call, input *rpc.Message) {
	switch {
	case c == nil || !d.mayAsk(c) || !c.hasRequest() && c.state == "":
		d.sendLater(input.Fail(errNoCall))
	case len(c.inputs) == maxInputRequests:
		d.sendLater(input.Fail(errTooManyInputs))
	default:
		c.inputs = append(c.inputs, input)
		d.giveTurn(c)
		if c.hasRequest() {
			d.report(c)
		}
	}
}

// dropInputRequest takes the server's cancellation of an input request. Its call then runs again.
func (d *downgrade) dropInputRequest(id rpc.ID) {
	matches := func(input *rpc.Message) bool { return input.ID.Key() == id.Key() }
	d.turns.unattributed = slices.DeleteFunc(d.turns.unattributed, matches)
	for _, c := range d.running {
		if slices.ContainsFunc(c.inputs, matches) {
			c.inputs = slices.DeleteFunc(c.inputs, matches)
			d.giveTurn(c)
			return
		}
	}
}

func (d *downgrade) failInputs(c *call, reason string) {
	for _, input := range c.inputs {
		d.sendLater(input.Fail(errors.New(reason)))
	}
	c.inputs = nil
}

// inputKey names an input request in inputRequests and inputResponses.
func inputKey(input *rpc.Message) string { return "q" + string(input.ID.Key()) }

// suspend answers the client's request with input_required, and keeps c until the client comes back.
func (d *downgrade) suspend(c *call) {
	if len(d.suspended) >= maxSuspended {
		byAge := func(a, b *call) int { return a.suspendedAt.Compare(b.suspendedAt) }
		d.expire(slices.MinFunc(slices.Collect(maps.Values(d.suspended)), byAge))
	}
	c.state, c.suspendedAt = raw.Quote(rand.Text()), time.Now()
	d.suspended[c.state] = c
	d.after(&c.expiry, suspendTimeout, func() { d.expire(c) })
	d.resetIdle(c)

	requests := ""
	for _, input := range c.inputs {
		requests = raw.Set(requests, newInputRequest(input.Method, input.Params), inputKey(input))
	}
	d.answer(c, c.request.Reply(inputRequired(requests, c.state)))
}

func (d *downgrade) endSuspension(c *call) {
	delete(d.suspended, c.state)
	stop(&c.expiry)
	c.state = ""
}

func (d *downgrade) expire(c *call) {
	d.endSuspension(c)
	d.abort(c, "the client gave no answer in time")
}

// resume takes a client's request that has a requestState, and gives its responses to the suspended call.
func (d *downgrade) resume(m *rpc.Message, meta *requestMeta) {
	c := d.suspended[raw.Quote(raw.String(m.Member("requestState")))]
	if c == nil || !sameCall(c.sent, m) {
		d.mu.Post(d.Client, m.Fail(rpc.Errorf(rpc.CodeInvalidParams,
			"the requestState is unknown, used, expired or another call's; make the call again without it")))
		return
	}
	if !d.attach(c, m, meta) {
		return
	}
	d.endSuspension(c)
	if c.reply != nil {
		d.report(c)
		return
	}
	d.wake(c, func() { d.deliver(c, m.Member("inputResponses")) })
}

// deliver sends the server the client's responses. The client is asked again for any that are missing.
func (d *downgrade) deliver(c *call, responses string) {
	var missing []*rpc.Message
	for _, input := range c.inputs {
		if response := raw.Get(responses, inputKey(input)); response != "" {
			d.sendLater(input.Reply(response))
		} else {
			missing = append(missing, input)
		}
	}
	c.inputs = missing
	d.report(c)
}

func sameCall(a, b *rpc.Message) bool {
	return targetOf(a) == targetOf(b) && raw.String(a.Member("uri")) == raw.String(b.Member("uri"))
}
