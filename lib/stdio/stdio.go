// Package stdio is the front that serves one client over a pair of streams.
//
// It keeps the client's open calls, and so the promise that each gets one
// answer, whatever becomes of the server.
package stdio

import (
	"context"
	"errors"
	"io"
	"time"

	"mcpipe/lib/rpc"
)

// linger is how long requests are still read, and told why they fail, after the
// server has gone. A server that cannot start is often gone before the first.
const linger = 250 * time.Millisecond

var errOutputClosed = errors.New("the client closed our output")

// Serve joins the client on in and out to end, and returns the cause of the
// server's hanging up. When in ends, subscriptions end and open calls finish;
// when ctx ends or out is closed, all ends at once. Limit is the size of the
// largest message. A read of in may still be waiting when Serve returns.
func Serve(ctx context.Context, end rpc.End, in io.Reader, out io.Writer, limit int) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	f := &front{hungUp: make(chan struct{}), room: make(chan struct{}, 1)}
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
