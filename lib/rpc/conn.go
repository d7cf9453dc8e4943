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
	// Send gives the party a request, a notification or a response. It never
	// waits for an answer. It blocks only for back-pressure.
	//
	// Send cannot fail. A request that cannot be delivered gets an error
	// response, or is still open when the server hangs up.
	//
	// Send may call back into the sender, so hold no lock across it.
	Send(m *Message)

	// Close, on a server, starts its shutdown and returns at once. The shutdown
	// is graceful if cause is nil. Close may be called more than once.
	//
	// Close, on a client, tells it that the server has hung up. That happens
	// exactly once, when the server has released all that it held. A nil cause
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

// Deliver passes a message that an end has read from a server on to client. It
// ensures that no stage sees a batch or an invalid message:
//
//   - A batch is taken apart.
//   - An invalid response becomes an error response for its call.
//   - An invalid request is answered with an error, to the server.
//   - For anything else that is invalid, Deliver returns the fault.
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
