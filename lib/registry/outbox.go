package registry

import (
	"fmt"
	"sync/atomic"

	"mcpipe/lib/internal/budget"
	"mcpipe/lib/rpc"
)

// maxUnheard is how many bytes go straight to a member that says nothing. Every
// end takes more than that without making its sender wait.
const maxUnheard = 64 << 10

// An outbox keeps the client's messages to one member in order, and never makes
// the client's reader wait, since that would stop the calls to all the others.
// While the member keeps up, a message goes straight through.
type outbox struct {
	send    func(*rpc.Message)
	calls   *rpc.Calls[struct{}] // those that are still open
	limit   int
	queue   *rpc.Gate
	backlog *budget.Budget // the bytes that are queued, and one for each task
	unheard atomic.Int64   // the bytes sent since the member last said something
}

func newOutbox(send func(*rpc.Message), calls *rpc.Calls[struct{}], limit int) *outbox {
	return &outbox{send: send, calls: calls, limit: limit, backlog: budget.New(limit), queue: rpc.NewGate(nil)}
}

// pass sends an open call, or queues it. It fails if too much is queued.
func (o *outbox) pass(m *rpc.Message) error {
	unheard := o.unheard.Add(int64(len(m.Text)))
	if unheard < maxUnheard && o.backlog.Used() == 0 {
		o.send(m)
		return nil
	}
	queued, open := o.calls.Get(m.ID)
	return o.hold(m, func() {
		// If it has been cancelled it need never run, even if its id is in use again.
		if now, _ := o.calls.Get(m.ID); open && now.Request == queued.Request {
			o.send(m)
		}
	})
}

// hold queues a task that will send m.
func (o *outbox) hold(m *rpc.Message, task func()) error {
	if o.backlog.Full() {
		return fmt.Errorf("the server is not reading, and over the limit of %d bytes wait for it; "+
			"deactivate_server stops it", o.limit)
	}
	o.enqueue(len(m.Text), task)
	return nil
}

// later runs task after what is queued, and before what is passed from now on. It may wait.
func (o *outbox) later(task func()) { o.enqueue(1, task) }

func (o *outbox) enqueue(size int, task func()) {
	o.backlog.Add(size)
	o.queue.Defer(func() {
		defer o.backlog.Release(size)
		task()
	})
}

// heard notes that the member is alive.
func (o *outbox) heard() { o.unheard.Store(0) }
