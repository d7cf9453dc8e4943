package era

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A client need never come back with its input, so a call waits for it only so
// long, and less while it keeps other calls waiting.
const (
	parkAlone    = 10 * time.Minute
	parkInTheWay = time.Minute
)

// A job is one call on an old server, through all the client's requests for it.
//
// Nothing in an old server's question says which call raised it, so calls that
// may ask take turns, and a question is that of the call whose turn it is.
type job struct {
	call      *rpc.Message   // as the server gets it
	request   *rpc.Message   // the client's open request; nil while parked, and once over
	questions []*rpc.Message // the server's, unanswered
	reply     *rpc.Message   // the server's, if it came while parked

	state  string // JSON text, while parked
	since  time.Time
	expiry *time.Timer
}

// heard reports whether j is a call whose client is there to be told things.
func (j *job) heard() bool { return j != nil && j.request != nil }

func (d *downgrade) begin(m *rpc.Message) {
	for key, response := range raw.Members(raw.Get(m.Params, "inputResponses")) {
		if strings.HasPrefix(key, urlKey) && raw.String(response, "action") != "accept" {
			d.mu.Post(d.Client, m.Fail(errors.New("the call needs a visit to a URL, which the user did not accept")))
			return
		}
	}
	id := d.Server.NewID()
	params := withoutMeta(raw.Delete(m.Params, "inputResponses"), mcp.KeyVersion, mcp.KeyCapabilities, mcp.KeyClientInfo, mcp.KeyLogLevel)
	if m.ProgressToken() != "" {
		params = raw.Set(params, string(id), "_meta", "progressToken")
	}
	j := &job{call: m.WithParams(params).WithID(id)}
	if !d.attach(j, m) {
		return
	}
	level := wantedLevel(m)
	if level >= d.level || raw.Get(d.greeting, "capabilities", "logging") == "" {
		d.submit(j, d.mu.After)
		return
	}
	d.lowest = min(d.lowest, level)
	d.ask(d.request(mcp.SetLevel, "level", raw.Quote(logLevels[d.lowest])), func(reply *rpc.Message) {
		if reply.Error == "" {
			d.level = min(d.level, level)
		}
		if j.heard() {
			d.submit(j, d.Gate.Defer)
		}
	})
}

func (d *downgrade) attach(j *job, request *rpc.Message) bool {
	if err := d.requests.Add(request, j); err != nil {
		d.mu.Post(d.Client, request.Fail(err))
		return false
	}
	j.request = request
	return true
}

// answer ends the client's request for j.
func (d *downgrade) answer(j *job, reply *rpc.Message) {
	d.requests.Take(j.request.ID)
	j.request = nil
	d.mu.Post(d.Client, reply)
}

// submit has j wait for its turn, or gives schedule the step that sends it.
func (d *downgrade) submit(j *job, schedule func(step func())) {
	switch {
	case !d.canAsk || !mayAsk(j.call.Method):
	case d.turn == nil:
		d.turn = j
	default:
		d.queue = append(d.queue, j)
		d.setExpiry(d.turn)
		return
	}
	d.running[j.call.ID] = j
	schedule(d.asking(j.call, func(reply *rpc.Message) {
		d.failQuestions(j, "the call has ended")
		if j.reply = reply; j.heard() {
			d.proceed(j)
		}
		d.release(j)
	}))
}

// release notes that j no longer runs, and passes on its turn.
func (d *downgrade) release(j *job) {
	delete(d.running, j.call.ID)
	if d.turn != j {
		return
	}
	if d.turn = nil; len(d.queue) > 0 {
		next := d.queue[0]
		d.queue[0], d.queue = nil, d.queue[1:]
		d.submit(next, d.Gate.Defer)
	}
}

// proceed gives the client's request what there is for it: the reply, or questions.
func (d *downgrade) proceed(j *job) {
	if j.reply != nil {
		d.answer(j, newReply(j.request, j.reply, d.serverInfo, d.capabilities))
		return
	}
	requests := ""
	for _, q := range j.questions {
		requests = raw.Set(requests, newQuestion(q.Method, q.Params), questionKey(q))
	}
	if requests == "" {
		return
	}
	j.state, j.since = raw.Quote(rand.Text()), time.Now()
	d.parked[j.state] = j
	d.setExpiry(j)
	d.answer(j, j.request.Reply(inputRequired(requests, j.state)))
}

