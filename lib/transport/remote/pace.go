package remote

import (
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// crowd is how many messages may await a response before more are slowed.
	crowd = 256
	// crowdDelay is the wait for each message beyond crowd.
	crowdDelay = 5 * time.Microsecond

	// At most maxLarge messages of largeMessage bytes are being sent, and as many
	// are being received beyond downloadRoom.
	largeMessage = 1 << 20
	maxLarge     = 4
	downloadRoom = 256 << 20
	// downloadWait is how long a large answer waits for others that are slow to
	// come. Its server might give up if it were longer.
	downloadWait = 10 * time.Second

	// maxHeld is how many answers may wait for the client before no more are asked for.
	maxHeld = 64
	// heldPause is the time between two requests that have had to wait for that.
	heldPause = time.Millisecond
)

// A pacer lets a slow server slow its client, and a slow client its server. It
// sets no bound on open calls, behind which a call would wait for another to end.
type pacer struct {
	waiting    atomic.Int32  // exchanges whose response has not begun
	uploads    chan struct{} // a place for each large message that is not yet written
	downloaded atomic.Int64  // bytes of the answers that the client has not yet taken
	downloads  chan struct{} // a place for each large one that found no room
	delivering atomic.Int32  // large answers that are read, and wait for the client
	held       atomic.Int32  // answers of any size that wait for the client, or for a place
	turn       chan struct{} // among the requests that wait for those
}

func newPacer() pacer {
	return pacer{uploads: make(chan struct{}, maxLarge), downloads: make(chan struct{}, maxLarge), turn: make(chan struct{}, 1)}
}

// admit waits the longer, the further the server has fallen behind.
func (p *pacer) admit() {
	if over := p.waiting.Load() - crowd; over > 0 {
		time.Sleep(time.Duration(over) * crowdDelay)
	}
}

// yield waits while the client is not reading its answers. A client may write
// all its requests before it reads, so this must not hold up [conn.Send]: it is
// for a worker, lets go what has a place among the uploads, and is no part of the crowd.
func (p *pacer) yield(x *exchange) {
	if p.held.Load() < maxHeld || x.release != nil {
		return
	}
	p.waiting.Add(-1)
	defer p.waiting.Add(1)
	select {
	case p.turn <- struct{}{}:
		for sleep(x.ctx, heldPause) && p.held.Load() >= maxHeld { //nolint:revive // waiting is all
		}
		<-p.turn
	case <-x.ctx.Done():
	}
}

// reserve waits, if x is large, until few others like it are still unwritten.
func (p *pacer) reserve(x *exchange) {
	if len(x.message.Text) < largeMessage {
		return
	}
	p.uploads <- struct{}{}
	x.release = sync.OnceFunc(func() { <-p.uploads })
	x.ctx = httptrace.WithClientTrace(x.ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { x.uploaded() },
	})
}

func (x *exchange) uploaded() {
	if x.release != nil {
		x.release()
	}
}
