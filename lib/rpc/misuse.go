package rpc

// This file makes a stage's mistakes loud. Each would otherwise be a silent
// hang, or a wrong message on the wire.

import (
	"errors"
	"runtime"
	"strings"
	"unsafe"

	"mcpipe/lib/internal/diag"
)

// ErrWouldDeadlock is returned by [Peer.Call] on the goroutine that would deliver its response.
var ErrWouldDeadlock = errors.New(
	"rpc: Call or Await inside FromServer or FromClient would deadlock; use Ask, or Gate.Defer")

// checkMayWait fails if this goroutine is delivering a message from p's side of
// the conversation. It reads the stack, so that delivery itself pays nothing.
func (p *Peer) checkMayWait() error {
	delivering := "/rpc.(*fromClient).Send"
	if p.isServer {
		delivering = "/rpc.(*fromServer).Send"
	}
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for {
		frame, more := frames.Next()
		if strings.HasSuffix(frame.Function, delivering) {
			diag.Printf("%v", ErrWouldDeadlock)
			return ErrWouldDeadlock
		}
		if !more {
			return nil
		}
	}
}

// fingerprint identifies the strings in m's fields by their addresses and
// lengths. It reads none of their bytes, so it costs the same for any message.
func (m *Message) fingerprint() uint32 {
	sum := place(m.Text) + 3*place(string(m.ID)) + 5*place(m.Method) +
		7*place(m.Params) + 11*place(m.Result) + 13*place(m.Error)
	return uint32(sum)<<1 | 1 // 0 stands for no fingerprint
}

func place(s string) uintptr {
	return uintptr(unsafe.Pointer(unsafe.StringData(s))) + uintptr(len(s))*0x9e3779b1
}

// checkUnassigned panics if a field of a parsed message has been assigned to.
func (m *Message) checkUnassigned() {
	if m.parsedAs != 0 && m.parsedAs != m.fingerprint() {
		panic("rpc: a field of a Message was assigned to; make a new one with WithParams, WithResult or WithID")
	}
}

// refuse deals with an invalid message that a stage tried to send to p.
func (p *Peer) refuse(m *Message) {
	err := unsendable(m)
	if m.ID == "" || m.Method == "" || p.receive == nil {
		diag.Printf("%v", err)
		return
	}
	p.dispatch(m.Fail(err))
}

// unsendable explains why a message that we made or edited is not sent.
func unsendable(m *Message) error {
	if m.Fault == nil || m.Fault.Code == CodeParse {
		return Errorf(CodeInternal, "a stage made a message that is not valid JSON; text must go through raw.Quote")
	}
	return m.Fault
}
