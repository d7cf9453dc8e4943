package rpc

import (
	"sync"
	"time"
)

// gateLimit is how many bytes a Gate holds before it makes senders wait.
const gateLimit = 4 << 20

// A Gate holds messages back while a stage does something slow, such as a
// handshake. Their reader is not blocked, and their order is kept.
type Gate struct {
	handle func(*Message)

	mu      sync.Mutex
	changed sync.Cond
	busy    bool // the gate's goroutine is running
	tasks   []func()
	held    []*Message
	bytes   int
	last    func() // runs once no task or message is left
}

// NewGate returns an open Gate in front of handle.
func NewGate(handle func(*Message)) *Gate {
	g := &Gate{handle: handle}
	g.changed.L = &g.mu
	return g
}

// Pass handles m, or holds it while there are tasks. A response is never held,
// since a task may be waiting for a server that waits for it.
func (g *Gate) Pass(m *Message) {
	if m.Kind == Response || !g.hold(m) {
		g.handle(m)
	}
}

func (g *Gate) hold(m *Message) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.bytes >= gateLimit {
		g.mu.Unlock()
		m.Flush()
		g.mu.Lock()
	}
	for g.bytes >= gateLimit {
		g.changed.Wait()
	}
	if g.busy {
		g.held, g.bytes = append(g.held, m), g.bytes+len(m.Text)
	}
	return g.busy
}

// Defer runs task on the gate's goroutine, after earlier tasks and before any
// held message. The task may wait, but must return once the server hangs up.
func (g *Gate) Defer(task func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tasks = append(g.tasks, task)
	if !g.busy {
		g.busy = true
		go func() {
			for step := g.next(); step != nil; step = g.next() {
				step()
			}
		}()
	}
}

func (g *Gate) next() func() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.tasks) > 0 {
		task := g.tasks[0]
		g.tasks = g.tasks[1:]
		return task
	}
	if len(g.held) > 0 {
		m := g.held[0]
		g.held[0], g.held, g.bytes = nil, g.held[1:], g.bytes-len(m.Text)
		g.changed.Broadcast()
		return func() { g.handle(m) }
	}
	if last := g.last; last != nil {
		g.last = nil
		return last
	}
	g.busy, g.tasks, g.held = false, nil, nil
	return nil
}

// closeWait bounds how long a Close waits for held messages.
const closeWait = 2 * time.Second

// close closes server in good order, after the messages that were sent before.
func (g *Gate) close(server Conn) {
	g.mu.Lock()
	busy := g.busy
	if busy && g.last == nil {
		timer := time.AfterFunc(closeWait, func() { server.Close(nil) })
		g.last = func() {
			timer.Stop()
			server.Close(nil)
		}
	}
	g.mu.Unlock()
	if !busy {
		server.Close(nil)
	}
}
