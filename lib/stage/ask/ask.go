// Package ask is the stage that has the user approve a request before it goes
// on. It asks through the client, by elicitation.
//
// This file has the stage and the old era, in which the request waits here for
// the answer. In the new era the client sends the request again: see retry.go.
package ask

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/stage/fold"
	"mcpipe/lib/stage/internal/access"
	"mcpipe/lib/stage/internal/jsontext"
	"mcpipe/lib/stage/internal/recent"
)

const defaultTimeout = 5 * time.Minute

// Options are the stage's settings.
type Options struct {
	// InUse reports false while no rule asks, and none has. All then passes unread.
	InUse func() bool
	// Rule returns the rule that wants the user asked about a request, or "".
	// It fails if the request is denied. It is called again after an approval,
	// since the rules may have been edited meanwhile.
	Rule       func(*rpc.Message, access.Target) (string, error)
	ServerName string        // named to the user, if not ""
	Timeout    time.Duration // for the user's answer; zero for the default
	// Approved is told of each request that the user has approved, before it goes on.
	Approved func(request *rpc.Message)
}

// New returns the stage.
func New(options Options) fold.Inner {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	return fold.NewInner(func(next rpc.End) rpc.End {
		return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
			c := &conversation{Link: link, Options: options}
			c.tickets.MaxCount, c.tickets.MaxBytes = maxTickets, rpc.DefaultLimit
			return c
		})
	})
}

type conversation struct {
	*rpc.Link
	Options
	canAsk  atomic.Bool // the handshake has declared elicitation by form
	pending access.Pending
	tickets recent.Map[ticket] // by request state
}

// An approval is what the user is asked about.
type approval struct {
	access.Target
	arguments string // a JSON object
	rule      string // that wants it
	runs      string // the subcommand that the arguments select, or ""
}

func (c *conversation) FromServer(m *rpc.Message) { c.Client.Send(m) }

func (c *conversation) FromClient(m *rpc.Message) {
	if m.Method == mcp.Initialize {
		c.canAsk.Store(showsForms(m.Member("capabilities")))
	}
	if !c.InUse() || !access.Runs(m) {
		c.pending.Cancel(m)
		c.Server.Send(m)
		return
	}
	target, err := access.TargetOf(m)
	rule := ""
	if err == nil {
		rule, err = c.Rule(m, target)
	}
	if err == nil && rule == "" && !c.hasTicket(m) {
		c.Server.Send(m)
		return
	}
	if err == nil {
		err = c.ask(m, target, rule)
	}
	if err != nil {
		access.Refuse(c.Link, m, err)
	}
}

// ask sees to the answer of m, unless it returns the error to answer with.
func (c *conversation) ask(m *rpc.Message, target access.Target, rule string) (err error) {
	a := approval{Target: target, rule: rule, runs: access.Subcommand(m)}
	a.arguments, err = access.Arguments(m)
	switch {
	case err != nil:
		return a.denial(err.Error())
	case mcp.Version(m) != "":
		return c.admitModern(m, a)
	case !c.canAsk.Load():
		return a.denial(cannotAsk)
	}
	c.pending.Decide(c.Link, m, func(ctx context.Context) error { return c.elicit(ctx, m, a) }, func() {
		c.Approved(m)
		c.Server.Send(m)
	})
	return nil
}

const cannotAsk = "this client cannot ask the user, as it does not declare elicitation"

// showsForms reports whether a client's capabilities include elicitation by form.
// An empty object means just that (MCP 2025-11-25, "Elicitation", "Capabilities").
func showsForms(capabilities string) bool {
	modes := raw.Get(capabilities, "elicitation")
	return strings.HasPrefix(modes, "{") && (raw.Get(modes, "form") != "" || raw.Get(modes, "url") == "")
}

// elicit asks an old client about request, and returns nil if the user approves.
func (c *conversation) elicit(ctx context.Context, request *rpc.Message, a approval) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	question := rpc.NewRequest(c.Client.NewID(), mcp.Elicit, c.form(a)).WithRelated(request.ID)
	answers := make(chan *rpc.Message, 1)
	c.Client.Ask(question, func(answer *rpc.Message) { answers <- answer })
	select {
	case <-ctx.Done():
		c.Client.Cancel(question.ID, "the approval is no longer needed")
		return c.timedOut(a)
	case answer := <-answers:
		if err := answer.Err(); err != nil {
			return a.denial(fmt.Sprintf("this client cannot ask the user: %.500s", err.Message))
		}
		if err := a.judgeAnswer(answer.Result); err != nil {
			return err
		}
	}
	_, err := c.Rule(request, a.Target)
	return err
}

// form returns the params of the elicitation. It has no fields: to accept it is to approve.
//
// All that a model or a server wrote is quoted on one line, and indented. So it
// cannot pass for our words, and a client that renders Markdown shows it as code.
func (c *conversation) form(a approval) string {
	verb := [...]string{access.Tool: "a call of", access.Prompt: "the use of", access.Resource: "a read of"}[a.Kind]
	var message strings.Builder
	fmt.Fprintf(&message, "Allow %s this %s?\n\n    %s", verb, a.Kind, jsontext.Quote(a.Name))
	if c.ServerName != "" {
		fmt.Fprintf(&message, " of the server %s", jsontext.Quote(c.ServerName))
	}
	if a.runs != "" {
		fmt.Fprintf(&message, ", which runs %s", jsontext.Quote(a.runs))
	}
	heading := "\n\nIts arguments are:\n"
	for name, value := range raw.Members(a.arguments) {
		fmt.Fprintf(&message, "%s\n    %s: %s", heading, jsontext.Quote(name), jsontext.Visible(value))
		heading = ""
	}
	return raw.Object("message", raw.Quote(message.String()), "requestedSchema", `{"type":"object","properties":{}}`)
}

// judgeAnswer returns nil if the result of an elicitation is the user's approval.
func (a approval) judgeAnswer(result string) error {
	switch raw.String(result, "action") {
	case "accept":
		return nil
	case "decline":
		return a.denial("the user declined it")
	case "cancel":
		return a.denial("the user cancelled the question")
	}
	return a.denial("the client sent no answer of the user's")
}

func (c *conversation) timedOut(a approval) error {
	return a.denial(fmt.Sprintf("the question timed out after %v", c.Timeout))
}

func (a approval) denial(reason string) *rpc.Error {
	return access.Denial(a.Target, fmt.Sprintf("%s needs an approval, and %s", cmp.Or(a.rule, "the call"), reason))
}
