package httpd

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/httpd/auth"
)

// An exchange is one HTTP request and its response. Only the request's
// goroutine uses it, apart from origin, which is not changed once a call is sent.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	origin origin
	grant  *auth.Grant // nil until the guard has named the caller

	request       *rpc.Message // the body, if it has a method; a refusal names its id
	invalidStatus int          // to give if the body is Invalid
	reserved      int          // bytes of the server's [bodyBudget]

	conversation *conversation // that is in use, if any
	isListener   bool          // it only waits for notifications

	status   int   // of the response
	recorded bool  // the monitor is to get no record of the request as a whole
	err      error // of the first write that failed
}

func newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	x := &exchange{w: w, r: r, status: http.StatusOK, isListener: r.Method == http.MethodGet}
	x.origin = origin{
		start: time.Now(), remote: r.RemoteAddr, verb: r.Method, path: r.URL.Path, traceparent: x.header("Traceparent"),
	}
	return x
}

func (x *exchange) setGrant(grant *auth.Grant) { x.grant, x.origin.caller = grant, grant.ID }

// header returns the first value of a header. Unlike Header.Get it does not
// bring name into canonical form, which costs more than the look-up.
func (x *exchange) header(name string) string {
	if values := x.r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// acceptsEvents reports whether the client asks for event streams by name. One
// that accepts anything, as curl does, is better served by plain JSON.
func (x *exchange) acceptsEvents() bool {
	for _, accept := range x.r.Header["Accept"] {
		if strings.Contains(accept, eventStream) || strings.Contains(strings.ToLower(accept), eventStream) {
			return true
		}
	}
	return false
}

// A refusal is an error response that the front gives by itself.
type refusal struct {
	status     int
	err        *rpc.Error
	challenge  string // for WWW-Authenticate
	retryAfter int    // seconds, if not 1, for a status that invites another try
}

func refusef(status int, format string, args ...any) *refusal {
	return &refusal{status: status, err: rpc.Errorf(rpc.CodeInvalidRequest, format, args...)}
}

func (x *exchange) refuse(refused *refusal) {
	diag.Debugf("refused %s %q from %s with %d: %v", x.r.Method, x.r.URL.Path, x.r.RemoteAddr, refused.status, refused.err)
	if refused.challenge != "" {
		x.w.Header().Set("WWW-Authenticate", refused.challenge)
	}
	if refused.status == http.StatusServiceUnavailable || refused.status == http.StatusTooManyRequests {
		x.w.Header().Set("Retry-After", strconv.Itoa(max(refused.retryAfter, 1)))
	}
	x.writeJSON(refused.status, cmp.Or(x.request, &rpc.Message{}).Fail(refused.err).Text)
}

// refuseInvalid is the answer to a body that [Server.readMessage] found Invalid.
func (x *exchange) refuseInvalid(m *rpc.Message) *refusal {
	return &refusal{status: x.invalidStatus, err: m.Fault}
}

func (x *exchange) writeStatus(status int) {
	x.status = status
	x.w.WriteHeader(status)
}

var jsonType = []string{"application/json"}

func (x *exchange) writeJSON(status int, text string) {
	h := x.w.Header()
	h["Content-Type"] = jsonType
	if len(text) > 1<<10 { // net/http measures a small body itself, at less cost
		h["Content-Length"] = []string{strconv.Itoa(len(text))}
	}
	x.writeStatus(status)
	x.write(text)
}

// write gives up on a client that stops reading.
func (x *exchange) write(text string) {
	if c := x.conversation; c != nil && len(text) > chunkSize {
		c.unread.Add(len(text))
		defer c.unread.Release(len(text))
	}
	control := http.NewResponseController(x.w)
	// As a string, a large text would be copied through a buffer of a few kilobytes.
	for data := unsafe.Slice(unsafe.StringData(text), len(text)); len(data) > 0 && x.err == nil; {
		_ = control.SetWriteDeadline(time.Now().Add(stallTimeout))
		var n int
		n, x.err = x.w.Write(data[:min(len(data), chunkSize)])
		data = data[n:]
	}
}
