// Package rpc is the JSON-RPC layer that every program shares. It keeps each
// message as the text that it came in, frames messages as lines, and defines
// how the parts of a program connect.
//
// A program has a front, some stages and an end. The front accepts a client and
// opens an [End], which is a server. Each [Stage] stands between the two.
// Messages are pushed: the goroutine that reads one calls each stage in turn.
//
// Start with [Message] and [Conn]. To write a stage, read [Intercept] and [Link].
package rpc

import "errors"

// A Conn is one party to a conversation, as the other sees it. Both methods are
// safe for concurrent use, and messages that one goroutine sends keep their order.
type Conn interface {
	// Send hands over a request, a notification or a response. It blocks only
	// while the party is too slow a reader, and never waits for an answer. It
	// cannot fail: a request that goes nowhere gets an error response, or is
	// still open when the server hangs up. Send may call straight back into
	// the sender, so hold no lock across it.
	Send(m *Message)

	// Close, on a server, starts to end it and returns: in good order if cause
	// is nil, else in a hurry. It does not wait for open calls, and may be
	// called more than once.
	//
	// Close, on a client, is the server hanging up. That happens exactly once,
	// asked for or not, when all that the server held is released. A nil cause
	// is a clean end. Whoever keeps the client's [Calls] then fails them.
	Close(cause error)
}

// An End opens a conversation with a server on behalf of client. It returns at
// once, and uses client only from other goroutines or from the returned Conn's
// methods. After an error it does not use client at all.
type End func(client Conn) (server Conn, err error)

// ErrHungUp is why open calls fail when a server hangs up and gives no cause.
var ErrHungUp = errors.New("the server ended before it answered")

// Funcs makes a Conn of two functions.
type Funcs struct {
	OnSend  func(*Message)
	OnClose func(cause error)
}

// Send calls OnSend.
func (f Funcs) Send(m *Message) { f.OnSend(m) }

// Close calls OnClose.
func (f Funcs) Close(cause error) { f.OnClose(cause) }

// Deliver passes what an end has read from a server on to client, so that no
// stage meets a batch or a broken message. A broken response becomes an error
// for its call, and a broken request is refused to the server. It returns the
// fault of anything else that is not a message.
func Deliver(m *Message, client, server Conn) error {
	switch {
	case m.Kind == Batch:
		var fault error
		for _, part := range m.Parts {
			fault = errors.Join(fault, Deliver(part, client, server))
		}
		return fault
	case m.Kind != Invalid:
		client.Send(m)
	case m.ID == "":
		return m.Fault
	case m.Method != "":
		server.Send(m.Fail(m.Fault))
	default:
		client.Send(m.Fail(Errorf(CodeInternal, "the server's answer was refused: %v", m.Fault)))
	}
	return nil
}
