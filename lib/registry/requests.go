package registry

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// maxRequests is how many requests of one member may await the client's answer.
const maxRequests = 1000

// A serverRequest is a member's request to the client: an elicitation, sampling or roots.
type serverRequest struct {
	run     *run
	request *rpc.Message // as the member sent it
}

// passRequest passes on a member's request under an id, and a progress token, that no other member uses.
func (r *Registry) passRequest(from *run, m *rpc.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock++
	asked := m.WithID(rpc.ID(strconv.Itoa(r.clock)))
	if m.ProgressToken() != "" {
		asked = asked.WithParams(raw.Set(m.Params, string(asked.ID), "_meta", "progressToken"))
	}
	var err error
	if len(from.requests) >= maxRequests || from.requestBytes > r.options.MaxMessage {
		err = fmt.Errorf("the client has yet to answer the limit of %d requests or %d bytes",
			maxRequests, r.options.MaxMessage)
	} else {
		err = r.requests.Add(asked, serverRequest{from, m})
	}
	if err != nil {
		r.mu.Post(from, m.Fail(err))
		return
	}
	from.requests[m.ID.Key()] = asked.ID
	from.requestBytes += len(m.Text)
	r.mu.Post(r.client, asked)
}

// takeRequest closes the request that the client knows by id. The lock must be held.
func (r *Registry) takeRequest(id rpc.ID) (serverRequest, bool) {
	call, open := r.requests.Take(id)
	if q := call.Value; open {
		delete(q.run.requests, q.request.ID.Key())
		q.run.requestBytes -= len(q.request.Text)
	}
	return call.Value, open
}

// passAnswer gives a response of the client to the member that asked.
func (r *Registry) passAnswer(m *rpc.Message) {
	r.mu.Lock()
	q, open := r.takeRequest(m.ID)
	r.mu.Unlock()
	if open {
		q.run.reply(m, func() {
			q.run.Send(m.WithID(q.request.ID))
			q.run.roots.noteAnswer(q.request)
		})
	}
}

// passProgress gives the client's progress with a request to the member that asked.
func (r *Registry) passProgress(m *rpc.Message) {
	if call, open := r.requests.Get(rpc.ID(m.Member("progressToken"))); open {
		q := call.Value
		q.run.reply(m, func() {
			q.run.Send(m.WithParams(raw.Set(m.Params, string(q.request.ProgressToken()), "progressToken")))
		})
	}
}

// reply queues the sending of m. It does not go behind the calls, which may be waiting for it.
func (n *run) reply(m *rpc.Message, send func()) {
	if err := n.replies.hold(m, send); err != nil {
		n.fail(err)
	}
}

// withdrawRequest withdraws a member's request from the client, or all of them if id is "".
func (r *Registry) withdrawRequest(from *run, id rpc.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ours := []rpc.ID{from.requests[id.Key()]}
	if id == "" {
		ours = slices.Sorted(maps.Values(from.requests))
	}
	for _, id := range ours {
		if _, open := r.takeRequest(id); open {
			r.mu.Post(r.client, rpc.NewCancel(id, from.member.name+" no longer needs it"))
		}
	}
}
