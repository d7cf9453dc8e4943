package rpc

import (
	"cmp"

	"mcpipe/lib/raw"
)

// Kind says what a message is.
type Kind uint8

// Only fronts and ends meet the kinds Invalid and Batch: a [Conn] carries the rest.
const (
	Invalid Kind = iota
	Batch
	Request
	Notification
	Response
)

// An ID is the JSON text of a request id or a progress token, so that 1 and
// "1" differ and no digit is lost. The empty ID is none.
type ID string

// A Message is one JSON-RPC message. It never changes once it is sent, so it
// can be kept and shared. Its JSON fields are slices of Text, or "" if absent.
type Message struct {
	Text   string // as it came, on one line
	ID     ID
	Method string // decoded
	Params string
	Result string
	Error  string

	// Related names the client's request that this request or notification
	// of a server belongs to, where an end or a stage knows. It is not on the
	// wire, and whoever renumbers requests renumbers it too.
	Related ID

	Parts []*Message // of a Batch
	Fault *Error     // why it is Invalid; ID and Method then hold what could be made out

	Kind Kind
	// Ambiguous is set if a key of the envelope is repeated or misspelt
	// (see [raw.Alike]), so that the next reader may see a different message.
	Ambiguous bool
	// Unsent marks the error that [Message.Bounce] makes.
	Unsent bool

	burst   *burst    // the reader that will flush it, if any
	members []member  // of Params or Result
	few     [3]member // room for the usual number
}

type member struct{ key, value string }

// maxMembers bounds the list of members, which could take many times the memory of their text.
const maxMembers = 32

// crowded reports whether the list may be incomplete, so that the text must be read.
func (m *Message) crowded() bool { return len(m.members) == maxMembers }

func (m *Message) body() string { return cmp.Or(m.Params, m.Result) }

// Member is [raw.Get] in the params or the result. It seldom reads them again,
// so it costs the same however large they are.
func (m *Message) Member(key string) string {
	if m.crowded() {
		return raw.Get(m.body(), key)
	}
	for _, member := range m.members {
		if member.key == key {
			return member.value
		}
	}
	return ""
}

// Sole is to [raw.Sole] as Member is to Get.
func (m *Message) Sole(key string) (value string, ok bool) {
	if m.crowded() {
		return raw.Sole(m.body(), key)
	}
	alike := 0
	for _, member := range m.members {
		if member.key == key || raw.Alike(member.key, key) {
			alike++
		}
	}
	value = m.Member(key)
	return value, alike == 0 || alike == 1 && value != ""
}

// NewRequest returns a request. Params is JSON text, or "" for none.
func NewRequest(id ID, method, params string) *Message {
	return Parse(raw.Object("jsonrpc", `"2.0"`, "id", string(id), "method", raw.Quote(method), "params", params))
}

// NewNotification returns a notification. Params is JSON text, or "" for none.
func NewNotification(method, params string) *Message { return NewRequest("", method, params) }

// Reply returns the response to m that has this JSON text as its result.
func (m *Message) Reply(result string) *Message { return respond(m.ID, "result", result) }

// Fail returns the error response to m. An err that holds no [*Error] gets [CodeInternal].
func (m *Message) Fail(err error) *Message { return respond(m.ID, "error", asError(err).JSON()) }

// Bounce is [Message.Fail] for a request that certainly did not run, because
// the server is down or has forgotten the conversation. It alone may be sent
// again, on a new Conn.
func (m *Message) Bounce(err error) *Message {
	reply := m.Fail(err)
	reply.Unsent = true
	return reply
}

func respond(id ID, key, value string) *Message {
	return Parse(raw.Object("jsonrpc", `"2.0"`, "id", string(id), key, value))
}

// Err returns the error of a failed response, and nil for any other message.
func (m *Message) Err() *Error {
	if m.Error == "" {
		return nil
	}
	return parseError(m.Error)
}

// WithID returns m under another id.
func (m *Message) WithID(id ID) *Message { return m.with("id", string(m.ID), string(id)) }

// WithParams returns m with other params.
func (m *Message) WithParams(params string) *Message { return m.with("params", m.Params, params) }

// WithResult returns m with another result.
func (m *Message) WithResult(result string) *Message { return m.with("result", m.Result, result) }

// WithRelated returns m as belonging to the client's request id.
func (m *Message) WithRelated(id ID) *Message {
	c := *m
	c.Related = id
	return &c
}

// with splices value in place of the member key, whose value is now old.
func (m *Message) with(key, old, value string) *Message {
	if value == old {
		return m
	}
	var c *Message
	if at, ok := offset(m.Text, old); ok {
		c = Parse(m.Text[:at] + value + m.Text[at+len(old):])
	} else {
		c = Parse(raw.Set(m.Text, value, key))
	}
	c.Related, c.Unsent, c.burst = m.Related, m.Unsent, m.burst
	return c
}

// ProgressToken returns the token under which a request asks for progress.
func (m *Message) ProgressToken() ID {
	return ID(raw.Get(m.Member("_meta"), "progressToken"))
}

// MethodCancelled is the notification that withdraws a request.
const MethodCancelled = "notifications/cancelled"

// NewCancel returns the notification that withdraws the request id.
func NewCancel(id ID, reason string) *Message {
	return NewNotification(MethodCancelled, raw.Object("requestId", string(id), "reason", raw.Quote(reason)))
}

// Cancels returns the id of the request that m withdraws, if it withdraws one.
func (m *Message) Cancels() ID {
	if m.Kind != Notification || m.Method != MethodCancelled {
		return ""
	}
	return ID(raw.Get(m.Params, "requestId"))
}
