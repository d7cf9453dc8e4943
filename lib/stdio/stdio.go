// Package stdio is the front that serves one client over a pair of streams.
//
// It keeps a table of the client's open calls, so that each gets one answer
// whatever becomes of the server. Start with [Serve]; front.go has the table.
package stdio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"mcpipe/lib/rpc"
)

// linger is how long requests are still read, and told why they fail, after the
// server has gone. A server that cannot start is often gone before the first.
const linger = 250 * time.Millisecond

var errOutputClosed = errors.New("the client closed our output")

// Serve joins the client on in and out to end, and returns the cause of the
// server's hanging up. When in ends, subscriptions end and open calls finish;
// when ctx ends or a write to out fails, all ends at once. That failure is
// returned, unless the reader has only closed out, as head(1) does.
//
// Limit is the size of the largest message. A read of in may still be waiting
// when Serve returns.
func Serve(ctx context.Context, end rpc.End, in io.Reader, out io.Writer, limit int) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	f := newFront()
	f.out = rpc.NewWriter(out, func(err error) { abort(writeError(err)) })
	if out == io.Writer(os.Stdout) {
		OnStdoutClosed(func() { abort(errOutputClosed) })
	}
	f.open(end)
	defer context.AfterFunc(ctx, func() { f.server.Close(context.Cause(ctx)) })()

	written := make(chan struct{})
	go func() {
		defer close(written)
		f.converse(in, limit)
		if err := f.out.Wait(); err != nil {
			abort(writeError(err))
		}
	}()
	select {
	case <-written:
	case <-ctx.Done():
		// The last answers are waited for only if the client is reading.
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

func writeError(err error) error {
	if errors.Is(err, io.ErrClosedPipe) || readerLeft(err) {
		return errOutputClosed
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err // its path is /dev/stdout
	}
	return fmt.Errorf("cannot write to stdout: %w", err)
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
