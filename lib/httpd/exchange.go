package httpd

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"mcpipe/lib/diag"
	"mcpipe/lib/rpc"
)

// An exchange is one HTTP request and its response.
type exchange struct {
	w          http.ResponseWriter
	r          *http.Request
	credential credential
	id         rpc.ID // of the request in the body, for a refusal to name
	tooLarge   bool   // the body is
	err        error  // of the first write that failed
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
	case http.StatusServiceUnavailable:
		x.w.Header().Set("Retry-After", "1")
	}
	x.writeJSON(no.status, (&rpc.Message{ID: x.id}).Fail(no.err).Text)
}

// readMessage returns the body. One that is too large or no message is Invalid.
func (x *exchange) readMessage(limit int) (*rpc.Message, *refusal) {
	mediaType, _, _ := strings.Cut(x.header("Content-Type"), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return nil, refusef(http.StatusUnsupportedMediaType, "send the message with Content-Type: application/json")
	}
	body, err := x.readBody(limit)
	text := unsafe.String(unsafe.SliceData(body), len(body)) // body is not written again
	var m *rpc.Message
	switch _, x.tooLarge = errors.AsType[*http.MaxBytesError](err); {
	case x.tooLarge:
		m = rpc.TooLarge(text, "", limit)
	case err != nil:
		return nil, refusef(http.StatusRequestTimeout, "the message did not arrive whole: %v", err)
	default:
		m = rpc.Parse(strings.TrimPrefix(text, "\uFEFF"))
	}
	if m.Method != "" {
		x.id = m.ID
	}
	return m, nil
}

func (x *exchange) readBody(limit int) ([]byte, error) {
	size := x.r.ContentLength
	if size > int64(limit) {
		head, _ := io.ReadAll(io.LimitReader(x.r.Body, rpc.SalvageWindow)) // for its id
		return head, &http.MaxBytesError{Limit: int64(limit)}
	}
	var body io.Reader = x.r.Body
	if size < 0 || size > smallBody {
		body = &pacedBody{Reader: http.MaxBytesReader(x.w, x.r.Body, int64(limit)), control: http.NewResponseController(x.w)}
	}
	if size < 0 {
		return io.ReadAll(body)
	}
	buf := make([]byte, size)
	_, err := io.ReadFull(body, buf)
	return buf, err
}

// A pacedBody gives a large body more time for each piece that arrives.
type pacedBody struct {
	io.Reader
	control *http.ResponseController
	left    int // bytes until the deadline moves
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.left <= 0 {
		b.left = piece
		_ = b.control.SetReadDeadline(time.Now().Add(stallTimeout))
	}
	n, err := b.Reader.Read(p)
	b.left -= n
	return n, err
}

// refuseInvalid is the answer to a body that [exchange.readMessage] found Invalid.
func (x *exchange) refuseInvalid(m *rpc.Message) *refusal {
	if x.tooLarge {
		return &refusal{http.StatusRequestEntityTooLarge, m.Fault}
	}
	return &refusal{http.StatusBadRequest, m.Fault}
}

var jsonType = []string{"application/json"}

func (x *exchange) writeJSON(status int, text string) {
	h := x.w.Header()
	h["Content-Type"] = jsonType
	h["Content-Length"] = []string{strconv.Itoa(len(text))}
	x.w.WriteHeader(status)
	x.write(text)
}

// write gives up on a client that stops reading.
func (x *exchange) write(text string) {
	control := http.NewResponseController(x.w)
	// As a string, a large text would be copied through a buffer of a few kilobytes.
	for data := unsafe.Slice(unsafe.StringData(text), len(text)); len(data) > 0 && x.err == nil; {
		_ = control.SetWriteDeadline(time.Now().Add(stallTimeout))
		var n int
		n, x.err = x.w.Write(data[:min(len(data), piece)])
		data = data[n:]
	}
}
