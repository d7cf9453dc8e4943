package era

import (
	"slices"
	"time"
)

// Nothing in an old server's question says which call raised it, so calls that
// may ask take turns, and a question is that of the call whose turn it is.
//
// A call that has waited quietly for an answer is taken to raise no question
// until it has one, and gives up its turn meanwhile. To go on it needs the turn
// again; but the server may be keeping the present call waiting behind it, so
// after a while the two share the turn, and then no question can be placed.
const (
	quietAfter = 2 * time.Second
	shareAfter = 5 * time.Second
)

func (d *downgrade) takesTurns(j *job) bool { return d.canAsk && mayAsk(j.call.Method) }

// displaced reports whether a running call has given up its turn.
func (d *downgrade) displaced(j *job) bool { return d.takesTurns(j) && !slices.Contains(d.turn, j) }

// submit has j wait for its turn, or gives schedule the step that sends it.
func (d *downgrade) submit(j *job, schedule func(step func())) {
	switch {
	case !d.takesTurns(j):
	case len(d.turn) == 0:
		d.turn = append(d.turn, j)
	default:
		j.onTurn, d.queue = func() { d.send(j, d.Gate.Defer) }, append(d.queue, j)
		d.advance()
		return
	}
	d.send(j, schedule)
}

// wake does step, which lets the running call j go on, once it has the turn.
func (d *downgrade) wake(j *job, step func()) {
	if !d.displaced(j) {
		d.stir(j)
		step()
		return
	}
	d.dequeue(j)
	j.onTurn, d.queue = step, slices.Insert(d.queue, 0, j)
	d.after(&j.pace, shareAfter, func() { d.giveTurn(j) })
	d.advance()
}

// advance passes on the turn, if it is wanted and can be spared.
func (d *downgrade) advance() {
	if len(d.queue) == 0 {
		return
	}
	if d.turn = slices.DeleteFunc(d.turn, func(j *job) bool { return j.quiet }); len(d.turn) == 0 {
		d.giveTurn(d.queue[0])
	}
}

// giveTurn lets j have the turn, or a share of it.
func (d *downgrade) giveTurn(j *job) {
	step := j.onTurn
	if d.dequeue(j); d.displaced(j) {
		d.turn = append(d.turn, j)
	}
	if d.stir(j); step != nil {
		step()
	}
}

func (d *downgrade) dequeue(j *job) {
	switch {
	case j.onTurn == nil:
	case d.queue[0] == j:
		d.queue[0], d.queue = nil, d.queue[1:]
	default:
		d.queue = slices.DeleteFunc(d.queue, func(other *job) bool { return other == j })
	}
	j.onTurn = nil
}

// stir notes that j is not quiet, and looks again later if it waits for an answer.
func (d *downgrade) stir(j *job) {
	j.quiet = false
	if stop(&j.pace); j.state != "" && len(j.questions) > 0 {
		d.after(&j.pace, quietAfter, func() {
			j.quiet = true
			d.advance()
		})
	}
}

// release notes that j no longer runs, or never will.
func (d *downgrade) release(j *job) {
	delete(d.running, j.call.ID)
	d.dequeue(j)
	stop(&j.pace)
	d.turn = slices.DeleteFunc(d.turn, func(other *job) bool { return other == j })
	d.advance()
}

// after has do called under the lock, in place of what timer had due.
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
