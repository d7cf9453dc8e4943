package httpd

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/internal/budget"
	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/httpd/auth"
)

// A party is the client's side of a conversation: a session or a pool.
type party interface {
	// fromServer takes a message of the server.
	fromServer(m *rpc.Message)
	// busy reports whether a call is open, which a drain should wait for.
	busy() bool
	// stop answers all that is open, and all that comes later. It may be called again.
	stop(cause error)
}

// A key names a conversation: a session by its id, and a pool by its caller's groups.
type key struct{ callerID, sessionID, groups string }

func (k key) isSession() bool { return k.sessionID != "" }

// A conversation is one Conn to the backend, and who is using it.
type conversation struct {
	key
	caller auth.Caller
	party  party
	end    rpc.End // that server was opened from
	server *rpc.Peer
	unread *budget.Budget // the large messages that are being written to clients
	gone   chan struct{}  // closed when the server has hung up

	// The table's lock guards the rest.
	requests     int // HTTP requests under way, apart from listeners
	listeners    int // requests that only wait for notifications
	idleSince    time.Time
	tokenExpires time.Time // of the latest request; zero for never
	idleTimer    *time.Timer
}

// throttle makes the server wait while its clients have many large messages to read.
// The wait is short, since a client that stalls loses its response.
func (c *conversation) throttle(m *rpc.Message) {
	if len(m.Text) > chunkSize {
		m.Flush()
		_ = c.unread.Wait(context.Background())
	}
}

func (c *conversation) receive(m *rpc.Message) {
	c.throttle(m)
	c.party.fromServer(m)
}

var (
	errSessionEnded  = errors.New("the session has ended")
	errCallerRemoved = errors.New("the caller's token has been withdrawn")
)

// A table holds the conversations, and ends those that are idle. slots.go bounds their number.
type table struct {
	opts    Options
	report  func(error)
	running sync.WaitGroup // counts servers that have not hung up

	mu    sync.Mutex
	open  map[key]*conversation // nil once closed
	ended endedSessions
	slots slots
}

func newTable(opts Options, report func(error)) *table {
	return &table{opts: opts, report: report, open: map[key]*conversation{}, slots: slots{byCaller: map[string]int{}}}
}

// use returns the conversation with this key, or nil. It stays in use until x is released.
func (t *table) use(x *exchange, k key) *conversation {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.open[k]
	if c != nil {
		c.join(x)
	}
	return c
}

func (c *conversation) join(x *exchange) {
	x.conversation, c.tokenExpires = c, x.grant.Expires
	if x.isListener {
		c.listeners++
	} else {
		c.requests++
	}
}

// release ends the use of a conversation by x, if it has one.
func (t *table) release(x *exchange) {
	c := x.conversation
	if c == nil {
		return
	}
	x.conversation = nil
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	c.idleSince = now
	if x.isListener {
		c.listeners--
	} else {
		c.requests--
	}
}

// useOrOpen is [table.use] that opens the conversation if need be, with the party that start returns.
func (t *table) useOrOpen(x *exchange, k key, start func(*conversation) party) (*conversation, *refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	refused := t.awaitSlot(x.grant.Caller, func() bool { return t.open[k] == nil && !t.hasEnded(k) })
	switch c := t.open[k]; {
	case c != nil:
		c.join(x)
		return c, nil
	case t.hasEnded(k):
		return nil, sessionNotFound()
	case t.open == nil:
		return nil, refusef(http.StatusServiceUnavailable, "%v", errStopping)
	case refused != nil:
		return nil, refused
	}
	c := &conversation{
		key: k, caller: x.grant.Caller, server: rpc.NewPeer(nil), idleSince: time.Now(),
		unread: budget.New(budgetFor(t.opts.Limit)), gone: make(chan struct{}),
	}
	if err := t.connect(c, start); err != nil {
		return nil, &refusal{status: http.StatusBadGateway, err: rpc.Errorf(rpc.CodeInternal, "%v", err)}
	}
	c.idleTimer = time.AfterFunc(t.opts.Idle, func() { t.expire(c) })
	c.join(x)
	t.open[k] = c
	t.slots.add(k, 1)
	t.running.Add(1)
	return c, nil
}

