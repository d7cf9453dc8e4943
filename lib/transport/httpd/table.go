package httpd

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
)

// A party is the client's side of a conversation: a session or a pool.
type party interface {
	// fromServer takes a message of the server.
	fromServer(m *rpc.Message)
	// busy reports whether a drain should wait.
	busy() bool
	// stop answers all that is open, and all that comes later. It may be called again.
	stop(cause error)
}

// A key names a conversation. A pool has no session id.
type key struct {
	credential credential
	session    string
}

// A conversation is one Conn to the end, and who is using it.
type conversation struct {
	key
	party   party
	server  *rpc.Peer
	outflow *outflow
	gone    chan struct{} // closed when the server has hung up

	// The table's lock guards the rest.
	users     int // HTTP requests under way
	idleSince time.Time
	expiry    *time.Timer
}

// receive makes the server wait while its clients have many large messages to read.
func (c *conversation) receive(m *rpc.Message) {
	if len(m.Text) > piece {
		m.Flush()
		c.outflow.await()
	}
	c.party.fromServer(m)
}

// abandonedAfter is how long a session must have been idle to lose its place to
// a new one. Many clients never end theirs.
const abandonedAfter = time.Minute

var errSessionEnded = errors.New("the session has ended")

// A table holds the conversations, and ends those that are idle.
type table struct {
	end  rpc.End
	idle time.Duration
	room int64 // of each outflow
	// places has a value for each session until its server is gone, which
	// bounds processes and not only ids.
	places  chan struct{}
	running sync.WaitGroup // counts servers that have not hung up

	mu   sync.Mutex
	open map[key]*conversation // nil once closed
}

func newTable(end rpc.End, opts Options) *table {
	return &table{end: end, idle: opts.Idle, room: roomFor(opts.Limit), places: make(chan struct{}, opts.MaxSessions), open: map[key]*conversation{}}
}

// use returns the conversation with this key, or nil. The caller must release it.
func (t *table) use(k key) *conversation {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.open[k]
	if c != nil {
		c.users++
	}
	return c
}

func (t *table) release(c *conversation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.users--; c.users == 0 {
		c.idleSince = time.Now()
	}
}

// usePool is [table.use] for the pool of a credential, which it opens if need be.
func (t *table) usePool(credential credential) (*conversation, *refusal) {
	return t.useOrOpen(key{credential: credential}, func(server *rpc.Peer) party { return newPool(server) })
}

// useNewSession is [table.use] for a session that it opens.
func (t *table) useNewSession(credential credential, start func(*rpc.Peer) party) (*conversation, *refusal) {
	if !t.takePlace() {
		return nil, refusef(http.StatusServiceUnavailable, "all %d sessions are in use; end one, or raise -max-sessions", cap(t.places))
	}
	c, no := t.useOrOpen(key{credential, rand.Text()}, start)
	if no != nil {
		<-t.places
	}
	return c, no
}

func (t *table) takePlace() bool {
	for {
		select {
		case t.places <- struct{}{}:
			return true
		default:
		}
		c := t.removeAbandoned()
		if c == nil {
			return false
		}
		diag.Debugf("ending the session that has been idle longest, to make room")
		t.finish(c, nil)
		<-c.gone
	}
}

func (t *table) removeAbandoned() (oldest *conversation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := time.Now().Add(-abandonedAfter)
	for _, c := range t.open {
		if c.session != "" && c.users == 0 && c.idleSince.Before(before) && !c.party.busy() {
			oldest, before = c, c.idleSince
		}
	}
	if oldest != nil {
		t.remove(oldest)
	}
	return oldest
}

func (t *table) useOrOpen(k key, start func(*rpc.Peer) party) (*conversation, *refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.open[k]; c != nil {
		c.users++
		return c, nil
	}
	if t.open == nil {
		return nil, refusef(http.StatusServiceUnavailable, "%v", errStopping)
	}
	c := &conversation{key: k, server: rpc.NewPeer(nil), outflow: newOutflow(t.room), gone: make(chan struct{}), users: 1}
	c.party = start(c.server)
	if err := c.server.Open(t.end, c.receive, func(cause error) { t.hungUp(c, cause) }); err != nil {
		return nil, &refusal{http.StatusBadGateway, rpc.Errorf(rpc.CodeInternal, "%v", err)}
	}
	c.expiry = time.AfterFunc(t.idle, func() { t.expire(c) })
	t.open[k] = c
	t.running.Add(1)
	return c, nil
}

func (t *table) hungUp(c *conversation, cause error) {
	t.forget(c)
	c.party.stop(cmp.Or(cause, rpc.ErrHungUp))
	if c.session != "" {
		<-t.places
	}
	close(c.gone)
	t.running.Done()
}

func (t *table) expire(c *conversation) {
	t.mu.Lock()
	left := t.idle
	if c.users == 0 {
		left -= time.Since(c.idleSince)
	}
	if left <= 0 {
		t.remove(c)
	} else if t.open[c.key] == c {
		c.expiry.Reset(left)
	}
	t.mu.Unlock()
	if left <= 0 {
		diag.Debugf("ending a conversation that has been idle for %v", t.idle)
		t.finish(c, nil)
	}
}

// finish ends c, in a hurry if there is a cause.
func (t *table) finish(c *conversation, cause error) {
	t.forget(c)
	c.party.stop(cmp.Or(cause, errSessionEnded))
	c.server.Close(cause)
}

func (t *table) forget(c *conversation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remove(c)
}

// remove is [table.forget] with the lock held.
func (t *table) remove(c *conversation) {
	c.expiry.Stop()
	if t.open[c.key] == c {
		delete(t.open, c.key)
	}
}

func (t *table) countSessions() int { return len(t.places) }

func (t *table) busy() bool {
	t.mu.Lock()
	open := slices.Collect(maps.Values(t.open))
	t.mu.Unlock()
	return slices.ContainsFunc(open, func(c *conversation) bool { return c.party.busy() })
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
