package stdio

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/budget"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// A client with too much open is not read from until a call ends, so that input
// of any length takes bounded memory. Each open call counts against one budget.
const (
	openBudget = 128 << 20
	maxOpen    = 20_000 // calls, however small
	alwaysOpen = 64     // calls, however large
	// fullWait is how long the input waits for a call to end. Further calls are
	// then refused, since a cancellation or an answer may be behind them.
	fullWait = 10 * time.Second
)

// weight returns what a request counts against the budget.
func weight(request *rpc.Message) int {
	return min(max(len(request.Text), openBudget/maxOpen+1), openBudget/alwaysOpen)
}

var (
	errInputEnded = errors.New("the client has closed its input and cannot answer")
	errTooMany    = errors.New("over the limit of 20000 open calls, or 128 MiB of them; " +
		"wait for answers, or cancel some")
)

// A front is the client, as the server's Conn.
type front struct {
	out    *rpc.Writer
	server rpc.Conn
	opened sync.WaitGroup // server is set

	calls    rpc.Calls[*rpc.Gather] // the client's, with the batch that each came in
	requests rpc.Calls[struct{}]    // the server's
	working  atomic.Int64           // open calls other than subscriptions
	ended    atomic.Bool            // the input has ended

	budget   *budget.Budget // of the open calls
	refusing bool           // the budget has been full for fullWait; only the reader uses it

	serving context.Context // ends when the server hangs up
	hangUp  context.CancelFunc
	cause   error // set before serving ends
}

func newFront() *front {
	f := &front{budget: budget.New(openBudget)}
	f.serving, f.hangUp = context.WithCancel(context.Background())
	return f
}

func (f *front) open(end rpc.End) {
	f.opened.Add(1)
	defer f.opened.Done()
	server, err := end(f)
	if err != nil {
		f.server = rpc.Funcs{OnSend: func(*rpc.Message) {}, OnClose: func(error) {}}
		f.Close(err)
		return
	}
	f.server = server
}

// converse returns when the server has hung up and every request is answered.
func (f *front) converse(in io.Reader, limit int) {
	read := make(chan struct{})
	go func() {
		defer close(read)
		if err := rpc.ReadLines(in, limit, f.fromClient); err != nil {
			diag.Printf("reading the input: %v", err)
		}
		f.endInput()
	}()
	<-f.serving.Done()
	within(linger, func() { <-read })
}

func (f *front) fromClient(m *rpc.Message) {
	if m.Kind != rpc.Batch {
		f.take(m, nil)
		return
	}
	batch := rpc.NewGather(m, f.out.Send)
	for _, part := range m.Parts {
		f.take(part, batch)
	}
}

// take handles one message of the client, which came in batch if that is not nil.
func (f *front) take(m *rpc.Message, batch *rpc.Gather) {
	switch m.Kind {
	case rpc.Request:
		if err := f.admit(m, batch); err != nil {
			f.answer(m.Fail(err), batch)
			return
		}
	case rpc.Response:
		f.requests.Take(m.ID)
	case rpc.Notification:
		call, open := f.calls.Take(m.Cancels())
		if open {
			defer f.settle(call, nil)
		}
	default:
		if _, asked := f.requests.Get(m.ID); asked && m.Method == "" && batch == nil {
			f.take(m.Fail(m.Fault), nil)
		} else {
			f.answer(m.Fail(m.Fault), batch)
		}
		return
	}
	f.server.Send(m)
}

// admit opens a call once the budget allows it.
func (f *front) admit(m *rpc.Message, batch *rpc.Gather) error {
	if f.budget.Full() && !f.refusing {
		m.Flush()
		ctx, cancel := context.WithTimeout(f.serving, fullWait)
		_ = f.budget.Wait(ctx) // whatever ended it, the budget is looked at again
		cancel()
	}
	f.refusing = f.budget.Full() && f.serving.Err() == nil
	if f.refusing {
		return errTooMany
	}
	if err := f.calls.Add(m, batch); err != nil {
		return err
	}
	f.budget.Add(weight(m))
	if m.Method != mcp.Listen {
		f.working.Add(1)
	}
	return nil
}

// Send takes a message of the server.
func (f *front) Send(m *rpc.Message) {
	f.opened.Wait()
	switch {
	case m.Kind == rpc.Response && m.ID != "":
		call, open := f.calls.Take(m.ID)
		if open {
			f.settle(call, m)
		} else {
			diag.Debugf("dropped an answer to %s, which is not an open request", m.ID)
		}
		return
	case m.Kind == rpc.Request:
		if f.requests.Len() >= maxOpen {
			f.server.Send(m.Fail(errTooMany))
			return
		}
		if err := f.requests.Add(m, struct{}{}); errors.Is(err, errInputEnded) {
			go f.server.Send(m.Fail(err)) // the server's reader must not wait for the server
			return
		}
	case m.Kind == rpc.Notification:
		f.requests.Take(m.Cancels())
	}
	f.out.Send(m)
}

// Close takes the server's hanging up.
func (f *front) Close(cause error) {
	for _, call := range f.calls.Close(cause) {
		if call.Request.Method == mcp.Listen && cause == nil {
			f.answer(mcp.EndListen(call.Request), call.Value)
		} else {
			f.answer(call.Request.Fail(cmp.Or(cause, rpc.ErrHungUp)), call.Value)
		}
	}
	f.cause = cause
	f.hangUp()
}

// settle ends a call with reply, which is nil if it was cancelled.
func (f *front) settle(call rpc.Call[*rpc.Gather], reply *rpc.Message) {
	f.budget.Release(weight(call.Request))
	f.answer(reply, call.Value)
	if call.Request.Method == mcp.Listen {
		return
	}
	left := f.working.Add(-1)
	if left == 0 && f.ended.Load() {
		f.closeServer()
	}
}

func (f *front) answer(reply *rpc.Message, batch *rpc.Gather) {
	if batch != nil {
		batch.Add(reply)
	} else if reply != nil {
		f.out.Send(reply)
	}
}

// endInput lets open calls finish before the server is closed, because many
// servers exit at the end of their input whatever they were doing.
func (f *front) endInput() {
	f.ended.Store(true)
	for _, asked := range f.requests.Close(errInputEnded) {
		f.server.Send(asked.Request.Fail(errInputEnded))
	}
	if f.working.Load() == 0 {
		f.closeServer()
	}
}

func (f *front) closeServer() {
	for _, listen := range f.calls.All() {
		f.server.Send(rpc.NewCancel(listen.Request.ID, "the client has closed its input"))
	}
	f.server.Close(nil)
}
