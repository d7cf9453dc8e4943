package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcpipe/lib/mcp"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote/oauth"
)

const (
	refusalLimit = 1 << 20         // bytes of an error's body that are read
	excerptLimit = 200             // characters of it that are quoted
	refusalWait  = 3 * time.Second // for that body, which may never end
)

// A refusal is a response whose status is not one of success.
type refusal struct {
	status int
	body   string
	reply  *rpc.Message // the body, if it is a JSON-RPC error
	text   string
}

func (r *refusal) Error() string { return r.text }

// refusal reads and closes the body of response.
func (s *Server) refusal(response *http.Response) *refusal {
	defer response.Body.Close()
	defer time.AfterFunc(refusalWait, func() { response.Body.Close() }).Stop()
	body, _ := io.ReadAll(io.LimitReader(response.Body, refusalLimit)) // the status says enough
	r := &refusal{status: response.StatusCode, body: string(body)}
	r.text = strings.TrimSpace(fmt.Sprintf("%s answered %d %s", oauth.DisplayURL(response.Request.URL), r.status, http.StatusText(r.status)))
	excerpt := r.body
	if m := rpc.Parse(r.body); m.Kind == rpc.Response && strings.HasPrefix(m.Error, "{") {
		r.reply, excerpt = m, m.Err().Message
	}
	if excerpt = strings.Join(strings.Fields(s.redact(excerpt, response.Request)), " "); excerpt != "" && excerpt[0] != '<' {
		r.text += fmt.Sprintf(": %.*q", excerptLimit, excerpt)
	}
	return r
}

// redact takes the credentials of a request out of what the server said of it.
func (s *Server) redact(text string, request *http.Request) string {
	secrets := []string{request.Header.Get("Authorization"), request.Header.Get("Cookie")}
	for _, values := range *s.headers.current.Load() {
		secrets = append(secrets, values...)
	}
	for _, values := range s.url.Query() {
		secrets = append(secrets, values...)
	}
	for word := range strings.FieldsSeq(strings.Join(secrets, " ")) {
		if len(word) > len("Bearer") {
			text = strings.ReplaceAll(text, word, "[hidden]")
		}
	}
	return text
}

// forgotten reports whether a request that named a session was refused because
// the server no longer knows it. Many say that with 400 in place of 404, and
// others give those statuses to the error of a call that they have looked into.
func (r *refusal) forgotten() bool {
	body := strings.ToLower(r.body)
	blamed := strings.Contains(body, "session") || strings.Contains(body, "not initialized")
	ofCall := r.reply != nil && r.reply.ID != "" && slices.Contains(callFaults, r.reply.Err().Code)
	return r.status == http.StatusNotFound && (blamed || !ofCall) || r.status == http.StatusBadRequest && blamed && !ofCall
}

var callFaults = []int{rpc.CodeMethodNotFound, rpc.CodeInvalidParams, rpc.CodeInternal, mcp.CodeResourceNotFound}

// turnedAway reports whether the server itself, as when it is stopping, has not
// taken a request up. The same status from a gateway leaves that in doubt.
func (r *refusal) turnedAway() bool {
	return r.status == http.StatusServiceUnavailable && r.reply != nil && r.reply.Err().Code == rpc.CodeInvalidRequest
}

// wrongTransport reports whether the refusal of a handshake may come from an HTTP+SSE server.
func (r *refusal) wrongTransport() bool {
	return (r.status == http.StatusBadRequest || r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed) &&
		(r.reply == nil || !mcp.IsModernError(r.reply.Err()))
}

// outage reports whether err is of a server that is down, or is so behind a
// gateway or a forwarded port. The request may have run all the same.
func outage(err error) bool {
	if r, ok := errors.AsType[*refusal](err); ok {
		return http.StatusBadGateway <= r.status && r.status <= http.StatusGatewayTimeout
	}
	return errors.As(err, new(unsent)) || errors.As(err, new(dropped))
}

// failure returns the response that a request gets for err. An opening does
// nothing that would matter if it were done twice.
func failure(m *rpc.Message, err error) *rpc.Message {
	r, refused := err.(*refusal) //nolint:errorlint // wrapped, it has been put in other words
	switch {
	case errors.As(err, new(unsent)), outage(err) && (m.Method == mcp.Initialize || m.Method == mcp.Discover):
		return m.Bounce(err)
	case refused && r.reply != nil:
		return r.reply.WithID(m.ID)
	case refused && r.wrongTransport(): // the era stage takes this for a refusal, and all else for an outage
		return m.Fail(rpc.Errorf(rpc.CodeInvalidRequest, "%v", err))
	}
	return m.Fail(err)
}