func questionKey(q *rpc.Message) string { return "q" + string(q.ID.Key()) }

func (d *downgrade) setExpiry(j *job) {
	state, limit := j.state, parkAlone
	if state == "" {
		return
	}
	if j == d.turn && len(d.queue) > 0 {
		limit = parkInTheWay
	}
	if j.expiry != nil {
		j.expiry.Stop()
	}
	j.expiry = time.AfterFunc(limit-time.Since(j.since), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if j.state == state {
			d.unpark(j)
			d.abort(j, "the client gave no answer in time")
		}
	})
}

func (d *downgrade) unpark(j *job) {
	delete(d.parked, j.state)
	j.expiry.Stop()
	j.state = ""
}

// resume takes a client's retry, and gives its answers to the call that is still open.
func (d *downgrade) resume(m *rpc.Message) {
	j := d.parked[raw.Quote(raw.String(m.Params, "requestState"))]
	if j == nil || !sameCall(j.call, m) {
		d.mu.Post(d.Client, m.Fail(rpc.Errorf(rpc.CodeInvalidParams,
			"the requestState is unknown, used, expired or another call's; make the call again without it")))
		return
	}
	if !d.attach(j, m) {
		return
	}
	d.unpark(j)
	responses := raw.Get(m.Params, "inputResponses")
	j.questions = slices.DeleteFunc(j.questions, func(q *rpc.Message) bool {
		response := raw.Get(responses, questionKey(q))
		if response != "" {
			d.respond(q.Reply(response))
		}
		return response != ""
	})
	d.proceed(j)
}

func sameCall(a, b *rpc.Message) bool {
	return a.Method == b.Method &&
		raw.String(a.Params, "name") == raw.String(b.Params, "name") && raw.String(a.Params, "uri") == raw.String(b.Params, "uri")
}

// asked takes a request of the server.
func (d *downgrade) asked(q *rpc.Message) {
	switch j, err := d.turn, checkQuestion(q.Method, q.Params, d.capabilities); {
	case q.Method == mcp.Ping:
		d.respond(q.Reply("{}"))
	case err != nil:
		d.respond(q.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "the client cannot answer %s: %v", q.Method, err)))
	case j == nil || !j.heard() && j.state == "" || q.Related != "" && q.Related != j.call.ID:
		d.respond(q.Fail(rpc.Errorf(rpc.CodeInvalidRequest,
			"a client of protocol revision %s can be asked only during a call, a prompt or a read", mcp.Modern)))
	default:
		if j.questions = append(j.questions, q); j.heard() {
			d.proceed(j)
		}
	}
}

// unasked takes the server's withdrawal of a question.
func (d *downgrade) unasked(id rpc.ID) {
	if j := d.turn; j != nil {
		j.questions = slices.DeleteFunc(j.questions, func(q *rpc.Message) bool { return q.ID.Key() == id.Key() })
	}
}

// withdraw takes the client's cancellation of a request.
func (d *downgrade) withdraw(id rpc.ID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	call, open := d.requests.Take(id)
	switch j := call.Value; {
	case !open:
	case call.Request.Method == mcp.Listen:
		d.unlisten(call.Request)
	default:
		j.request = nil
		d.queue = slices.DeleteFunc(d.queue, func(other *job) bool { return other == j })
		if d.turn != nil {
			d.setExpiry(d.turn)
		}
		d.abort(j, "the client cancelled the call")
	}
}

// abort stops j on the server. It counts as running until a ping has come back,
// so that what the server had already sent for it reaches no other call. A server
// that ignores the ping is not waited for for ever.
func (d *downgrade) abort(j *job, reason string) {
	if d.running[j.call.ID] == nil {
		return
	}
	d.failQuestions(j, reason)
	d.Gate.Defer(func() {
		d.Server.Cancel(j.call.ID, reason)
		go func() {
			ctx, cancel := context.WithTimeout(d.Ctx, parkInTheWay)
			defer cancel()
			_, _ = d.Server.Call(ctx, mcp.Ping, "") // any answer will do
			d.mu.Lock()
			defer d.mu.Unlock()
			d.release(j)
		}()
	})
}

func (d *downgrade) failQuestions(j *job, reason string) {
	for _, q := range j.questions {
		d.respond(q.Fail(errors.New(reason)))
	}
	j.questions = nil
}
