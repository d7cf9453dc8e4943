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
	"mcpipe/lib/raw"
	"mcpipe/lib/rpc"
	"mcpipe/lib/transport/remote/oauth"
)

const (
	refusalLimit = 1 << 20         // bytes of an error's body that are read
	excerptLimit = 500             // characters of it that are quoted
	refusalWait  = 3 * time.Second // for that body, which may never end
)

// A refusal is a response whose status is not one of success.
type refusal struct {
	status int
	body   string
	reply  *rpc.Message // the body, if it is a JSON-RPC error
	said   string       // an excerpt of the body, for the end of an error
	text   string

	challenged bool // it has a WWW-Authenticate header
}

func (r *refusal) Error() string { return r.text }

// refusal reads and closes the body of response.
func (s *Server) refusal(response *http.Response) *refusal {
	defer response.Body.Close()
	defer time.AfterFunc(refusalWait, func() { response.Body.Close() }).Stop()
	body, _ := io.ReadAll(io.LimitReader(response.Body, refusalLimit)) // the status says enough
	r := &refusal{status: response.StatusCode, body: string(body)}
	r.challenged = response.Header.Get("WWW-Authenticate") != ""
	r.text = strings.TrimSpace(fmt.Sprintf("%s answered %d %s",
		oauth.DisplayURL(response.Request.URL), r.status, http.StatusText(r.status)))
	said := r.body
	if m := rpc.Parse(withoutEventFields(r.body)); m.Kind == rpc.Response && raw.String(m.Error, "message") != "" {
		r.reply, said = m, m.Err().Message
		if clean := s.redact(m.Error, response.Request); clean != m.Error {
			r.reply = m.Fail(&rpc.Error{Code: m.Err().Code, Message: s.redact(said, response.Request)})
		}
	}
	r.said = s.excerpt(said, response.Request)
	r.text += r.said
	return r
}

// withoutEventFields returns the data of a body that is one event, and any other body as it is.
func withoutEventFields(body string) string {
	if _, data, found := strings.Cut("\n"+body, "\ndata:"); found {
		body, _, _ = strings.Cut(data, "\n")
	}
	return body
}

// excerpt returns the start of what a server said in response to request, to put at
// the end of an error. It is "" for a web page, and for a result that no rule has seen.
func (s *Server) excerpt(said string, request *http.Request) string {
	said = strings.Join(strings.Fields(s.redact(said, request)), " ")
	if said == "" || said[0] == '<' || strings.Contains(strings.ReplaceAll(said, " ", ""), `"result":{`) {
		return ""
	}
	return fmt.Sprintf(": %.*q", excerptLimit, said)
}

// redact takes the credentials of a request out of what the server said of it.
func (s *Server) redact(text string, request *http.Request) string {
	secrets := []string{request.Header.Get("Authorization"), request.Header.Get("Cookie")}
	for _, values := range *s.headers.current.Load() {
		secrets = append(secrets, values...)
	}
	for word := range strings.FieldsSeq(strings.Join(secrets, " ")) {
		if len(word) > len("Bearer") {
			text = strings.ReplaceAll(text, word, oauth.Hidden)
		}
	}
	return oauth.Redact(oauth.Redact(text, request.URL), s.typed)
}

// A redactedError is an error whose text had a secret of the server's URL in it.
type redactedError struct {
	cause error
	text  string
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

// redactError returns err, which may be nil, without the secrets of the server's
// URL. The errors of net/http and of an issuer may quote any part of it.
func (s *Server) redactError(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{err, oauth.Redact(err.Error(), s.typed)}
}

// sessionLost reports whether a request that named a session was refused because
// the server no longer knows it. The spec has 404 for that. Many servers say it
// with 400 or 401. Others give those statuses to a call that they have looked into.
func (r *refusal) sessionLost() bool {
	body := strings.ToLower(r.body)
	blamed := strings.Contains(body, "session") || strings.Contains(body, "not initialized")
	ofCall := r.reply != nil && r.reply.ID != "" && slices.Contains(callFaults, r.reply.Err().Code)
	switch r.status {
	case http.StatusNotFound:
		return blamed || !ofCall
	case http.StatusBadRequest:
		return blamed && !ofCall
	case http.StatusUnauthorized: // rust-sdk#689
		return strings.Contains(body, "session not found") || blamed && !r.challenged
	}
	return false
}

var callFaults = []int{rpc.CodeMethodNotFound, rpc.CodeInvalidParams, rpc.CodeInternal, mcp.CodeResourceNotFound}

// notTakenUp reports whether the server itself, as when it is stopping, has not
// taken a request up. The same status from a gateway leaves that in doubt.
func (r *refusal) notTakenUp() bool {
	return r.status == http.StatusServiceUnavailable && r.reply != nil && r.reply.Err().Code == rpc.CodeInvalidRequest
}

// wrongTransport reports whether the refusal of a handshake may come from an HTTP+SSE server.
func (r *refusal) wrongTransport() bool {
	statuses := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}
	return slices.Contains(statuses, r.status) && (r.reply == nil || !mcp.IsModernError(r.reply.Err()))
}

// outage reports whether err says that the server is down, also by way of a gateway
// or a forwarded port. The request may have run all the same.
func outage(err error) bool {
	if r, ok := errors.AsType[*refusal](err); ok {
		return http.StatusBadGateway <= r.status && r.status <= http.StatusGatewayTimeout
	}
	return errors.As(err, new(unsent)) || errors.As(err, new(dropped))
}

// failure returns the response that a request gets for err. A handshake or a probe
// is safe to send again, even if it may have run.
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
