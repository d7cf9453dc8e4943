package mcp

import (
	"context"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A Session is a conversation of the old era in which we are the client and
// have no capabilities. Behind the era stage it reaches any server.
type Session struct {
	*rpc.Peer
	// Greeting is the result of the handshake: capabilities, serverInfo, instructions.
	Greeting string

	hungUp chan struct{}
}

// Dial opens end and shakes hands. Notify, if not nil, gets the server's
// notifications. The caller must call [Session.End].
func Dial(ctx context.Context, end rpc.End, info Implementation, notify func(*rpc.Message)) (*Session, error) {
	s := &Session{Peer: rpc.NewPeer(nil), hungUp: make(chan struct{})}
	err := s.Open(end, func(m *rpc.Message) { s.receive(m, notify) }, func(error) { close(s.hungUp) })
	if err != nil {
		return nil, err
	}
	s.Greeting, err = s.Call(ctx, Initialize, raw.Object(
		"protocolVersion", raw.Quote(LatestOld), "capabilities", "{}", "clientInfo", raw.Marshal(info)))
	if err != nil {
		s.End(err)
		return nil, err
	}
	s.Send(rpc.NewNotification(Initialized, ""))
	return s, nil
}

func (s *Session) receive(m *rpc.Message, notify func(*rpc.Message)) {
	switch {
	case m.Kind == rpc.Request && m.Method == Ping:
		s.Send(m.Reply("{}"))
	case m.Kind == rpc.Request:
		s.Send(m.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "this client cannot answer %s", m.Method)))
	case m.Kind == rpc.Notification && notify != nil:
		notify(m)
	}
}

// End closes the server as [rpc.Conn.Close] does, and waits until it is gone.
func (s *Session) End(cause error) {
	s.Close(cause)
	<-s.hungUp
}

// List returns all entries of a list, or none if the server does not offer it.
func (s *Session) List(ctx context.Context, list List) ([]string, error) {
	if raw.Get(s.Greeting, "capabilities", list.Capability) == "" {
		return nil, nil
	}
	return FetchList(ctx, s.Peer, list, "")
}
