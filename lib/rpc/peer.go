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

// A Peer is a Conn whose responses can be taken by callbacks. Those are the
// responses to requests of our own ([Peer.Ask]), and to requests that we pass
// on ([Peer.Forward]). Our own have string ids that no other party uses.
type Peer struct {
	Conn

	prefix    string // of our own ids
	last      atomic.Uint64
	asked     Calls[func(*Message)]
	forwarded Calls[func(*Message)]

	receive  func(*Message) // gets the party's unclaimed messages; nil if its owner calls Claim
	isServer bool           // Open made it
}

// NewPeer returns a Peer for conn. Its owner must show it each message from that
// party with [Peer.Claim], and the end of the conversation with [Peer.Abandon].
func NewPeer(conn Conn) *Peer {
	return &Peer{Conn: conn, prefix: `"mcpipe-` + strconv.FormatUint(rand.Uint64()>>16, 36) + "-"}
}

// Open opens end, and makes that server the Conn of p, which has none yet. It
// calls Claim and Abandon for the owner. Receive gets the server's unclaimed
// messages, and hungUp is called at its end. Neither runs before p is ready.
func (p *Peer) Open(end End, receive func(*Message), hungUp func(cause error)) error {
	return p.open(end, receiverFunc(receive), hungUp)
}

type receiver interface{ FromServer(*Message) }

type receiverFunc func(*Message)

func (f receiverFunc) FromServer(m *Message) { f(m) }

func (p *Peer) open(end End, to receiver, hungUp func(cause error)) (err error) {
	conn := &fromServer{peer: p, to: to, hungUp: hungUp}
	conn.ready.Add(1)
	defer conn.ready.Done()
	p.receive, p.isServer = to.FromServer, true
	p.Conn, err = end(conn)
	return err
}

// fromServer is the Conn through which a server's messages reach a Peer's owner.
//
// It and fromClient are types, not [Funcs], because a message passes a dozen of
// them in one call stack. Each frame saved there is a return that the processor
// need not mispredict. Their names also show a stack's direction: see [Peer.checkMayWait].
type fromServer struct {
	peer   *Peer
	to     receiver
	hungUp func(cause error)
	ready  sync.WaitGroup // a server may speak before its End has returned
}

func (c *fromServer) Send(m *Message) {
	c.ready.Wait()
	if !c.peer.Claim(m) {
		c.to.FromServer(m)
	}
}

func (c *fromServer) Close(cause error) {
	c.ready.Wait()
	c.peer.Abandon(cause)
	c.hungUp(cause)
}

func (p *Peer) dispatch(m *Message) {
	if !p.Claim(m) {
		p.receive(m)
	}
}

// Send sends m to the party. It panics if a field of m was assigned to, since
// that edit would not reach the wire. A message that an edit has made invalid
// is not sent: a request gets an error response, and anything else is logged.
func (p *Peer) Send(m *Message) {
	m.checkUnassigned()
	switch m.Kind {
	case Invalid:
		p.refuse(m)
		return
	case Notification:
		p.forwarded.Take(m.Cancels())
	}
	p.Conn.Send(m)
}

// Forward passes on another party's request, under its own id, and gives the
// response to done. Done must not block, and owes the request its answer.
//
// Done is not called if the request's cancellation is sent through p, nor if the
// party hangs up first. The front then answers the request, as it does any other.
func (p *Peer) Forward(request *Message, done func(reply *Message)) {
	p.send(&p.forwarded, request, done)
}

// NewID returns an id for [Peer.Ask].
func (p *Peer) NewID() ID {
	return ID(p.prefix + strconv.FormatUint(p.last.Add(1), 10) + `"`)
}

// Ask sends a request of our own, whose id is from [Peer.NewID]. Unless the
// request is cancelled, done gets its one response. Done must not block.
func (p *Peer) Ask(request *Message, done func(reply *Message)) { p.send(&p.asked, request, done) }

func (p *Peer) send(table *Calls[func(*Message)], request *Message, done func(*Message)) {
	if request.Kind == Invalid {
		done(request.Fail(unsendable(request)))
		return
	}
	if err := table.Add(request, done); err != nil {
		done(request.Fail(err))
		return
	}
	p.Send(request)
}

// Await is [Peer.Ask] for a request that is never cancelled. It waits for the
// response, which comes at the latest with [Peer.Abandon]. The rule of
// [Peer.Call] about where it may wait holds here too.
func (p *Peer) Await(request *Message) *Message {
	if err := p.checkMayWait(); err != nil {
		return request.Fail(err)
	}
	replies := make(chan *Message, 1)
	p.Ask(request, func(reply *Message) { replies <- reply })
	return <-replies
}

// Recall cancels a request of [Peer.Forward], and reports whether it was still
// open. If it was, its callback is never called, and the caller owes the answer.
// A later request that reuses the id is not affected.
func (p *Peer) Recall(request *Message, reason string) bool {
	if call, _ := p.forwarded.Get(request.ID); call.Request != request {
		return false
	}
	_, open := p.forwarded.Take(request.ID)
	if open {
		p.Send(NewCancel(request.ID, reason))
	}
	return open
}

// Cancel cancels a request of [Peer.Ask], and reports whether it was still open.
func (p *Peer) Cancel(id ID, reason string) bool {
	_, open := p.asked.Take(id)
	if open {
		p.Send(NewCancel(id, reason))
	}
	return open
}

// Call sends a request and waits for its result. An error response is returned
// as an [*Error].
//
// Call must not run on a goroutine that delivers messages. On the one that would
// deliver its own response, it fails with [ErrWouldDeadlock].
func (p *Peer) Call(ctx context.Context, method, params string) (result string, err error) {
	if err := p.checkMayWait(); err != nil {
		return "", err
	}
	request := NewRequest(p.NewID(), method, params)
	replies := make(chan *Message, 1)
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

// Claim consumes m, and reports true, if it is the response to a request of
// [Peer.Ask] or [Peer.Forward].
func (p *Peer) Claim(m *Message) bool {
	if m.Kind != Response {
		return false
	}
	call, open := p.forwarded.Take(m.ID)
	if !open {
		if !p.Owns(m.ID) {
			return false
		}
		call, open = p.asked.Take(m.ID)
	}
	if open {
		call.Value(m)
	}
	return true
}

// Abandon fails our own open requests, and all later ones.
func (p *Peer) Abandon(cause error) {
	for _, call := range p.asked.Close(cause) {
		call.Value(call.Request.Fail(cmp.Or(cause, ErrHungUp)))
	}
}
