// Package stdio is the front that serves one client over a pair of streams.
//
// It keeps the client's open calls, and so the promise that each gets one
// answer, whatever becomes of the server.
package stdio

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// linger is how long requests are still read, and told why they fail, after the
// server has gone. A server that cannot start is often gone before the first.
const linger = 250 * time.Millisecond

var (
	errOutputClosed = errors.New("the client closed our output")
	errInputEnded   = errors.New("the client has closed its input and cannot answer")
)

// Serve joins the client on in and out to end, and returns the cause of the
// server's hanging up. When in ends, subscriptions end and open calls finish;
// when ctx ends or out is closed, all ends at once. Limit is the size of the
// largest message. A read of in may still be waiting when Serve returns.
func Serve(ctx context.Context, end rpc.End, in io.Reader, out io.Writer, limit int) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	f := &front{hungUp: make(chan struct{})}
	f.out = rpc.NewWriter(out, func(error) { abort(errOutputClosed) })
	onClosed(out, func() { abort(errOutputClosed) })
	f.open(end)
	defer context.AfterFunc(ctx, func() { f.server.Close(context.Cause(ctx)) })()

	written := make(chan struct{})
	go func() {
		defer close(written)
		f.converse(in, limit)
		_ = f.out.Wait() // an error has ended ctx
	}()
	select {
	case <-written:
	case <-ctx.Done():
		// A client that does not read holds up the server's last words for ever.
		if within(linger, func() { _ = f.out.Wait() }) {
			within(abortWait, func() { <-written })
		}
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errOutputClosed):
		return nil
	case cause != nil:
		return cause
	}
	return f.cause
}

// abortWait is longer than any server takes to end in a hurry.
const abortWait = 5 * time.Second

// within reports whether wait returned in time.
func within(limit time.Duration, wait func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait()
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// A front is the client, as the server's Conn.
type front struct {
	out    *rpc.Writer
	server rpc.Conn
	opened sync.WaitGroup // server is set

	calls     rpc.Calls[*rpc.Gather] // the client's, with the batch that each came in
	questions rpc.Calls[struct{}]    // the server's
	working   atomic.Int64           // open calls other than subscriptions
	ended     atomic.Bool            // the input has

	hungUp chan struct{}
	cause  error // set before hungUp is closed
}

func (f *front) open(end rpc.End) {
	f.opened.Add(1)
	defer f.opened.Done()
	var err error
	if f.server, err = end(f); err != nil {
		f.server = rpc.Funcs{OnSend: func(*rpc.Message) {}, OnClose: func(error) {}}
		f.Close(err)
	}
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
	<-f.hungUp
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
		if err := f.calls.Add(m, batch); err != nil {
			f.answer(m.Fail(err), batch)
			return
		}
		if m.Method != mcp.Listen {
			f.working.Add(1)
		}
	case rpc.Response:
		f.questions.Take(m.ID)
	case rpc.Notification:
		if call, open := f.calls.Take(m.Cancels()); open {
			defer f.settle(call, nil)
		}
	default:
		if _, asked := f.questions.Get(m.ID); asked && m.Method == "" && batch == nil {
			f.take(m.Fail(m.Fault), nil)
		} else {
			f.answer(m.Fail(m.Fault), batch)
		}
		return
	}
	f.server.Send(m)
}

// Send takes a message of the server.
func (f *front) Send(m *rpc.Message) {
	f.opened.Wait()
	switch {
	case m.Kind == rpc.Response && m.ID != "":
		if call, open := f.calls.Take(m.ID); open {
			f.settle(call, m)
		} else {
			diag.Debugf("dropped an answer to %s, which is not an open request", m.ID)
		}
		return
	case m.Kind == rpc.Request:
		if err := f.questions.Add(m, struct{}{}); errors.Is(err, errInputEnded) {
			go f.server.Send(m.Fail(err)) // the server's reader must not wait for the server
			return
		}
	case m.Kind == rpc.Notification:
		f.questions.Take(m.Cancels())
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
	close(f.hungUp)
}

// settle ends a call with reply, which is nil if it was cancelled.
func (f *front) settle(call rpc.Call[*rpc.Gather], reply *rpc.Message) {
	f.answer(reply, call.Value)
	if call.Request.Method != mcp.Listen && f.working.Add(-1) == 0 && f.ended.Load() {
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
	for _, question := range f.questions.Close(errInputEnded) {
		f.server.Send(question.Request.Fail(errInputEnded))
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
