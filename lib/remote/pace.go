package remote

import (
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// crowd is how many requests may await a response before more are slowed.
	crowd = 256
	// crowdDelay is the wait for each request beyond crowd.
	crowdDelay = 5 * time.Microsecond

	largeUpload = 1 << 20
	maxUploads  = 4
)

// A pacer lets a slow server slow its client. It sets no bound on open calls,
// behind which a call would wait for another to end.
type pacer struct {
	waiting atomic.Int32  // exchanges whose response has not begun
	uploads chan struct{} // a place for each large message that is not yet written
}

func newPacer() pacer { return pacer{uploads: make(chan struct{}, maxUploads)} }

// admit waits the longer, the further the server has fallen behind.
func (p *pacer) admit() {
	if over := p.waiting.Load() - crowd; over > 0 {
		time.Sleep(time.Duration(over) * crowdDelay)
	}
}

// reserve waits, if x is large, until few others like it are still unwritten.
func (p *pacer) reserve(x *exchange) {
	if len(x.message.Text) < largeUpload {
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
