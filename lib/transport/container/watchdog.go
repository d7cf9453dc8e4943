package container

import (
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// watch is a stage that ends the conversation when the engine hangs. Silence proves
// nothing, since a pull or a call may take minutes. So while a call waits and the
// server is silent, the stage asks the engine for its version.
func watch(engine Engine, next rpc.End) rpc.End {
	return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
		w := &watchdog{Link: link, engine: engine, called: make(chan struct{}, 1)}
		go w.run()
		return w
	})
}

type watchdog struct {
	*rpc.Link
	engine Engine
	calls  rpc.Calls[struct{}]
	called chan struct{} // holds a value after a call has opened
	heard  atomic.Int64  // counts the server's messages
}

func (w *watchdog) FromClient(m *rpc.Message) {
	if m.Kind == rpc.Request && m.Method != mcp.Listen {
		_ = w.calls.Add(m, struct{}{}) // the front has refused an id in use
		select {
		case w.called <- struct{}{}:
		default:
		}
	}
	w.calls.Take(m.Cancels())
	w.Server.Send(m)
}

func (w *watchdog) FromServer(m *rpc.Message) {
	w.heard.Add(1)
	if m.Kind == rpc.Response {
		w.calls.Take(m.ID)
	}
	w.Client.Send(m)
}

// run asks the engine soon after a silence begins, and seldom while it lasts.
// An engine that has gone is left to "docker run" to report.
func (w *watchdog) run() {
	soon := w.engine.Timeout / 10
	for pause := soon; w.awaitCall(); {
		before := w.heard.Load()
		stalled := func() bool { return w.heard.Load() == before && w.calls.Len() > 0 }
		select {
		case <-time.After(pause):
		case <-w.Ctx.Done():
			return
		}
		pause = soon
		if !stalled() {
			continue
		}
		_, err := w.engine.ask(w.Ctx, "version")
		if isHung(err) && stalled() {
			w.Server.Close(err)
			return
		}
		pause = w.engine.Timeout / 2
	}
}

// awaitCall returns true when a call is open, and false when the conversation is over.
func (w *watchdog) awaitCall() bool {
	for w.calls.Len() == 0 {
		select {
		case <-w.called:
		case <-w.Ctx.Done():
			return false
		}
	}
	return true
}
