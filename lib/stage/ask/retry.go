package ask

// In the new era a server asks by answering input_required with a requestState.
// The client then sends the request again, with that state and the user's answer
// (MCP 2026-07-28, "Multi round-trip requests"). Our state is a random key to a
// ticket that stays here, so a client can neither forge it nor use it twice.

import (
	"crypto/rand"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/internal/jsontext"
)

const (
	maxTickets  = 1000
	statePrefix = "mcpipe-ask-"
	inputKey    = "mcpipe-approval"
)

// A ticket lets one retry of one request go on.
type ticket struct {
	approval
	issued time.Time

	// If the user has approved, and the server then asked for input of its own,
	// approved is set and serverState has the JSON text of its state, or "".
	approved    bool
	serverState string
}

func stateOf(m *rpc.Message) string { return raw.String(m.Member("requestState")) }

// hasTicket reports whether m is a retry of ours. It may be so after an edit
// has taken away the rule that asked.
func (c *conversation) hasTicket(m *rpc.Message) bool {
	state := stateOf(m)
	if !strings.HasPrefix(state, statePrefix) {
		return false
	}
	_, ours := c.tickets.Get(state) // another stage further on may have issued it
	return ours
}

// issue stores t, and returns the JSON text of its state.
func (c *conversation) issue(t ticket) string {
	// These are slices of the request, which may be far larger.
	t.Name, t.arguments, t.runs = strings.Clone(t.Name), strings.Clone(t.arguments), strings.Clone(t.runs)
	t.issued = time.Now()
	state := statePrefix + rand.Text()
	c.tickets.Put(state, t, len(t.Name)+len(t.arguments)+len(t.serverState))
	return raw.Quote(state)
}

func (c *conversation) admitModern(m *rpc.Message, a approval) error {
	if stateOf(m) != "" {
		return c.redeem(m, a)
	}
	if !showsForms(raw.Get(m.Member("_meta"), mcp.KeyCapabilities)) {
		err := a.denial(cannotAsk)
		err.Code, err.Data = mcp.CodeCapabilityRequired, raw.Set(err.Data, `{"elicitation":{}}`, "requiredCapabilities")
		return err
	}
	question := raw.Object("method", raw.Quote(mcp.Elicit), "params", c.form(a))
	c.Client.Send(m.Reply(raw.Object(
		"resultType", `"input_required"`,
		"inputRequests", raw.Object(inputKey, question),
		"requestState", c.issue(ticket{approval: a}))))
	return nil
}

// redeem takes a retry, and passes it on if its ticket and the user's answer allow that.
func (c *conversation) redeem(m *rpc.Message, a approval) error {
	t, found := c.tickets.Take(stateOf(m))
	switch {
	case !found:
		return a.denial("its requestState is used, expired or unknown; make the call again without it")
	case t.Target != a.Target || jsontext.Canonical(t.arguments) != jsontext.Canonical(a.arguments):
		return a.denial("the user was asked about another call or other arguments; make the call again")
	case !t.approved && time.Since(t.issued) > c.Timeout:
		return c.timedOut(a)
	}
	params := m.Params
	if m.Member("arguments") != "" && t.arguments != a.arguments {
		params = raw.Set(params, t.arguments, "arguments") // in the order that the user saw
	}
	if !t.approved {
		if err := a.judgeAnswer(raw.Get(params, "inputResponses", inputKey)); err != nil {
			return err
		}
		params = raw.Delete(params, "inputResponses")
	}
	params = raw.Delete(params, "requestState")
	if t.serverState != "" {
		params = raw.Set(params, t.serverState, "requestState")
	}
	c.Approved(m)
	c.Server.Forward(m.WithParams(params), func(reply *rpc.Message) { c.Client.Send(c.carryApproval(t, reply)) })
	return nil
}

// carryApproval lets the approval cover the server's own further rounds of the same request.
func (c *conversation) carryApproval(t ticket, reply *rpc.Message) *rpc.Message {
	if raw.String(reply.Member("resultType")) != "input_required" {
		return reply
	}
	t.approved, t.serverState = true, strings.Clone(reply.Member("requestState"))
	return reply.WithResult(raw.Set(reply.Result, c.issue(t), "requestState"))
}
