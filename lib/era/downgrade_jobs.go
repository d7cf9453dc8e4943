package era

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// A client need never come back with its input, so only so many calls wait for it, and only so long.
const (
	maxParked    = 1000
	parkPatience = 10 * time.Minute
)

// pingPatience is how long a server has to show that it has seen a cancellation.
const pingPatience = time.Minute

// A job is one call on an old server, through all the client's requests for it.
type job struct {
	call      *rpc.Message   // as the server gets it
	request   *rpc.Message   // the client's open request; nil while parked, and once over
	questions []*rpc.Message // the server's, unanswered
	reply     *rpc.Message   // the server's, if it came while parked

	state  string // JSON text, while parked
	since  time.Time
	expiry *time.Timer

	onTurn func()      // what it is in the queue for; nil if it is not
	quiet  bool        // it can spare its turn
	pace   *time.Timer // until it is quiet, or shares the turn
}

// heard reports whether j is a call whose client is there to be told things.
func (j *job) heard() bool { return j != nil && j.request != nil }

func (d *downgrade) begin(m *rpc.Message) {
	for key, response := range raw.Members(m.Member("inputResponses")) {
		if strings.HasPrefix(key, urlKey) && raw.String(response, "action") != "accept" {
			d.mu.Post(d.Client, m.Fail(errors.New("the call needs a visit to a URL, which the user did not accept")))
			return
		}
	}
	j := &job{call: oldCall(m, d.Server.NewID())}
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

func (d *downgrade) send(j *job, schedule func(step func())) {
	d.running[j.call.ID] = j
	schedule(d.asking(j.call, func(reply *rpc.Message) {
		d.failQuestions(j, "the call has ended")
		if j.reply = reply; j.heard() {
			d.proceed(j)
		}
		d.release(j)
	}))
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
	d.park(j)
	d.answer(j, j.request.Reply(inputRequired(requests, j.state)))
}

func questionKey(q *rpc.Message) string { return "q" + string(q.ID.Key()) }

func (d *downgrade) park(j *job) {
	if len(d.parked) >= maxParked {
		d.expire(slices.MinFunc(slices.Collect(maps.Values(d.parked)), func(a, b *job) int { return a.since.Compare(b.since) }))
	}
	j.state, j.since = raw.Quote(rand.Text()), time.Now()
	d.parked[j.state] = j
	d.after(&j.expiry, parkPatience, func() { d.expire(j) })
	d.stir(j)
}

func (d *downgrade) expire(j *job) {
	d.unpark(j)
	d.abort(j, "the client gave no answer in time")
}

func (d *downgrade) unpark(j *job) {
	delete(d.parked, j.state)
	stop(&j.expiry)
	j.state = ""
}

// resume takes a client's retry, and gives its answers to the call that is still open.
func (d *downgrade) resume(m *rpc.Message) {
	j := d.parked[raw.Quote(raw.String(m.Member("requestState")))]
	if j == nil || !sameCall(j.call, m) {
		d.mu.Post(d.Client, m.Fail(rpc.Errorf(rpc.CodeInvalidParams,
			"the requestState is unknown, used, expired or another call's; make the call again without it")))
		return
	}
	if !d.attach(j, m) {
		return
	}
	if d.unpark(j); j.reply != nil {
		d.proceed(j)
		return
	}
	d.wake(j, func() { d.deliver(j, m.Member("inputResponses")) })
}

func (d *downgrade) deliver(j *job, responses string) {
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
		raw.String(a.Member("name")) == raw.String(b.Member("name")) && raw.String(a.Member("uri")) == raw.String(b.Member("uri"))
}

// asked takes a request of the server.
func (d *downgrade) asked(q *rpc.Message) {
	j := d.running[q.Related]
	if q.Related == "" && len(d.turn) == 1 {
		j = d.turn[0]
	}
	switch err := checkQuestion(q.Method, q.Params, d.capabilities); {
	case q.Method == mcp.Ping:
		d.respond(q.Reply("{}"))
	case err != nil:
		d.respond(q.Fail(rpc.Errorf(rpc.CodeMethodNotFound, "the client cannot answer %s: %v", q.Method, err)))
	case q.Related == "" && len(d.turn) > 1:
		d.respond(q.Fail(errors.New("two calls are running, and the question does not say whose it is; make the call again")))
	case j == nil || !d.takesTurns(j) || !j.heard() && j.state == "":
		d.respond(q.Fail(rpc.Errorf(rpc.CodeInvalidRequest,
			"a client of protocol revision %s can be asked only during a call, a prompt or a read", mcp.Modern)))
	case len(j.questions) == maxQuestions:
		d.respond(q.Fail(errQuestions))
	default:
		j.questions = append(j.questions, q)
		if d.giveTurn(j); j.heard() {
			d.proceed(j)
		}
	}
}

// unasked takes the server's withdrawal of a question, after which its call is running again.
func (d *downgrade) unasked(id rpc.ID) {
	for _, j := range d.running {
		if i := slices.IndexFunc(j.questions, func(q *rpc.Message) bool { return q.ID.Key() == id.Key() }); i >= 0 {
			j.questions = slices.Delete(j.questions, i, i+1)
			d.giveTurn(j)
			return
		}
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
		d.abort(j, "the client cancelled the call")
	}
}

// abort stops j on the server. It counts as running until a ping has come back,
// so that what the server had already sent for it reaches no other call.
func (d *downgrade) abort(j *job, reason string) {
	if d.running[j.call.ID] == nil {
		d.release(j)
		return
	}
	d.wake(j, func() {
		d.failQuestions(j, reason)
		d.Gate.Defer(func() {
			d.Server.Cancel(j.call.ID, reason)
			go d.releaseAfterPing(j)
		})
	})
}

func (d *downgrade) releaseAfterPing(j *job) {
	ctx, cancel := context.WithTimeout(d.Ctx, pingPatience)
	defer cancel()
	_, _ = d.Server.Call(ctx, mcp.Ping, "") // any answer will do
	d.mu.Lock()
	defer d.mu.Unlock()
	d.release(j)
}

func (d *downgrade) failQuestions(j *job, reason string) {
	for _, q := range j.questions {
		d.respond(q.Fail(errors.New(reason)))
	}
	j.questions = nil
}
