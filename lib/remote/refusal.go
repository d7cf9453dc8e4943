package remote

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"mcpipe/lib/mcp"
	"mcpipe/lib/origin"
	"mcpipe/lib/rpc"
)

const (
	refusalLimit = 1 << 20 // bytes of an error's body that are read
	excerptLimit = 200     // characters of it that are quoted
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
	body, _ := io.ReadAll(io.LimitReader(response.Body, refusalLimit)) // the status says enough
	r := &refusal{status: response.StatusCode, body: string(body)}
	r.text = strings.TrimSpace(fmt.Sprintf("%s answered %d %s", origin.Display(s.url), r.status, http.StatusText(r.status)))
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
// the server no longer knows it. Many say that with 400 in place of 404.
func (r *refusal) forgotten() bool {
	body := strings.ToLower(r.body)
	blamed := strings.Contains(body, "session") || strings.Contains(body, "not initialized")
	if r.status == http.StatusNotFound {
		return blamed || r.reply == nil || r.reply.Err().Code != rpc.CodeMethodNotFound
	}
	return blamed && r.status == http.StatusBadRequest
}

// wrongTransport reports whether the refusal of a handshake may come from an HTTP+SSE server.
func (r *refusal) wrongTransport() bool {
	return (r.status == http.StatusBadRequest || r.status == http.StatusNotFound || r.status == http.StatusMethodNotAllowed) &&
		(r.reply == nil || !mcp.IsModernError(r.reply.Err()))
}

// unavailable reports whether a gateway says that the server behind it is down.
func (r *refusal) unavailable() bool {
	return http.StatusBadGateway <= r.status && r.status <= http.StatusGatewayTimeout
}

// failure returns the response that a request gets for err.
func failure(m *rpc.Message, err error) *rpc.Message {
	r, refused := err.(*refusal) //nolint:errorlint // wrapped, it has been put in other words
	switch {
	case errors.As(err, new(unsent)), refused && r.unavailable() && (m.Method == mcp.Initialize || m.Method == mcp.Discover):
		return m.Bounce(err)
	case refused && r.reply != nil:
		return r.reply.WithID(m.ID)
	case refused && r.wrongTransport(): // the era stage takes this for a refusal, and all else for an outage
		return m.Fail(rpc.Errorf(rpc.CodeInvalidRequest, "%v", err))
	}
	return m.Fail(err)
}
