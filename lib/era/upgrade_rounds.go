package era

// A new server that needs input ends the request with input_required. An old
// client expects to be sent requests, while its own call stays open. So we put
// each input request to the client, and send the call again with the responses.
// Each such sending is a round.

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
	maxRounds        = 64
	maxInputRequests = 1000 // of one call at a time
)

var errTooManyInputs = fmt.Errorf("the server asks more than the limit of %d questions at once", maxInputRequests)

// pollPause, times the rounds so far, is the wait before a round for which the server has asked no input.
const pollPause = 100 * time.Millisecond

// rounds is how far a call has come. The first round goes under the client's
// id, and each later one under an id of ours.
type rounds struct {
	count     int
	retry     rpc.ID   // the round that is open, if it is not the first
	inputs    []rpc.ID // our requests that the client has yet to answer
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
	kind, result := oldResult(call.Request.Method, reply, u.revision)
	switch kind {
	case "", "complete":
		u.finish(call, reply.WithIDAndBody(call.Request.ID, result))
	case "input_required":
		u.askClient(call, reply.Result)
	default:
		u.fail(call, "the server's result is of type %q, which protocol revision %s cannot carry", kind, u.revision)
	}
}

func (u *upgrade) finish(call rpc.Call[*rounds], reply *rpc.Message) {
	u.calls.Take(call.Request.ID)
	u.cancelPending(call.Value)
	u.mu.Post(u.Client, reply)
}

func (u *upgrade) fail(call rpc.Call[*rounds], format string, args ...any) {
	u.finish(call, call.Request.Fail(fmt.Errorf(format, args...)))
}

// cancel takes a client's notification. If it cancels a call that is past its
// first round, the server knows that call under another id or not at all.
func (u *upgrade) cancel(m *rpc.Message) {
	call, ours := u.calls.Take(m.Cancels())
	if !ours || call.Value.count == 0 {
		u.mu.Post(u.Server, m)
		return
	}
	u.cancelPending(call.Value)
}

// cancelPending cancels the requests of ours that an ended call was waiting for.
func (u *upgrade) cancelPending(r *rounds) {
	retry, inputs := r.retry, r.inputs
	if retry == "" && inputs == nil {
		return
	}
	r.retry, r.inputs = "", nil
	delete(u.retries, retry)
	u.Gate.Defer(func() {
		u.Server.Cancel(retry, "the call has ended")
		for _, id := range inputs {
			u.Client.Cancel(id, "the call has ended")
		}
	})
}

// askClient sends the client each input request of an input_required result.
func (u *upgrade) askClient(call rpc.Call[*rounds], result string) {
	r, state := call.Value, raw.Get(result, "requestState")
	r.count++
	r.responses = ""
	if r.count > maxRounds {
		u.fail(call, "the server still wants input after the limit of %d rounds", maxRounds)
		return
	}
	var asks []func()
	for key, input := range raw.Members(raw.Get(result, "inputRequests")) {
		request, err := oldInputRequest(u.Client.NewID(), input, u.revision, raw.Get(u.meta, mcp.KeyCapabilities))
		if len(asks) == maxInputRequests {
			err = errTooManyInputs
		}
		if err != nil {
			u.finish(call, call.Request.Fail(err))
			return
		}
		r.inputs = append(r.inputs, request.ID)
		asks = append(asks, func() {
			u.Client.Ask(request.WithRelated(call.Request.ID), func(response *rpc.Message) {
				u.whileOpen(call, func() { u.collect(call, key, state, request, response) })
			})
		})
	}
	for _, ask := range asks {
		u.Gate.Defer(ask)
	}
	switch {
	case asks != nil:
	case state == "": // another round would run the very same call again
		u.fail(call, "the server wants input, and does not say what")
	default:
		time.AfterFunc(time.Duration(r.count)*pollPause, func() {
			u.whileOpen(call, func() { u.retry(call, state) })
		})
	}
}

// whileOpen runs step under the lock, unless call has ended meanwhile.
func (u *upgrade) whileOpen(call rpc.Call[*rounds], step func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if now, open := u.calls.Get(call.Request.ID); open && now.Value == call.Value {
		step()
	}
}

// collect takes the client's response to one input request. After the last, it starts the next round.
func (u *upgrade) collect(call rpc.Call[*rounds], key, state string, request, response *rpc.Message) {
	if err := response.Err(); err != nil { // inputResponses has no form for an error
		u.fail(call, "the call needs an answer to %s, and the client gave none: %s", request.Method, err.Message)
		return
	}
	r := call.Value
	r.responses = raw.Set(r.responses, response.Result, key)
	r.inputs = slices.DeleteFunc(r.inputs, func(id rpc.ID) bool { return id == request.ID })
	if len(r.inputs) == 0 {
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
	round := call.Request.WithIDAndBody(u.Server.NewID(), params)
	r.retry = round.ID
	u.retries[round.ID] = call.Request.ID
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
