package era

import (
	"cmp"
	"slices"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A listen that is lost is opened again after a pause, which grows until one is acknowledged.
const (
	minBackoff = time.Second
	maxBackoff = time.Minute
)

// A listener is the one listen that gives an old client its notifications. To
// change what it asks for, the next is opened first, so that none is missed.
type listener struct {
	wanted  mcp.Subscription
	current rpc.ID         // the listen that the server has acknowledged
	next    rpc.ID         // its replacement, until that is acknowledged
	waiting []*rpc.Message // the client's requests to subscribe or unsubscribe, which wait for next
	backoff time.Duration
}

func (u *upgrade) listenForChanges() {
	u.listener.wanted.Methods = nil
	for _, list := range []mcp.List{mcp.Tools, mcp.Prompts, mcp.Resources} {
		if raw.Get(u.discovered, "capabilities", list.Capability, "listChanged") == "true" {
			u.listener.wanted.Methods = append(u.listener.wanted.Methods, list.Changed)
		}
	}
	u.listen()
}

func (u *upgrade) subscribe(m *rpc.Message) {
	l, uri := &u.listener, raw.String(m.Params, "uri")
	if raw.Get(u.discovered, "capabilities", "resources", "subscribe") != "true" {
		err := rpc.Errorf(rpc.CodeMethodNotFound, "the server offers no subscriptions to resources")
		u.mu.Post(u.Client, m.Fail(err))
		return
	}
	l.forget(uri)
	if m.Method == mcp.Subscribe {
		l.wanted.URIs = append(l.wanted.URIs, uri)
	}
	l.waiting = append(l.waiting, m)
	u.listen()
}

// listen replaces the listen with one for what is wanted now.
func (u *upgrade) listen() {
	l := &u.listener
	u.stopListen(&l.next)
	if len(l.wanted.Methods)+len(l.wanted.URIs) == 0 {
		u.stopListen(&l.current)
		u.answerWaiting("", nil)
		return
	}
	request := rpc.NewRequest(u.Server.NewID(), mcp.Listen, u.stamp(raw.Object("notifications", l.wanted.Filter())))
	l.next = request.ID
	u.Gate.Defer(func() {
		u.Server.Ask(request, func(reply *rpc.Message) {
			u.mu.Lock()
			defer u.mu.Unlock()
			u.listenEnded(request.ID, reply.Err())
		})
	})
}

func (u *upgrade) stopListen(id *rpc.ID) {
	if old := *id; old != "" {
		u.Gate.Defer(func() { u.Server.Cancel(old, "it is no longer needed") })
	}
	*id = ""
}

// fromListen takes a notification of one of our listens.
func (u *upgrade) fromListen(id rpc.ID, m *rpc.Message) {
	l := &u.listener
	switch {
	case m.Method == rpc.MethodCancelled:
		u.listenEnded(id, nil)
	case m.Method == mcp.Acknowledged && id == l.next:
		u.stopListen(&l.current)
		l.current, l.next, l.backoff = id, "", 0
		u.answerWaiting(raw.Get(m.Params, "notifications", "resourceSubscriptions"), nil)
	case m.Method != mcp.Acknowledged && id == l.current:
		u.mu.Post(u.Client, untagged(m))
	}
}

func (u *upgrade) listenEnded(id rpc.ID, refusal *rpc.Error) {
	l := &u.listener
	switch id {
	case l.next:
		u.stopListen(&l.next)
		u.answerWaiting("", refusal)
	case l.current:
		u.stopListen(&l.current)
	default:
		return
	}
	permanent := refusal != nil && refusal.Code != rpc.CodeInternal
	if l.current != "" || permanent {
		return
	}
	l.backoff = min(max(2*l.backoff, minBackoff), maxBackoff)
	time.AfterFunc(l.backoff, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.Ctx.Err() == nil && l.current == "" && l.next == "" {
			u.listen()
		}
	})
}

// answerWaiting answers the client's requests to subscribe, given the JSON
// array of resources that the server has granted, or its refusal.
func (u *upgrade) answerWaiting(granted string, refusal *rpc.Error) {
	l, has := &u.listener, map[string]bool{}
	for uri := range raw.Items(granted) {
		has[raw.String(uri)] = true
	}
	wanted := slices.Clone(l.wanted.URIs)
	for _, m := range l.waiting {
		uri := raw.String(m.Params, "uri")
		if m.Method == mcp.Unsubscribe || has[uri] || !slices.Contains(wanted, uri) {
			u.mu.Post(u.Client, m.Reply("{}"))
			continue
		}
		l.forget(uri)
		err := cmp.Or(refusal, rpc.Errorf(rpc.CodeInvalidParams, "the server gives no updates of %q", uri))
		u.mu.Post(u.Client, m.Fail(err))
	}
	l.waiting = nil
}

func (l *listener) forget(uri string) {
	l.wanted.URIs = slices.DeleteFunc(l.wanted.URIs, func(other string) bool { return other == uri })
}
