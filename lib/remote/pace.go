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

	// At most maxLarge messages of largeMessage bytes are on their way in each direction.
	largeMessage = 1 << 20
	maxLarge     = 4
	// downloadWait is how long a large answer waits for others that are slow to
	// come. Its server might give up if it were longer.
	downloadWait = 10 * time.Second
)

// A pacer lets a slow server slow its client, and a slow client its server. It
// sets no bound on open calls, behind which a call would wait for another to end.
type pacer struct {
	waiting    atomic.Int32  // exchanges whose response has not begun
	uploads    chan struct{} // a place for each large message that is not yet written
	downloads  chan struct{} // and for each that the client has not yet taken
	delivering atomic.Int32  // large answers that are read, and wait for the client
}

func newPacer() pacer {
	return pacer{uploads: make(chan struct{}, maxLarge), downloads: make(chan struct{}, maxLarge)}
}

// admit waits the longer, the further the server has fallen behind.
func (p *pacer) admit() {
	if over := p.waiting.Load() - crowd; over > 0 {
		time.Sleep(time.Duration(over) * crowdDelay)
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
