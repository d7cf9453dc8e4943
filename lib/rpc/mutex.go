package rpc

import "sync"

// A Mutex guards a stage's state. Nothing may be sent while a lock is held, so a
// Mutex records what to send, and sends it when it is unlocked.
//
// What one goroutine records is done in order. What different goroutines record
// may be done in any order; use a [Gate] where that matters.
type Mutex struct {
	mu      sync.Mutex
	pending []action
}

// An action is either a message to send or a function to call.
type action struct {
	to      Conn
	message *Message
	do      func()
}

// Lock locks m.
func (m *Mutex) Lock() { m.mu.Lock() }

// Unlock unlocks m, and then does what was recorded while it was held.
func (m *Mutex) Unlock() {
	var few [2]action // the usual number, which then needs no allocation
	actions := m.pending
	if len(actions) <= len(few) {
		actions = append(few[:0], actions...)
		clear(m.pending)
		m.pending = m.pending[:0]
	} else {
		m.pending = nil
	}
	m.mu.Unlock()
	for _, a := range actions {
		if a.do != nil {
			a.do()
		} else {
			a.to.Send(a.message)
		}
	}
}

// After records a function to call after Unlock. The lock must be held.
func (m *Mutex) After(do func()) { m.pending = append(m.pending, action{do: do}) }

// Post records a message to send after Unlock. The lock must be held.
func (m *Mutex) Post(to Conn, message *Message) {
	m.pending = append(m.pending, action{to: to, message: message})
}
