package era

import (
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A listen is a subscription of the client.
type listen struct {
	mcp.Subscription
	acknowledged bool           // the client has been sent the acknowledgement
	early        []*rpc.Message // notifications that came while it was being sent
}

// listen serves a new client's listen from the notifications of the session. It
// is acknowledged once the server has answered for each resource in it.
func (d *downgrade) listen(request *rpc.Message) {
	if err := d.requests.Add(request, nil); err != nil {
		d.mu.Post(d.Client, request.Fail(err))
		return
	}
	s := d.grant(request)
	uris, missing := s.URIs, len(s.URIs)+1
	s.URIs = nil
	countDown := func() {
		missing--
		if entry, _ := d.requests.Get(request.ID); missing == 0 && entry.Request == request {
			d.acknowledge(&listen{Subscription: s})
		}
	}
	for _, uri := range uris {
		d.subscribers[uri]++
		d.ask(mcp.Subscribe, uriParams(uri), func(reply *rpc.Message) {
			if reply.Error == "" {
				s.URIs = append(s.URIs, uri)
			}
			countDown()
		})
	}
	countDown()
}

func uriParams(uri string) string { return raw.Object("uri", raw.Quote(uri)) }

func (d *downgrade) acknowledge(l *listen) {
	d.listens = append(d.listens, l)
	d.mu.After(func() {
		d.Client.Send(l.Acknowledge())
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, m := range l.early {
			d.mu.Post(d.Client, m)
		}
		l.acknowledged, l.early = true, nil
	})
}

// notifyListens gives a notification to each listen that wants it.
func (d *downgrade) notifyListens(m *rpc.Message) {
	for _, l := range d.listens {
		switch {
		case !l.Wants(m):
		case l.acknowledged:
			d.mu.Post(d.Client, l.Tag(m))
		default:
			l.early = append(l.early, l.Tag(m))
		}
	}
}

func (d *downgrade) unlisten(request *rpc.Message) {
	d.listens = slices.DeleteFunc(d.listens, func(l *listen) bool { return l.ID == request.ID })
	for _, uri := range d.grant(request).URIs {
		d.subscribers[uri]--
		if d.subscribers[uri] == 0 {
			delete(d.subscribers, uri)
			d.ask(mcp.Unsubscribe, uriParams(uri), func(*rpc.Message) {})
		}
	}
}

func (d *downgrade) grant(request *rpc.Message) mcp.Subscription {
	return mcp.Grant(request, raw.Get(d.initResult, "capabilities"))
}
