package rpc

import (
	"cmp"
	"context"
	"slices"
)

// A Stage stands between a client and a server. Given the End that lies
// towards the server, it returns the End that the client sees.
type Stage func(next End) End

// Chain joins stages into one. They are listed in the order in which a client's
// message passes them. A nil stage is left out.
func Chain(stages ...Stage) Stage {
	return func(next End) End {
		for _, stage := range slices.Backward(stages) {
			next = stage.To(next)
		}
		return next
	}
}

// To returns next behind s. A nil Stage returns next itself.
func (s Stage) To(next End) End {
	if s == nil {
		return next
	}
	return s(next)
}

// A Link is a stage's place in one conversation.
type Link struct {
	Client, Server *Peer
	// Ctx ends when the server hangs up.
	Ctx context.Context
	// Gate is for a stage that holds the client's messages back. If the stage
	// sets it at the start, an orderly Close lets the held messages through first.
	Gate *Gate
}

// A Handler is a stage's part in one conversation. It passes messages on, or
// answers them, through its [Link].
//
// Its methods may run at the same time, and are bound by the contract of
// [Conn.Send]. They do not see the responses to [Peer.Ask] and [Peer.Forward].
type Handler interface {
	FromClient(m *Message)
	FromServer(m *Message)
}

// Intercept returns next behind a stage. Start makes the stage's Handler for
// each conversation. It runs before next is opened, and must not send.
func Intercept(next End, start func(*Link) Handler) End {
	return func(client Conn) (Conn, error) {
		ctx, cancel := context.WithCancelCause(context.Background())
		link := &Link{Client: NewPeer(client), Server: NewPeer(nil), Ctx: ctx}
		handler := start(link)
		link.Client.receive = handler.FromClient
		err := link.Server.open(next, handler, func(cause error) {
			link.Client.Abandon(cause)
			cancel(cmp.Or(cause, ErrHungUp))
			client.Close(cause)
		})
		if err != nil {
			cancel(err)
			return nil, err
		}
		return &fromClient{link, handler}, nil
	}
}

// fromClient is the Conn through which a client's messages reach a Handler.
type fromClient struct {
	link    *Link
	handler Handler
}

func (c *fromClient) Send(m *Message) {
	if m.Kind != Response || !c.link.Client.Claim(m) {
		c.handler.FromClient(m)
	}
}

func (c *fromClient) Close(cause error) { c.link.closeServer(cause) }

func (l *Link) closeServer(cause error) {
	if cause == nil && l.Gate != nil {
		l.Gate.close(l.Server)
		return
	}
	l.Server.Close(cause)
}
