package access

import (
	"context"

	"mcpipe/lib/rpc"
)

// Pending is the table of a stage's requests that wait for a slow decision.
// Other messages pass them meanwhile. The zero table is ready.
type Pending struct {
	calls rpc.Calls[context.CancelFunc]
}

// Decide runs decide on a goroutine of its own. If that returns nil, it calls
// pass; otherwise it refuses the request. It does neither if the client cancels
// the request first, which also ends the context.
func (p *Pending) Decide(link *rpc.Link, request *rpc.Message, decide func(context.Context) error, pass func()) {
	ctx, cancel := context.WithCancel(link.Ctx)
	if err := p.calls.Add(request, cancel); err != nil {
		cancel()
		Refuse(link, request, err)
		return
	}
	go func() {
		defer cancel()
		err := decide(ctx)
		if ctx.Err() != nil {
			return // the id may belong to another request by now
		}
		if _, open := p.calls.Take(request.ID); !open {
			return
		}
		if err != nil {
			Refuse(link, request, err)
			return
		}
		pass()
	}()
}

// Cancel ends the wait of the request that m withdraws, if it withdraws one.
func (p *Pending) Cancel(m *rpc.Message) {
	if call, open := p.calls.Take(m.Cancels()); open {
		call.Value()
	}
}
