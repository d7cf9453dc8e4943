// Package lenient puts up with servers that stray from JSON-RPC. The ends that
// reach other people's servers wrap themselves in it, so that every stage sees
// a server that answers each request once, under the request's own id.
//
// What a correct server sends passes unchanged. mcpipe-servers(7) lists what is
// tolerated. Start with [Wrap]. ids.go chooses the ids on the wire, and
// unnamed.go deals with answers that name no request.
package lenient

import (
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// Wrap is an [rpc.Stage]. Next may send it responses that have no id.
func Wrap(next rpc.End) rpc.End {
	return func(client rpc.Conn) (rpc.Conn, error) {
		c := &conn{client: client, calls: map[rpc.ID]call{}, aliases: newAliases()}
		c.mu.Lock() // the server may speak before next has returned
		defer c.mu.Unlock()
		server, err := next(rpc.Funcs{OnSend: c.fromServer, OnClose: c.hungUp})
		if err != nil {
			return nil, err
		}
		c.server = server
		return c, nil
	}
}

// A Forgetter is a server's Conn that keeps state for each open call. It is told
// of a call that was given its answer here.
type Forgetter interface{ Forget(id rpc.ID) }

// A conn is one conversation. To the client it is the server's Conn.
type conn struct {
	client, server rpc.Conn

	mu        sync.Mutex
	calls     map[rpc.ID]call // by the key of the id on the wire
	cancelled []rpc.ID        // keys of cancelled calls, oldest first
	sent      uint64          // requests so far
	aliases   aliases
	unnamed   unnamed

	delivering sync.WaitGroup // the timer of unnamed is sending errors
}

// A call is a request that the server may yet answer.
type call struct {
	request *rpc.Message // as the client sent it; nil once it is cancelled
	id      rpc.ID       // the client's
	wireID  rpc.ID
	number  uint64 // its place among the requests
	retried bool   // it was sent again, with params
	suspect bool   // an unnamed answer may have been meant for it
}

// maxCancelled is how many cancelled calls are remembered. Some servers answer
// them all the same, and that answer must not pass for another call's.
const maxCancelled = 1024

func (c *conn) Send(m *rpc.Message) {
	c.mu.Lock()
	if m.Kind == rpc.Request {
		m = c.begin(m, false)
	} else {
		c.unnamed.notifications++
		c.unnamed.unanswered++
		c.unnamed.notifiedAfter = c.sent
		if id := m.Cancels(); id != "" {
			m = c.cancel(id, m)
		}
	}
	c.mu.Unlock()
	c.server.Send(m)
}

func (c *conn) Close(cause error) { c.server.Close(cause) }

// begin opens a call, and returns its request as the server is to get it.
func (c *conn) begin(request *rpc.Message, retry bool) *rpc.Message {
	c.sent++
	opened := call{request: request, id: request.ID, wireID: request.ID, number: c.sent, retried: retry}
	key, wire := keyOf(request.ID), request
	if c.needsAlias(request.ID, key) {
		key = c.newAlias(request.ID)
		opened.wireID, wire = key, request.WithID(key)
	}
	// Params are optional, but some servers want them on every request.
	if request.Params == "" && (retry || isOwn(request.ID)) {
		wire = wire.WithParams("{}")
	}
	c.calls[key] = opened
	return wire
}

// cancel takes note that a call is cancelled, and returns the notification for the server.
func (c *conn) cancel(id rpc.ID, notification *rpc.Message) *rpc.Message {
	key, aliased := c.aliases.byClient[id.Key()]
	if aliased {
		notification = notification.WithParams(raw.Set(notification.Params, string(key), "requestId"))
	} else {
		key = keyOf(id)
	}
	if open := c.calls[key]; open.request != nil && open.id.Key() == id.Key() {
		c.abandon(key, open)
		c.unnamed.lastCancel = time.Now()
		c.reschedule()
	}
	return notification
}

// abandon stops waiting for a call that the server may yet answer.
func (c *conn) abandon(key rpc.ID, open call) {
	c.end(key, open)
	// As slices, the ids would keep the whole request in memory.
	key = rpc.ID(strings.Clone(string(key)))
	c.calls[key] = call{id: rpc.ID(strings.Clone(string(open.id)))}
	c.cancelled = append(c.cancelled, key)
	if len(c.cancelled) > maxCancelled {
		if oldest := c.cancelled[0]; c.calls[oldest].request == nil {
			delete(c.calls, oldest)
		}
		c.cancelled = c.cancelled[1:]
	}
}

func (c *conn) end(key rpc.ID, ended call) {
	delete(c.calls, key)
	if ended.request != nil && ended.wireID != ended.id {
		delete(c.aliases.byClient, ended.id.Key())
	}
	if ended.suspect {
		c.unnamed.suspects--
	}
}

func (c *conn) fromServer(m *rpc.Message) {
	c.mu.Lock()
	if m.Kind == rpc.Response {
		m = c.answered(m)
		if m != nil && m.Kind == rpc.Request {
			c.mu.Unlock()
			go c.server.Send(m) // the server's reader must not wait for the server
			return
		}
	} else {
		m = c.restoreIDs(m)
	}
	c.mu.Unlock()
	if m != nil {
		c.client.Send(m)
	}
}

// answered returns the response for the client, or a request to send in its
// place, or nil.
func (c *conn) answered(reply *rpc.Message) *rpc.Message {
	if reply.Error != "" {
		reply = withValidError(reply)
	}
	key := keyOf(reply.ID)
	ended, known := c.calls[key]
	if !known {
		c.takeUnknown(reply)
		return nil
	}
	c.end(key, ended)
	if ended.suspect {
		c.reschedule()
	}
	if ended.number > c.unnamed.notifiedAfter {
		c.unnamed.notifications = 0 // the server has read past them
	}
	if ended.request == nil && c.isOpen(ended.id) {
		return nil // the client has used the id again
	}
	if reply.Error != "" && !ended.retried && wantsParams(ended.request, reply.Err()) {
		return c.begin(ended.request, true)
	}
	if reply.ID == ended.id || reply.ID.Key() == ended.id.Key() {
		return reply
	}
	isListen := ended.request != nil && ended.request.Method == mcp.Listen
	if isListen && raw.Get(reply.Result, "_meta", mcp.KeySubscription) != "" {
		reply = reply.WithResult(raw.Set(reply.Result, string(ended.id), "_meta", mcp.KeySubscription))
	}
	return reply.WithID(ended.id)
}

// wantsParams reports whether a request was refused for having no params. Only
// those that need none and change nothing are worth a second try.
func wantsParams(request *rpc.Message, refusal *rpc.Error) bool {
	if request == nil || request.Params != "" {
		return false
	}
	if request.Method != mcp.Ping && !strings.HasSuffix(request.Method, "/list") {
		return false
	}
	return refusal.Code == rpc.CodeInvalidParams || refusal.Code == rpc.CodeInvalidRequest ||
		strings.Contains(strings.ToLower(refusal.Message), "params")
}

// withValidError gives an error the code and the message that JSON-RPC asks for.
// The SDKs drop a response without them, and its call then hangs.
func withValidError(reply *rpc.Message) *rpc.Message {
	code, message := raw.Get(reply.Error, "code"), raw.Get(reply.Error, "message")
	if isNumber(code) && strings.HasPrefix(message, `"`) {
		return reply
	}
	fault := reply.Err()
	if fault.Message == "" {
		fault.Message = raw.String(reply.Error)
	}
	if fault.Message == "" {
		fault.Message = reply.Error
	}
	return reply.Fail(fault)
}

func (c *conn) hungUp(cause error) {
	c.mu.Lock()
	c.forgetUnnamed()
	c.mu.Unlock()
	c.delivering.Wait()
	c.client.Close(cause)
}

func dropped(reply *rpc.Message, why string) {
	diag.Debugf("dropped an answer %s: %.200s", why, reply.Error)
}
