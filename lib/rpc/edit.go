package rpc

import "mcpipe/lib/raw"

// WithID returns m under another id. Relays renumber every message, so the
// rest of it is not read again.
func (m *Message) WithID(id ID) *Message {
	at, ok := offset(m.Text, string(m.ID))
	if !ok || id == m.ID {
		return m.with("id", string(m.ID), string(id))
	}
	return m.splice(at, len(m.ID), string(id))
}

// WithString returns a request whose params have text as the string named key.
// As with [Message.WithID], the rest of it is not read again.
func (m *Message) WithString(key, text string) *Message {
	old, value := m.Member(key), raw.Quote(text)
	at, ok := offset(m.Text, old)
	if !ok || m.Kind == Response {
		return m.WithParams(raw.Set(m.Params, value, key))
	}
	return m.splice(at, len(old), value)
}

// splice returns m with value in place of the size bytes at an offset, which are one whole value.
func (m *Message) splice(at, size int, value string) *Message {
	c := *m
	c.Text = m.Text[:at] + value + m.Text[at+size:]
	moved := func(part string) string {
		from, ok := offset(m.Text, part)
		if !ok {
			return part
		}
		to := from + len(part)
		if from > at {
			from += len(value) - size
		}
		if to > at {
			to += len(value) - size
		}
		return c.Text[from:to]
	}
	c.ID, c.Method = ID(moved(string(m.ID))), moved(m.Method)
	c.Params, c.Result, c.Error = moved(m.Params), moved(m.Result), moved(m.Error)
	c.members = c.few[:0]
	for _, old := range m.members {
		c.members = append(c.members, member{moved(old.key), moved(old.value)})
	}
	c.parsedAs = c.fingerprint()
	return &c
}

// WithParams returns a request or a notification with other params. If params
// is not JSON, the message is Invalid, and [Peer.Send] refuses it.
func (m *Message) WithParams(params string) *Message {
	if m.Kind == Response {
		return m.Fail(Errorf(CodeInternal, "a stage gave params to a response"))
	}
	return m.with("params", m.Params, params)
}

// WithResult returns a response with another result, which replaces an error
// too. If result is not JSON, it returns an error response.
func (m *Message) WithResult(result string) *Message {
	switch {
	case m.Kind != Response:
		fault := Errorf(CodeInternal, "a stage gave a result to %s, which is no response; Reply answers a request", m.Method)
		return &Message{ID: m.ID, Method: m.Method, Fault: fault}
	case m.Error != "" && result != m.Result:
		return m.Reply(result)
	}
	return m.orFail(m.with("result", m.Result, result))
}

// WithIDAndBody is [Message.WithID] together with [Message.WithParams] or, for a
// response, [Message.WithResult]. It copies the message once, and not twice.
func (m *Message) WithIDAndBody(id ID, body string) *Message {
	oldID, oldBody := string(m.ID), m.body()
	idAt, hasID := offset(m.Text, oldID)
	bodyAt, hasBody := offset(m.Text, oldBody)
	if hasID && hasBody && m.Error == "" && idAt < bodyAt {
		c := Parse(m.Text[:idAt] + string(id) + m.Text[idAt+len(oldID):bodyAt] + body + m.Text[bodyAt+len(oldBody):])
		if c.Kind == m.Kind {
			c.Related, c.burst = m.Related, m.burst
			return c
		}
	}
	if m.Kind == Response {
		return m.WithResult(body).WithID(id)
	}
	return m.WithParams(body).WithID(id)
}

// EditMembers is [raw.EditMembers] of the params or the result, which it seldom reads again.
func (m *Message) EditMembers(edit func(key, value string) string) string {
	if !m.listed {
		return raw.EditMembers(m.body(), edit)
	}
	return raw.EditListed(m.body(), func(yield func(key, value string) bool) {
		for _, member := range m.members {
			if !yield(member.key, member.value) {
				return
			}
		}
	}, edit)
}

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
	if c.Kind == Invalid && key != "id" {
		c = &Message{Text: c.Text, ID: m.ID, Method: m.Method, Fault: c.Fault}
	}
	c.Related, c.Unsent, c.burst = m.Related, m.Unsent, m.burst
	return c
}
