package rpc

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A Peer is a Conn to which we also send requests of our own, among those that
// we pass on. Their ids are strings that no other party in the chain uses.
type Peer struct {
	Conn

	prefix string
	last   atomic.Uint64
	calls  Calls[func(*Message)]
}

// NewPeer returns a Peer for conn. Its owner shows it each message from that
// party with [Peer.Claim], and the end of the conversation with [Peer.Abandon].
func NewPeer(conn Conn) *Peer {
	return &Peer{Conn: conn, prefix: `"mcpipe-` + strconv.FormatUint(rand.Uint64()>>16, 36) + "-"}
}

// Open makes p, which has no Conn yet, the server that end opens, and takes on
// both of those duties. Receive gets the server's other messages, and hungUp its
// end, but neither before p is ready for use.
func (p *Peer) Open(end End, receive func(*Message), hungUp func(cause error)) (err error) {
	var ready sync.WaitGroup // a server may speak before end has returned
	ready.Add(1)
	defer ready.Done()
	p.Conn, err = end(Funcs{
		OnSend: func(m *Message) {
			if ready.Wait(); !p.Claim(m) {
				receive(m)
			}
		},
		OnClose: func(cause error) {
			ready.Wait()
			p.Abandon(cause)
			hungUp(cause)
		},
	})
	return err
}

// NewID returns an id for [Peer.Ask].
func (p *Peer) NewID() ID {
	return ID(p.prefix + strconv.FormatUint(p.last.Add(1), 10) + `"`)
}

// Ask sends a request whose id is from [Peer.NewID]. Unless it is cancelled,
// done gets its one response, and must not block.
func (p *Peer) Ask(request *Message, done func(reply *Message)) {
	if request.Fault != nil { // it was made too deep, and no server would answer it
		done(request.Fail(request.Fault))
		return
	}
	if err := p.calls.Add(request, done); err != nil {
		done(request.Fail(err))
		return
	}
	p.Send(request)
}

// Await is [Peer.Ask] for a request that is never withdrawn. It waits, as
// [Peer.Call] does, for the response, which comes at the latest with [Peer.Abandon].
func (p *Peer) Await(request *Message) *Message {
	replies := make(chan *Message, 1)
	p.Ask(request, func(reply *Message) { replies <- reply })
	return <-replies
}

// Cancel withdraws a request of [Peer.Ask], and reports whether it was still open.
func (p *Peer) Cancel(id ID, reason string) bool {
	_, open := p.calls.Take(id)
	if open {
		p.Send(NewCancel(id, reason))
	}
	return open
}

// Call sends a request and waits for its result, so it must not run on a
// goroutine that delivers messages. A refusal is returned as an [*Error].
func (p *Peer) Call(ctx context.Context, method, params string) (result string, err error) {
	request, replies := NewRequest(p.NewID(), method, params), make(chan *Message, 1)
	p.Ask(request, func(reply *Message) { replies <- reply })
	select {
	case reply := <-replies:
		if err := reply.Err(); err != nil {
			return "", err
		}
		return reply.Result, nil
	case <-ctx.Done():
		p.Cancel(request.ID, context.Cause(ctx).Error())
		return "", context.Cause(ctx)
	}
}

// Owns reports whether id is from [Peer.NewID].
func (p *Peer) Owns(id ID) bool { return strings.HasPrefix(string(id), p.prefix) }

// Claim consumes m, and reports true, if it answers a request of our own.
func (p *Peer) Claim(m *Message) bool {
	if m.Kind != Response || !p.Owns(m.ID) {
		return false
	}
	if call, open := p.calls.Take(m.ID); open {
		call.Value(m)
	}
	return true
}

// Abandon fails our own open requests, and all later ones.
func (p *Peer) Abandon(cause error) {
	for _, call := range p.calls.Close(cause) {
		call.Value(call.Request.Fail(cmp.Or(cause, ErrHungUp)))
	}
}
