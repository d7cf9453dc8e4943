package reconnect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A session is what a client of the old era says only once, so that a new server must be told by us.
type session struct {
	initialize, initialized, level *rpc.Message
	subscriptions                  map[string]*rpc.Message // by resource
}

func (m *session) noteSuccess(request *rpc.Message) {
	switch request.Method {
	case mcp.Initialize:
		*m = session{initialize: request, initialized: m.initialized}
	case mcp.SetLevel:
		m.level = request
	case mcp.Subscribe:
		if m.subscriptions == nil {
			m.subscriptions = map[string]*rpc.Message{}
		}
		m.subscriptions[raw.String(request.Params, "uri")] = request
	case mcp.Unsubscribe:
		delete(m.subscriptions, raw.String(request.Params, "uri"))
	}
}

func (m *session) noteNotification(n *rpc.Message) {
	if n.Method == mcp.Initialized {
		m.initialized = n
	}
}

func (m *session) subscribed() bool { return len(m.subscriptions) > 0 }

func (m *session) clone() session {
	c := *m
	c.subscriptions = maps.Clone(m.subscriptions)
	return c
}

// bounced is the failure of a handshake that did not reach the server.
type bounced struct{ error }

// replay sends a new server the handshake, the subscriptions and the log level.
func (m *session) replay(ctx context.Context, server *rpc.Peer) error {
	switch reply := server.Await(m.initialize.WithID(server.NewID())); {
	case reply.Unsent:
		return bounced{reply.Err()}
	case reply.Error != "":
		return fmt.Errorf("reconnecting to the server: %s", reply.Err().Message)
	}
	if m.initialized != nil {
		server.Send(m.initialized)
	}
	for _, request := range append(slices.Collect(maps.Values(m.subscriptions)), m.level) {
		if request == nil {
			continue
		}
		if _, err := server.Call(ctx, request.Method, request.Params); err != nil {
			diag.Printf("the new server did not take %s again: %v", request.Method, err)
		}
	}
	return nil
}
