package rpc

import (
	"cmp"
	"context"
)

// A Link is a stage's place in one conversation.
type Link struct {
	Client, Server *Peer
	// Ctx ends when the server hangs up.
	Ctx context.Context
	// Gate is for a stage that holds the client's messages back. If it is set
	// at the start, a Close in good order lets them through first.
	Gate *Gate
}

// A Handler is a stage's part in one conversation. It passes messages on, or
// answers them, through its [Link]. Its methods may run at the same time, are
// bound by [Conn.Send]'s contract, and never see the answers to its own requests.
type Handler interface {
	FromClient(m *Message)
	FromServer(m *Message)
}

// Intercept returns next behind a stage, for which start makes the Handler of
// each conversation. Start runs before next is opened, and must not send.
func Intercept(next End, start func(*Link) Handler) End {
	return func(client Conn) (Conn, error) {
		ctx, cancel := context.WithCancelCause(context.Background())
		link := &Link{Client: NewPeer(client), Server: NewPeer(nil), Ctx: ctx}
		handler := start(link)
		err := link.Server.Open(next, handler.FromServer, func(cause error) {
			link.Client.Abandon(cause)
			cancel(cmp.Or(cause, ErrHungUp))
			client.Close(cause)
		})
		if err != nil {
			cancel(err)
			return nil, err
		}
		return Funcs{
			OnSend: func(m *Message) {
				if !link.Client.Claim(m) {
					handler.FromClient(m)
				}
			},
			OnClose: func(cause error) {
				if cause == nil && link.Gate != nil {
					link.Gate.close(link.Server)
				} else {
					link.Server.Close(cause)
				}
			},
		}, nil
	}
}
