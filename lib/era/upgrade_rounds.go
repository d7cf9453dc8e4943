package era

import (
	"fmt"
	"slices"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// These stop a server that never has enough input.
const (
	maxRounds    = 64
	maxQuestions = 1000 // of one call at a time
)

var errQuestions = fmt.Errorf("the server asks more than the limit of %d questions at once", maxQuestions)

// statePause is the wait before a round that a server wants with no question
// in it, times the rounds so far.
const statePause = 100 * time.Millisecond

// rounds is how far a call has come through a server's requests for input. The
// first round goes under the client's id, and each later one under one of ours.
type rounds struct {
	count     int
	retry     rpc.ID   // the round that is open, if not the first
	questions []rpc.ID // that the client has yet to answer
	responses string   // a JSON object of its answers so far
}

// answered takes the response to a round of the client's call id.
func (u *upgrade) answered(id rpc.ID, reply *rpc.Message) {
	call, ours := u.calls.Get(id)
	if !ours {
		u.mu.Post(u.Client, reply)
		return
	}
	if reply.Error != "" {
		u.finish(call, oldError(call.Request, reply.WithID(call.Request.ID)))
		return
	}
	switch kind, result := oldResult(call.Request.Method, reply.Result, u.revision); kind {
	case "", "complete":
		u.finish(call, reply.WithResult(result).WithID(call.Request.ID))
	case "input_required":
		u.gather(call, reply.Result)
	default:
		u.finish(call, call.Request.Fail(rpc.Errorf(rpc.CodeInternal,
			"the server's result is of type %q, which protocol revision %s cannot carry", kind, u.revision)))
	}
}

func (u *upgrade) finish(call rpc.Call[*rounds], reply *rpc.Message) {
	u.calls.Take(call.Request.ID)
	u.withdraw(call.Value)
	u.mu.Post(u.Client, reply)
}

// cancel passes on a client's notification, and stops the call that it may withdraw.
func (u *upgrade) cancel(m *rpc.Message) {
	call, ours := u.calls.Take(m.Cancels())
	if !ours || call.Value.count == 0 {
		u.mu.Post(u.Server, m)
		return
	}
	u.withdraw(call.Value)
}

// withdraw cancels whatever a call that has ended is still waiting for.
func (u *upgrade) withdraw(r *rounds) {
	retry, questions := r.retry, r.questions
	if r.retry, r.questions = "", nil; retry == "" && questions == nil {
		return
	}
	delete(u.retries, retry)
	u.Gate.Defer(func() {
		u.Server.Cancel(retry, "the call has ended")
		for _, id := range questions {
			u.Client.Cancel(id, "the call has ended")
		}
	})
}

// gather puts a server's input requests to the client as requests of their own.
func (u *upgrade) gather(call rpc.Call[*rounds], result string) {
	r, state := call.Value, raw.Get(result, "requestState")
	if r.count, r.responses = r.count+1, ""; r.count > maxRounds {
		u.finish(call, call.Request.Fail(rpc.Errorf(rpc.CodeInternal, "the server still wants input after the limit of %d rounds", maxRounds)))
		return
	}
	var asks []func()
	for key, input := range raw.Members(raw.Get(result, "inputRequests")) {
		question, err := oldQuestion(u.Client.NewID(), input, u.revision, raw.Get(u.meta, mcp.KeyCapabilities))
		if len(asks) == maxQuestions {
			err = errQuestions
		}
		if err != nil {
			u.finish(call, call.Request.Fail(err))
			return
		}
		r.questions = append(r.questions, question.ID)
		asks = append(asks, func() {
			u.Client.Ask(question.WithRelated(call.Request.ID), func(answer *rpc.Message) {
				u.whileOpen(call, func() { u.collect(call, key, state, question, answer) })
			})
		})
	}
	for _, ask := range asks {
		u.Gate.Defer(ask)
	}
	switch {
	case asks != nil:
	case state == "": // the same call would run again
		u.finish(call, call.Request.Fail(rpc.Errorf(rpc.CodeInternal, "the server wants input, and does not say what")))
	default:
		time.AfterFunc(time.Duration(r.count)*statePause, func() { u.whileOpen(call, func() { u.retry(call, state) }) })
	}
}

// whileOpen does step under the lock, unless call has ended meanwhile.
func (u *upgrade) whileOpen(call rpc.Call[*rounds], step func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if now, open := u.calls.Get(call.Request.ID); open && now.Value == call.Value {
		step()
	}
}

func (u *upgrade) collect(call rpc.Call[*rounds], key, state string, question, answer *rpc.Message) {
	r := call.Value
	if err := answer.Err(); err != nil { // the new era has no form for this
		u.finish(call, call.Request.Fail(rpc.Errorf(rpc.CodeInternal, "the call needs an answer to %s, and the client gave none: %v", question.Method, err)))
		return
	}
	r.responses = raw.Set(r.responses, answer.Result, key)
	if r.questions = slices.DeleteFunc(r.questions, func(id rpc.ID) bool { return id == question.ID }); len(r.questions) == 0 {
		u.retry(call, state)
	}
}

func (u *upgrade) retry(call rpc.Call[*rounds], state string) {
	r, params := call.Value, u.stamp(call.Request.Params)
	if r.responses != "" {
		params = raw.Set(params, r.responses, "inputResponses")
	}
	if state != "" {
		params = raw.Set(params, state, "requestState")
	}
	round := call.Request.WithParams(params).WithID(u.Server.NewID())
	r.retry, u.retries[round.ID] = round.ID, call.Request.ID
	u.Gate.Defer(func() {
		u.Server.Ask(round, func(reply *rpc.Message) {
			u.whileOpen(call, func() {
				r.retry = ""
				delete(u.retries, round.ID)
				u.answered(call.Request.ID, reply)
			})
		})
	})
}
