package era

// Over stdio, nothing in an old server's input request says which call caused it.
// Calls may come from different clients, so we must not guess. An input request
// is given to a call only if no other call can have caused it:
//
//   - Once a server has asked, calls take turns: one is active at a time.
//   - Before that they run together. If an input request comes while several are
//     active, it is held until all but one have ended. A call is taken not to
//     succeed while its input request is open.
//   - A cancelled call may still be running. While that is so, every input request
//     is refused, and the server is restarted as soon as nothing else runs.

import (
	"maps"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

const (
	// headStart is how long the first call of a tool runs before another untried
	// one starts. Most tools that ask do so at once, and are then found out in time.
	headStart = 250 * time.Millisecond
	// idleAfter is how long a suspended call keeps its turn. After that it is taken
	// to ask nothing more until it has its input.
	idleAfter = 2 * time.Second
	// shareAfter is how long a resumed call waits to get its turn back. The server
	// may run one call at a time, and so the two calls are then both made active.
	// It is also how long an input request is held.
	shareAfter = 5 * time.Second

	maxTried = 10_000
)

// turns is the state that says which calls may run. It covers only calls that may ask.
type turns struct {
	active map[*call]struct{} // running calls that could cause an input request now
	queue  []*call            // waiting to become active

	serial     bool            // the server has asked, so calls take turns
	seenRoots  bool            // the server has asked for roots before
	tried      map[target]bool // what has run without asking at once
	onTrial    *call           // the call that has its head start
	trialTimer *time.Timer

	unattributed []*rpc.Message // input requests that came while several calls were active
	holdTimer    *time.Timer    // refuses them

	abandoned  rpc.ID // of a cancelled call that was never answered, or severalCalls
	restarting bool
}

// severalCalls is no call's id, so no late answer clears it.
const severalCalls = "several"

// A target is what a call runs: a tool, a prompt, or any read.
type target struct{ method, name string }

func targetOf(m *rpc.Message) target { return target{m.Method, raw.String(m.Member("name"))} }

// mayAsk reports whether the client can be asked for input during c.
func (d *downgrade) mayAsk(c *call) bool { return d.canAsk && allowsInput(c.sent.Method) }

// displaced reports whether a running call has given up its turn.
func (d *downgrade) displaced(c *call) bool {
	_, active := d.turns.active[c]
	return d.mayAsk(c) && !active
}

// admit starts a new call. If it reports true, the caller must send the call now.
// Otherwise the call will be sent when its time comes.
func (d *downgrade) admit(c *call) bool {
	t := &d.turns
	if d.mayAsk(c) {
		if len(t.queue) > 0 || !d.mayStart(c) || d.needsRestart() {
			c.onTurn = func() {
				d.run(c)
				d.sendLater(c.sent)
			}
			t.queue = append(t.queue, c)
			d.advance()
			return false
		}
		t.active[c] = struct{}{}
	}
	d.run(c)
	if t.restarting {
		d.sendLater(c.sent)
		return false
	}
	return true
}

func (d *downgrade) mayStart(c *call) bool {
	t := &d.turns
	if t.serial {
		return len(t.active) == 0
	}
	return t.onTrial == nil || t.tried[targetOf(c.sent)]
}

// run records that c is being sent, and gives it a head start if it is the first of its kind.
func (d *downgrade) run(c *call) {
	t := &d.turns
	d.running[c.sent.ID] = c
	if !d.mayAsk(c) || t.serial || t.tried[targetOf(c.sent)] {
		return
	}
	t.onTrial = c
	d.after(&t.trialTimer, headStart, func() {
		d.markTried(c)
		d.advance()
	})
}

// markTried ends the head start of c, if it has one, and spares later calls of its kind the wait.
func (d *downgrade) markTried(c *call) {
	t := &d.turns
	if t.onTrial != c {
		return
	}
	if len(t.tried) >= maxTried {
		clear(t.tried)
	}
	kind := targetOf(c.sent)
	t.tried[target{strings.Clone(kind.method), strings.Clone(kind.name)}] = true
	t.onTrial = nil
	stop(&t.trialTimer)
}

// attribute finds the call that caused an input request.
func (d *downgrade) attribute(input *rpc.Message) {
	t := &d.turns
	// Many servers ask for roots once, just after the handshake, whatever is running.
	routine := input.Method == mcp.ListRoots && !t.seenRoots
	t.seenRoots = t.seenRoots || routine
	t.serial = t.serial || len(t.active) > 0 && !routine
	switch {
	case len(t.active) == 0:
		d.sendLater(input.Fail(errNoCall))
	case t.abandoned != "" || t.restarting:
		d.sendLater(input.Fail(errAfterCancel))
	case len(t.unattributed) == maxInputRequests:
		d.sendLater(input.Fail(errTooManyInputs))
	default:
		t.unattributed = append(t.unattributed, input)
		if len(t.unattributed) == 1 {
			d.after(&t.holdTimer, shareAfter, func() {
				d.refuseUnattributed(errWhoseRequest)
				d.advance()
			})
		}
		d.advance()
	}
}

func (d *downgrade) refuseUnattributed(why error) {
	for _, input := range d.turns.unattributed {
		d.sendLater(input.Fail(why))
	}
	d.turns.unattributed = nil
}

// markAbandoned records that c has been cancelled, and may go on running.
func (d *downgrade) markAbandoned(c *call) {
	t := &d.turns
	if !d.mayAsk(c) {
		return
	}
	if t.abandoned == "" {
		t.abandoned = c.sent.ID
	} else {
		t.abandoned = severalCalls
	}
	d.refuseUnattributed(errAfterCancel)
}

// advance does what has become possible: it attributes held input requests, and starts queued calls.
func (d *downgrade) advance() {
	t := &d.turns
	if len(t.unattributed) > 0 && len(t.active) <= 1 {
		var sole *call
		for c := range t.active {
			sole = c
		}
		inputs := t.unattributed
		t.unattributed = nil
		stop(&t.holdTimer)
		for _, input := range inputs {
			d.addInput(sole, input)
		}
	}
	if len(t.queue) > 0 && t.serial && len(t.unattributed) == 0 {
		maps.DeleteFunc(t.active, func(c *call, _ struct{}) bool { return c.idle })
	}
	for len(t.queue) > 0 && d.mayStart(t.queue[0]) {
		if d.needsRestart() {
			d.restart()
		}
		d.giveTurn(t.queue[0])
	}
}

// wake runs step, which lets the running call c go on, once c is active.
func (d *downgrade) wake(c *call, step func()) {
	if !d.displaced(c) {
		d.resetIdle(c)
		step()
		return
	}
	d.dequeue(c)
	c.onTurn = step
	d.turns.queue = slices.Insert(d.turns.queue, 0, c)
	d.after(&c.turnTimer, shareAfter, func() { d.giveTurn(c) })
	d.advance()
}

// giveTurn makes c active, whether or not another call is.
func (d *downgrade) giveTurn(c *call) {
	step := c.onTurn
	d.dequeue(c)
	d.turns.active[c] = struct{}{}
	d.resetIdle(c)
	if step != nil {
		step()
	}
}

func (d *downgrade) dequeue(c *call) {
	t := &d.turns
	switch {
	case c.onTurn == nil:
	case t.queue[0] == c:
		t.queue[0], t.queue = nil, t.queue[1:]
	default:
		t.queue = slices.DeleteFunc(t.queue, func(other *call) bool { return other == c })
	}
	c.onTurn = nil
}

// resetIdle records that c has just done something. If it waits for the client, it becomes idle later.
func (d *downgrade) resetIdle(c *call) {
	c.idle = false
	stop(&c.turnTimer)
	if c.state == "" || len(c.inputs) == 0 {
		return
	}
	d.after(&c.turnTimer, idleAfter, func() {
		c.idle = true
		d.advance()
	})
}

// release records that c no longer runs, or never will.
func (d *downgrade) release(c *call) {
	t := &d.turns
	delete(d.running, c.sent.ID)
	delete(t.active, c)
	d.dequeue(c)
	stop(&c.turnTimer)
	if t.onTrial == c {
		t.onTrial = nil
		stop(&t.trialTimer)
	}
	d.advance()
}

// needsRestart reports whether the server must be restarted before the next call, and can be now.
func (d *downgrade) needsRestart() bool {
	t := &d.turns
	return t.serial && t.abandoned != "" && !t.restarting && len(d.running) == 0 && d.ownRequests == 0
}

// restart replaces the server, and sets up the new one's session like the old one's.
func (d *downgrade) restart() {
	diag.Printf("restarting the server: it asks for input, and a cancelled call may still be running")
	d.turns.abandoned, d.turns.restarting = "", true
	d.Gate.Defer(func() {
		if !d.server.restart() {
			return
		}
		reply := d.Server.Await(rpc.NewRequest(d.Server.NewID(), mcp.Initialize, d.initParams))
		if err := reply.Err(); err != nil {
			d.Server.Close(err)
			return
		}
		d.mu.Lock()
		d.turns.restarting = false
		level, uris := d.level, slices.Collect(maps.Keys(d.subscribers))
		d.mu.Unlock()

		d.Server.Send(rpc.NewNotification(mcp.Initialized, ""))
		restore := func(method, params string) {
			d.Server.Ask(rpc.NewRequest(d.Server.NewID(), method, params), func(*rpc.Message) {})
		}
		if level < len(logLevels) {
			restore(mcp.SetLevel, levelParams(level))
		}
		for _, uri := range uris {
			restore(mcp.Subscribe, uriParams(uri))
		}
	})
}

// after calls do under the lock once wait has passed. It replaces whatever timer had due.
func (d *downgrade) after(timer **time.Timer, wait time.Duration, do func()) {
	stop(timer)
	var this *time.Timer
	this = time.AfterFunc(wait, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if *timer == this {
			do()
		}
	})
	*timer = this
}

func stop(timer **time.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}
