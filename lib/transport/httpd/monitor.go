package httpd

import (
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// An origin is the HTTP request that a message came in.
type origin struct {
	start                            time.Time
	caller, remote                   string
	verb, path, session, traceparent string
}

// A record describes one call, or one HTTP request that holds no call.
type record struct {
	*origin
	method, tool string
	traceparent  string // of the message, or else of the header
	status       int
	outcome      string
	reason       string // for a refusal
}

// The outcomes of a record.
const (
	outcomeOK        = "ok"
	outcomeToolError = "tool_error" // a result with isError
	outcomeError     = "error"      // of JSON-RPC
	outcomeCancelled = "cancelled"
	outcomeRefused   = "refused" // by this front, so that it did not run
)

// outcomeOf judges the reply to a call, which is nil if the call was cancelled.
func outcomeOf(reply *rpc.Message) string {
	switch {
	case reply == nil:
		return outcomeCancelled
	case reply.Error != "":
		return outcomeError
	case reply.Member("isError") == "true":
		return outcomeToolError
	}
	return outcomeOK
}

// A monitor gives records to the metrics and the log.
type monitor struct {
	metrics *metrics
	log     *Log // nil for none
}

// describe starts the record of a message, which is nil for a request with no body.
func (o *monitor) describe(from *origin, m *rpc.Message) record {
	r := record{origin: from, traceparent: from.traceparent}
	if m == nil {
		return r
	}
	r.method = m.Method
	if m.Method == mcp.CallTool {
		r.tool = toolOf(m)
	}
	if o.log != nil {
		if own := raw.String(m.Member("_meta"), "traceparent"); own != "" {
			r.traceparent = own
		}
	}
	return r
}

// toolOf returns the name of the tool that a call is for. Behind a fold, all calls go through call_tool.
func toolOf(call *rpc.Message) string {
	name := raw.String(call.Member("name"))
	if name == "call_tool" {
		if inner := raw.String(call.Member("arguments"), "name"); inner != "" {
			return inner
		}
	}
	return name
}

// clone returns a record that does not keep its message in memory.
func (r record) clone() record {
	r.method, r.tool, r.traceparent = strings.Clone(r.method), strings.Clone(r.tool), strings.Clone(r.traceparent)
	return r
}

// call records a call that has ended.
func (o *monitor) call(r *record) {
	elapsed := time.Since(r.start)
	o.metrics.countCall(r, elapsed)
	o.log.add(r, elapsed)
}

// request records an HTTP request that held no call.
func (o *monitor) request(from *origin, m *rpc.Message, status int) {
	r := o.describe(from, m)
	r.status, r.outcome = status, outcomeOK
	o.log.add(&r, time.Since(from.start))
}

func (o *monitor) refusal(from *origin, m *rpc.Message, refused *refusal) {
	r := o.describe(from, m)
	r.status, r.outcome, r.reason = refused.status, outcomeRefused, refused.err.Message
	o.metrics.countRefusal(refused.status)
	o.log.add(&r, time.Since(from.start))
}
