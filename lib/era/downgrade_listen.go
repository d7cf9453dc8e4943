package era

import (
	"slices"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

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
	step := func() {
		missing--
		if call, _ := d.requests.Get(request.ID); missing == 0 && call.Request == request {
			d.listens = append(d.listens, s)
			d.mu.Post(d.Client, s.Acknowledge())
		}
	}
	for _, uri := range uris {
		d.readers[uri]++
		d.ask(d.request(mcp.Subscribe, "uri", raw.Quote(uri)), func(reply *rpc.Message) {
			if reply.Error == "" {
				s.URIs = append(s.URIs, uri)
			}
			step()
		})
	}
	step()
}

func (d *downgrade) unlisten(request *rpc.Message) {
	d.listens = slices.DeleteFunc(d.listens, func(s mcp.Subscription) bool { return s.ID == request.ID })
	for _, uri := range d.grant(request).URIs {
		if d.readers[uri]--; d.readers[uri] == 0 {
			delete(d.readers, uri)
			d.ask(d.request(mcp.Unsubscribe, "uri", raw.Quote(uri)), func(*rpc.Message) {})
		}
	}
}

func (d *downgrade) grant(request *rpc.Message) mcp.Subscription {
	return mcp.Grant(request, raw.Get(d.greeting, "capabilities"))
}
