package lenient

// This file deals with answers that name no request, such as an error with
// "id": null. One may be a failed call's only answer. It may as well answer a
// notification, while the open calls are fine. So the calls that were open when
// it came become suspects, and get some time to be answered properly. Those that
// are left get an error. An unnamed result is never passed on.

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/mcp"
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
)

// How long the suspects have.
const (
	// certainWait is for when nothing else can have caused the unnamed answers.
	certainWait = 500 * time.Millisecond
	// doubtfulWait is for when something else can.
	doubtfulWait = 5 * time.Second
	// unlikelyWait is for when a notification most likely did. Clients give up by then.
	unlikelyWait = time.Minute
)

// cancelledWork is how long a cancelled call may still cause an error.
const cancelledWork = time.Minute

var (
	errUnnamed = errors.New("the server sent an answer that names no request, " +
		"and none for this call, which may have run")
	errUnclear = errors.New("the server reported a failure that names no request, and has not answered this call; " +
		"the failure is on stderr, since it may be another call's")
)

// unnamed is the state of a conversation's unnamed answers.
type unnamed struct {
	notifications int    // that the server may not have read yet
	notifiedAfter uint64 // the number of the request before the last of them
	unanswered    int    // notifications, however old
	lastCancel    time.Time

	suspects int // among the open calls
	certain  int // unnamed answers that no notification accounts for
	fault    error
	shared   bool // fault may be about another call than the one that gets it
	deadline time.Time
	timer    *time.Timer
}

// Deliver is [rpc.Deliver] for an end within [Wrap]. A broken message with neither
// an id nor a method may have been any call's answer, and is passed on as that.
func Deliver(m *rpc.Message, client, server rpc.Conn) error {
	if m.Kind != rpc.Invalid || m.Method != "" {
		return rpc.Deliver(m, client, server)
	}
	var failure, result string
	if len(m.Text) <= rpc.SalvageWindow && gjson.Valid(m.Text) {
		failure, result = raw.Get(m.Text, "error"), raw.Get(m.Text, "result")
	}
	switch {
	case failure != "" && failure != "null": // only its envelope is wrong
		client.Send(rpc.Parse(raw.Object("jsonrpc", `"2.0"`, "id", string(m.ID), "error", failure)))
	case m.ID != "":
		return rpc.Deliver(m, client, server)
	case result != "":
		client.Send(&rpc.Message{Kind: rpc.Response, Text: m.Text, Result: result})
	default:
		client.Send(m.Fail(fmt.Errorf("the server's answer names no request, and was refused: %s", m.Fault.Message)))
	}
	return nil
}

// IsPlaceholder reports whether id is what some servers put in place of an id that they have lost.
func IsPlaceholder(id rpc.ID) bool {
	return slices.Contains([]rpc.ID{"", "0", "-1", `""`, `"server-error"`}, id)
}

// takeUnknown takes a response whose id is that of no call.
func (c *conn) takeUnknown(reply *rpc.Message) {
	u, fault := &c.unnamed, reply.Err()
	if !IsPlaceholder(reply.ID) {
		dropped(reply, "to "+string(reply.ID)+", which is not an open request")
		return
	}
	maybeNotification := u.notifications > 0
	u.notifications = max(u.notifications-1, 0)
	if u.answersNotification(reply) || !c.suspectCalls(reply) {
		dropped(reply, "that names no request")
		return
	}
	wait := doubtfulWait
	switch {
	case !maybeNotification:
		u.certain++
	case fault != nil && refusesNotification(fault):
		wait = unlikelyWait
	}
	if fault != nil {
		diag.Printf("the server reported a failure that names no request: %.500q", fault.Message)
	}
	c.noteFault(fault)
	if deadline := time.Now().Add(wait); u.deadline.IsZero() || deadline.Before(u.deadline) {
		u.deadline = deadline
	}
	c.reschedule()
}

