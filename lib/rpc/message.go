package rpc

import "mcpipe/lib/raw"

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

// A Message is one JSON-RPC message. Its JSON fields are slices of Text, or ""
// if absent.
//
// A Message is immutable, so it can be kept and shared. Do not assign to its
// fields: the With methods return an edited copy.
type Message struct {
	Text   string // as it came, on one line
	ID     ID
	Method string // decoded
	Params string
	Result string
	Error  string

	// Related is set on a server's request or notification. It is the id of the
	// client's request that caused it, if that is known. It is not on the wire.
	// A stage that renumbers requests must renumber it too.
	Related ID

	Parts []*Message // of a Batch
	Fault *Error     // why it is Invalid; ID and Method then hold what could be made out

	Kind Kind
	// Ambiguous is set if a key of the envelope is repeated or misspelt
	// (see [raw.Alike]), so that the next reader may see a different message.
	Ambiguous bool
	// Unsent marks the error that [Message.Bounce] makes.
	Unsent bool

	listed   bool      // members is complete, so the text need not be read again
	parsedAs uint32    // the fingerprint of the fields when they were parsed; 0 for a literal
	burst    *burst    // the reader that will flush it, if any
	members  []member  // of the params or the result
	few      [3]member // backs members, for the usual number of them
}

type member struct{ key, value string }

// maxMembers bounds the list of members, which could take many times the memory of their text.
const maxMembers = 32

func (m *Message) body() string {
	if m.Kind == Response {
		return m.Result
	}
	return m.Params
}

// Member is [raw.Get] in the params or the result. It seldom reads them again,
// so it costs the same however large they are.
func (m *Message) Member(key string) string {
	if !m.listed {
		return raw.Get(m.body(), key)
	}
	for _, member := range m.members {
		if member.key == key {
			return member.value
		}
	}
	return ""
}

// Sole is [raw.Sole] in the params or the result. Like Member, it seldom reads them again.
func (m *Message) Sole(key string) (value string, ok bool) {
	if !m.listed {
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

// Reply returns the response to m that has this JSON text as its result. If the
// text is not JSON, or is nested too deeply, it returns an error response.
func (m *Message) Reply(result string) *Message { return m.orFail(respond(m.ID, "result", result)) }

// orFail returns reply, or an error response to m if reply is invalid.
func (m *Message) orFail(reply *Message) *Message {
	if reply.Kind == Invalid {
		return m.Fail(Errorf(CodeInternal, "the answer cannot be sent: %v", unsendable(reply)))
	}
	return reply
}

// Fail returns the error response to m. An err that holds no [*Error] gets [CodeInternal].
func (m *Message) Fail(err error) *Message { return respond(m.ID, "error", asError(err).JSON()) }

// Bounce is [Message.Fail] for a request that is known not to have run, because
// the server is down or has forgotten the session. Only such a request may be
// sent again, on a new Conn.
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

// ProgressToken returns the token under which a request asks for progress.
func (m *Message) ProgressToken() ID {
	return ID(raw.Get(m.Member("_meta"), "progressToken"))
}

// MethodCancelled is the notification that cancels a request.
const MethodCancelled = "notifications/cancelled"

// NewCancel returns the notification that cancels the request id.
func NewCancel(id ID, reason string) *Message {
	return NewNotification(MethodCancelled, raw.Object("requestId", string(id), "reason", raw.Quote(reason)))
}

// Cancels returns the id of the request that m cancels, or "" if m is no cancellation.
func (m *Message) Cancels() ID {
	if m.Kind != Notification || m.Method != MethodCancelled {
		return ""
	}
	return ID(m.Member("requestId"))
}
