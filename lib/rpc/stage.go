package rpc

import (
	"cmp"
	"context"
	"sync"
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
// each conversation. Start must not send.
func Intercept(next End, start func(*Link) Handler) End {
	return func(client Conn) (Conn, error) {
		ctx, cancel := context.WithCancelCause(context.Background())
		link := &Link{Client: NewPeer(client), Server: NewPeer(nil), Ctx: ctx}
		var (
			handler Handler
			ready   sync.WaitGroup // a server may speak before next has returned
		)
		ready.Add(1)
		defer ready.Done()
		server, err := next(Funcs{
			OnSend: func(m *Message) {
				if ready.Wait(); !link.Server.Claim(m) {
					handler.FromServer(m)
				}
			},
			OnClose: func(cause error) {
				ready.Wait()
				link.Server.Abandon(cause)
				link.Client.Abandon(cause)
				cancel(cmp.Or(cause, ErrHungUp))
				client.Close(cause)
			},
		})
		if err != nil {
			cancel(err)
			return nil, err
		}
		link.Server.Conn = server
		handler = start(link)
		return Funcs{
			OnSend: func(m *Message) {
				if !link.Client.Claim(m) {
					handler.FromClient(m)
				}
			},
			OnClose: func(cause error) {
				if cause == nil && link.Gate != nil {
					link.Gate.close(server)
				} else {
					server.Close(cause)
				}
			},
		}, nil
	}
}