// answersNotification reports whether an unnamed answer is plainly not for a call.
func (u *unnamed) answersNotification(reply *rpc.Message) bool {
	plainly := reply.Result == "{}" || reply.Result == "null"
	if fault := reply.Err(); fault != nil {
		plainly = strings.Contains(fault.Message+fault.Data, "notifications/")
	}
	if !plainly || u.unanswered == 0 {
		return false
	}
	u.unanswered--
	return true
}

// refusesNotification reports whether fault is how servers refuse a method that
// they do not know, or a message that has no id.
func refusesNotification(fault *rpc.Error) bool {
	message := strings.ToLower(fault.Message)
	refused := fault.Code == rpc.CodeMethodNotFound || fault.Code == rpc.CodeInvalidRequest
	return refused && !strings.Contains(message, "tool")
}

// suspectCalls marks the calls that reply may be for, and reports whether there are any.
func (c *conn) suspectCalls(reply *rpc.Message) bool {
	// A result with a number for its id comes from a server that reads only numbers.
	onlyStrings := reply.Error == "" && reply.ID != ""
	found := false
	for key, open := range c.calls {
		if open.request == nil || open.request.Method == mcp.Listen || onlyStrings && !isString(open.wireID) {
			continue
		}
		found = true
		if reply.Error == "" && isString(open.wireID) {
			c.aliases.forStrings = true
		}
		if !open.suspect {
			open.suspect = true
			c.calls[key] = open
			c.unnamed.suspects++
		}
	}
	return found
}

// noteFault sets the error that the suspects will get. Fault is nil for a result.
func (c *conn) noteFault(fault *rpc.Error) {
	u, next := &c.unnamed, errUnnamed
	if fault != nil {
		next = fault
	}
	if u.fault != nil && u.fault.Error() != next.Error() || time.Since(u.lastCancel) < cancelledWork {
		u.shared = true
	}
	u.fault = next
}

// reschedule sets the timer, after a change in the suspects or the unnamed answers.
func (c *conn) reschedule() {
	u := &c.unnamed
	if u.suspects == 0 {
		c.forgetUnnamed()
		return
	}
	if time.Since(u.lastCancel) < cancelledWork {
		u.shared = true
	}
	wait := time.Until(u.deadline)
	if u.suspects <= u.certain && time.Since(u.lastCancel) >= cancelledWork {
		wait = min(wait, certainWait)
	}
	if u.timer != nil {
		u.timer.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() { c.failSuspects(&timer) })
	u.timer = timer
}

func (c *conn) forgetUnnamed() {
	u := &c.unnamed
	if u.timer != nil {
		u.timer.Stop()
	}
	u.certain, u.fault, u.shared, u.deadline, u.timer = 0, nil, false, time.Time{}, nil
}

// failSuspects runs on timer, unless another has replaced it. Callers may share
// a server, so the server's own words go only to the call that they must be about.
func (c *conn) failSuspects(timer **time.Timer) {
	c.mu.Lock()
	u := &c.unnamed
	if u.timer != *timer {
		c.mu.Unlock()
		return
	}
	fault := u.fault
	if _, fromServer := errors.AsType[*rpc.Error](fault); fromServer && (u.shared || u.suspects > max(u.certain, 1)) {
		fault = errUnclear
	}
	failed := slices.DeleteFunc(slices.Collect(maps.Values(c.calls)), func(open call) bool { return !open.suspect })
	slices.SortFunc(failed, func(a, b call) int { return cmp.Compare(a.number, b.number) })
	for _, open := range failed {
		c.abandon(keyOf(open.wireID), open)
	}
	c.forgetUnnamed()
	c.delivering.Add(1)
	c.mu.Unlock()

	defer c.delivering.Done()
	for _, open := range failed {
		if server, ok := c.server.(Forgetter); ok {
			server.Forget(open.wireID)
		}
		c.client.Send(open.request.Fail(fault))
	}
}
