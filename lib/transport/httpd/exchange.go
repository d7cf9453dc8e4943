package httpd

import (
	"net/http"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"mcpipe/lib/internal/diag"
	"mcpipe/lib/rpc"
)

// An exchange is one HTTP request and its response.
type exchange struct {
	w          http.ResponseWriter
	r          *http.Request
	credential credential
	id         rpc.ID   // of the request in the body, for a refusal to name
	invalid    int      // the status to give if the body is Invalid
	reserved   int64    // for the body, of the server's [intake]
	outflow    *outflow // of the conversation in use, if any
	err        error    // of the first write that failed
}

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
		if strings.Contains(strings.ToLower(accept), eventStream) {
			return true
		}
	}
	return false
}

// A refusal is an error response that the front gives by itself.
type refusal struct {
	status int
	err    *rpc.Error
}

func refusef(status int, format string, args ...any) *refusal {
	return &refusal{status, rpc.Errorf(rpc.CodeInvalidRequest, format, args...)}
}

func (x *exchange) refuse(no *refusal) {
	diag.Debugf("refused %s %q from %s with %d: %v", x.r.Method, x.r.URL.Path, x.r.RemoteAddr, no.status, no.err)
	switch no.status {
	case http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", `Bearer realm="mcp"`)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		x.w.Header().Set("Retry-After", "1")
	}
	x.writeJSON(no.status, (&rpc.Message{ID: x.id}).Fail(no.err).Text)
}

// refuseInvalid is the answer to a body that [Server.readMessage] found Invalid.
func (x *exchange) refuseInvalid(m *rpc.Message) *refusal { return &refusal{x.invalid, m.Fault} }

var jsonType = []string{"application/json"}

func (x *exchange) writeJSON(status int, text string) {
	h := x.w.Header()
	h["Content-Type"] = jsonType
	if len(text) > 1<<10 { // net/http measures a small body itself, at less cost
		h["Content-Length"] = []string{strconv.Itoa(len(text))}
	}
	x.w.WriteHeader(status)
	x.write(text)
}

// write gives up on a client that stops reading.
func (x *exchange) write(text string) {
	if len(text) > piece && x.outflow != nil {
		x.outflow.add(len(text))
		defer x.outflow.add(-len(text))
	}
	control := http.NewResponseController(x.w)
	// As a string, a large text would be copied through a buffer of a few kilobytes.
	for data := unsafe.Slice(unsafe.StringData(text), len(text)); len(data) > 0 && x.err == nil; {
		_ = control.SetWriteDeadline(time.Now().Add(stallTimeout))
		var n int
		n, x.err = x.w.Write(data[:min(len(data), piece)])
		data = data[n:]
	}
}
