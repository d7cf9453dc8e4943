package stdio

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// A client with too much open is not read from until a call ends, so that a pipe
// of any length takes bounded memory. If none ends in good time its further
// calls are refused, since what would end one may be behind them in the input.
const (
	maxOpen      = 20_000
	maxOpenBytes = 128 << 20
	alwaysOpen   = 64 // whatever their size
	roomPatience = 10 * time.Second
)

var (
	errInputEnded = errors.New("the client has closed its input and cannot answer")
	errNoRoom     = errors.New("over the limit of 20000 open calls, or 128 MiB of them; wait for answers, or cancel some")
)

// A front is the client, as the server's Conn.
type front struct {
	out    *rpc.Writer
	server rpc.Conn
	opened sync.WaitGroup // server is set

	calls     rpc.Calls[*rpc.Gather] // the client's, with the batch that each came in
	questions rpc.Calls[struct{}]    // the server's
	working   atomic.Int64           // open calls other than subscriptions
	ended     atomic.Bool            // the input has

	bytes atomic.Int64  // of the open calls
	room  chan struct{} // gets a value when one ends
	stuck bool          // none has for roomPatience; the reader's own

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
		if err := f.admit(m, batch); err != nil {
			f.answer(m.Fail(err), batch)
			return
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

// admit opens a call once there is room for it.
func (f *front) admit(m *rpc.Message, batch *rpc.Gather) error {
	for f.calls.Len() >= maxOpen || f.calls.Len() >= alwaysOpen && f.bytes.Load() >= maxOpenBytes {
		if f.stuck {
			return errNoRoom
		}
		m.Flush()
		select {
		case <-f.room:
		case <-f.hungUp:
		case <-time.After(roomPatience):
			f.stuck = true
		}
	}
	f.stuck = false
	if err := f.calls.Add(m, batch); err != nil {
		return err
	}
	f.bytes.Add(int64(len(m.Text)))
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
		if call, open := f.calls.Take(m.ID); open {
			f.settle(call, m)
		} else {
			diag.Debugf("dropped an answer to %s, which is not an open request", m.ID)
		}
		return
	case m.Kind == rpc.Request:
		if f.questions.Len() >= maxOpen {
			f.server.Send(m.Fail(errNoRoom))
			return
		}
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
	f.bytes.Add(-int64(len(call.Request.Text)))
	select {
	case f.room <- struct{}{}:
	default:
	}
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
