package rpc

import "sync"

// A Mutex guards a stage's state. Since nothing may be sent under a lock, it
// takes note of what to do, and does that when it is unlocked. What different
// goroutines have noted may be done in any order; a [Gate] keeps one.
type Mutex struct {
	mu    sync.Mutex
	after []func()
}

// Lock locks m.
func (m *Mutex) Lock() { m.mu.Lock() }

// Unlock unlocks m, and then does in order what was noted while it was held.
func (m *Mutex) Unlock() {
	after := m.after
	m.after = nil
	m.mu.Unlock()
	for _, do := range after {
		do()
	}
}

// After notes something to do. The lock must be held.
func (m *Mutex) After(do func()) { m.after = append(m.after, do) }

// Post notes a message to send. The lock must be held.
func (m *Mutex) Post(to Conn, message *Message) { m.After(func() { to.Send(message) }) }
