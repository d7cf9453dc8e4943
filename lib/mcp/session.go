package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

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

// The limits on a list, which stop a server whose pages never end.
const (
	maxPages   = 10_000
	MaxEntries = 250_000
	maxBytes   = 128 << 20
)

// FetchList walks the pages of a list and returns the JSON text of each entry.
// Params is what each request starts from: see [mcp.ParamsLike]. A server that
// does not know the method has no entries.
func FetchList(ctx context.Context, server *rpc.Peer, list List, params string) ([]string, error) {
	var entries []string
	seen, firstPage, cursor, size := map[string]bool{}, "", "", 0
	for len(seen) < maxPages {
		page, err := server.Call(ctx, list.Method, params)
		listed := raw.Get(page, list.Member)
		// An empty cursor is one like any other, but some servers mean the end by it.
		ended := cursor == `""` && (listed == firstPage || refused(err, rpc.CodeInvalidParams))
		if ended || refused(err, rpc.CodeMethodNotFound) {
			return entries, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", list.Method, err)
		}
		firstPage, size = cmp.Or(firstPage, listed), size+len(page)
		for entry := range raw.Items(listed) {
			if entries = append(entries, entry); len(entries) > MaxEntries {
				break
			}
		}
		if len(entries) > MaxEntries || size > maxBytes {
			return nil, fmt.Errorf("%s: the server's list is over the limit of %d entries or %d MiB", list.Method, MaxEntries, maxBytes>>20)
		}
		if cursor = raw.Get(page, "nextCursor"); cursor == "" || cursor == "null" {
			return entries, nil
		}
		if seen[cursor] {
			break
		}
		seen[cursor], params = true, raw.Set(params, cursor, "cursor")
	}
	return nil, fmt.Errorf("%s: the server's pages never end: a cursor came twice, or there are over %d", list.Method, maxPages)
}

func refused(err error, code int) bool {
	refusal, ok := errors.AsType[*rpc.Error](err)
	return ok && refusal.Code == code
}
