package registry

import (
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// takeInTime is for a server to act on the roots, since nothing says when it has.
const takeInTime = 50 * time.Millisecond

// A rootsWatch follows a member's first request for the client's roots. Old servers
// make it when they are greeted, which with a client of their own is long before
// any call. Here a call is what starts them, and would run in the wrong folders.
type rootsWatch struct {
	asked    atomic.Bool
	answered chan struct{} // with room for one
}

func (w *rootsWatch) noteQuestion(m *rpc.Message) {
	if m.Method == mcp.ListRoots {
		w.asked.Store(true)
	}
}

func (w *rootsWatch) noteAnswer(question *rpc.Message) {
	if question.Method == mcp.ListRoots {
		select {
		case w.answered <- struct{}{}:
		default:
		}
	}
}

// awaitRoots returns when the member has the roots, or has listed its tools without asking for them.
func (n *run) awaitRoots(listed <-chan struct{}) {
	if waitFor(n.ctx, listed, finishWait); n.roots.asked.Load() {
		waitFor(n.ctx, n.roots.answered, patientWait)
		time.Sleep(takeInTime)
	}
}