// connect opens the server of a new conversation.
func (t *table) connect(c *conversation, start func(*conversation) party) error {
	stages, server, err := t.opts.Backend(c.caller, t.report)
	switch {
	case err != nil:
		return err
	case !c.isSession():
		c.end = t.opts.Multiplex.To(stages.To(t.countExtraServers(c.caller, server)))
	case !t.opts.Shared:
		c.end = stages.To(server)
	default:
		c.end = stages.To(t.opts.Multiplex.To(server))
		for _, other := range t.open {
			if other.isSession() && other.caller == c.caller {
				c.end = other.end
				break
			}
		}
	}
	c.party = start(c)
	return c.server.Open(c.end, c.receive, func(cause error) { t.hungUp(c, cause) })
}

func (t *table) hungUp(c *conversation, cause error) {
	t.mu.Lock()
	t.remove(c)
	t.slots.add(c.key, -1)
	t.mu.Unlock()
	c.party.stop(cmp.Or(cause, rpc.ErrHungUp))
	close(c.gone)
	t.running.Done()
}

// expire ends c if it is idle, and otherwise looks again later. A listener keeps
// it only while the caller's token is good.
func (t *table) expire(c *conversation) {
	t.mu.Lock()
	listening := c.listeners > 0 && (c.tokenExpires.IsZero() || time.Now().Before(c.tokenExpires))
	left := t.opts.Idle
	if c.requests == 0 && !listening {
		left -= time.Since(c.idleSince)
	}
	if left <= 0 {
		t.remove(c)
		t.markEnded(c.key)
	} else if t.open[c.key] == c {
		c.idleTimer.Reset(left)
	}
	t.mu.Unlock()
	if left <= 0 {
		diag.Debugf("ending a conversation that has been idle for %v", t.opts.Idle)
		t.finish(c, nil)
	}
}

// finish stops c and its server, in a hurry if there is a cause. A sealed session can still be resumed.
func (t *table) finish(c *conversation, cause error) {
	t.mu.Lock()
	t.remove(c)
	t.mu.Unlock()
	c.party.stop(cmp.Or(cause, errSessionEnded))
	c.server.Close(cause)
}

func (t *table) remove(c *conversation) {
	c.idleTimer.Stop()
	if t.open[c.key] == c {
		delete(t.open, c.key)
	}
}

// endSession ends a session for good, and returns when its slot is free. It reports
// whether the session was open here, or is sealed and had not ended.
func (t *table) endSession(k key, isSealed bool) bool {
	t.mu.Lock()
	c := t.open[k]
	exists := c != nil || isSealed && !t.hasEnded(k)
	if exists {
		t.markEnded(k)
	}
	t.mu.Unlock()
	if c != nil {
		t.finish(c, nil)
		<-c.gone
	}
	return exists
}

// endCaller ends all conversations of a caller for good.
func (t *table) endCaller(id string) {
	for _, c := range t.all() {
		if c.callerID == id {
			t.mu.Lock()
			t.markEnded(c.key)
			t.mu.Unlock()
			t.finish(c, errCallerRemoved)
		}
	}
}

func (t *table) markEnded(k key) {
	if k.isSession() && t.opts.SessionKey != nil {
		t.ended.add(k.sessionID)
	}
}

func (t *table) hasEnded(k key) bool { return k.isSession() && t.ended.has(k.sessionID) }

func (t *table) all() []*conversation {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.open))
}

func (t *table) busy() bool {
	return slices.ContainsFunc(t.all(), func(c *conversation) bool { return c.party.busy() })
}

// close finishes all conversations, and returns a function that waits for their servers.
func (t *table) close(cause error) (wait func()) {
	t.mu.Lock()
	open := t.open
	t.open = nil
	t.mu.Unlock()
	for _, c := range open {
		t.finish(c, cause)
	}
	return t.running.Wait
}
