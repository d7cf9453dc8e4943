package registry

import (
	"sync/atomic"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
)

// takeInTime is for a server to act on the roots, since nothing says when it has.
const takeInTime = 50 * time.Millisecond

// A rootsWatch follows a member's first request for the client's roots.
//
// Old servers ask for the roots when they are greeted. With a client of their own,
// that is long before any call. Here a call is what starts them, and without the
// roots it would run in the wrong folders.
type rootsWatch struct {
	asked    atomic.Bool
	answered chan struct{} // buffers one value
}

func (w *rootsWatch) noteRequest(m *rpc.Message) {
	if m.Method == mcp.ListRoots {
		w.asked.Store(true)
	}
}

func (w *rootsWatch) noteAnswer(request *rpc.Message) {
	if request.Method == mcp.ListRoots {
		select {
		case w.answered <- struct{}{}:
		default:
		}
	}
}

// awaitRoots returns when the member has the roots, or has listed its tools without asking for them.
func (n *run) awaitRoots(listed <-chan struct{}) {
	waitFor(n.ctx, listed, followWait)
	if n.roots.asked.Load() {
		waitFor(n.ctx, n.roots.answered, shellWait)
		time.Sleep(takeInTime)
	}
}
