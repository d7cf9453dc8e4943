package container

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/sandbox/guard"
)

// cancelTime is how long a server may go on working on a cancelled call.
const cancelTime = 5 * time.Second

// guardStage looks at the mounts around each call of a tool. Before a call
// it checks that the covers still hold. After it, it has package guard undo what no
// cover can prevent, such as a new .mcp.json. Between calls it does nothing, since
// the user goes on working in a mount beside a server that stays up all day.
func (c *container) guardStage(next rpc.End) rpc.End {
	if c.covers == nil && c.sidecar == nil {
		return next
	}
	return rpc.Intercept(next, func(link *rpc.Link) rpc.Handler {
		h := &guardHandler{Link: link, covers: c.covers, reaper: c.reaper, notes: c.notes}
		h.ours = ourPrograms(c.Command) != nil
		h.endStart = h.begin()
		c.handler = h
		return h
	})
}

type guardHandler struct {
	*rpc.Link
	covers *covers
	reaper *reaper
	notes  *notes
	ours   bool // the server is a program of ours, whose results get the notes

	mu       sync.Mutex // guards covers and open
	open     int        // calls that are not over, and the server's start
	endStart func()     // the start is over when the server first speaks
	calls    rpc.Calls[func()]
}

func (h *guardHandler) FromClient(m *rpc.Message) {
	if m.Kind != rpc.Request || m.Method != mcp.CallTool {
		h.Server.Send(m)
		if call, open := h.calls.Take(m.Cancels()); open {
			time.AfterFunc(cancelTime, call.Value)
		}
		return
	}
	if file := h.outdated(); file != "" {
		note := fmt.Sprintf("the container was replaced in order to protect %s, which is new; "+
			"its processes, and its files outside the mounts, are gone", file)
		diag.Printf("%s", note)
		h.notes.add(note)
		h.Client.Send(m.Bounce(fmt.Errorf("%s has changed, and the container must be replaced to protect it", file)))
		return
	}
	end := h.begin()
	if h.calls.Add(m, end) != nil {
		end()
	}
	h.Server.Send(m)
}

func (h *guardHandler) FromServer(m *rpc.Message) {
	h.endStart()
	if m.Kind == rpc.Response {
		if call, open := h.calls.Take(m.ID); open {
			call.Value()
			m = h.withNotes(m)
		}
	}
	h.Client.Send(m)
}

// outdated is that of the covers. While a call is open, what is new may be the container's own work.
func (h *guardHandler) outdated() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.covers == nil || h.open > 0 {
		return ""
	}
	return h.covers.outdated()
}

// begin starts a time in which the container is at work. End may be called more than once.
func (h *guardHandler) begin() (end func()) {
	if h.covers == nil {
		return func() {}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	check := h.covers.guard.Begin()
	h.open++
	if h.open == 1 {
		h.reaper.atWork(h.covers.writable, h.covers.guard.Paths().Before)
	}
	return sync.OnceFunc(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.notes.add(check())
		h.covers.accept()
		h.open--
		if h.open == 0 {
			h.reaper.atWork(nil, guard.Snapshot{})
		}
	})
}

// finish ends every call that is still open. It does nothing to a nil handler.
func (h *guardHandler) finish() {
	if h == nil {
		return
	}
	h.endStart()
	for _, call := range h.calls.Close(nil) {
		call.Value()
	}
}

// withNotes adds the waiting notes to the content of a result.
func (h *guardHandler) withNotes(reply *rpc.Message) *rpc.Message {
	text := h.notes.take()
	if text == "" || !h.ours {
		return reply
	}
	content := raw.Get(reply.Result, "content")
	if !strings.HasPrefix(content, "[") {
		return reply
	}
	content = raw.Append(content, raw.Marshal(mcp.Text(text)))
	return reply.WithResult(raw.Set(reply.Result, content, "content"))
}

// notes are remarks that wait for the next result. They are safe for concurrent use.
type notes struct {
	mu  sync.Mutex
	all []string
}

func (n *notes) add(note string) {
	const most = 10
	n.mu.Lock()
	defer n.mu.Unlock()
	note = "[" + note + "]"
	if note != "[]" && len(n.all) < most && !slices.Contains(n.all, note) {
		n.all = append(n.all, note)
	}
}

func (n *notes) take() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	text := strings.Join(n.all, "\n")
	n.all = nil
	return text
}
